# One of these orders has a price with three decimals, which the schema cannot hold. It goes to failed.jsonl with the
# reason, and the others are printed. A source with `format: dead-letter` replays that file.
version: "2.2"
pipelines:
  - id: dead-letters
    connectors:
      - id: orders
        type: source
        plugin: builtin:file
        settings:
          path: examples/dead-letters/orders.jsonl
          follow: false
      - id: stdout
        type: destination
        plugin: builtin:file
        settings:
          path: "-"
          sdk.record.format: payload
    processors:
      - id: encode
        plugin: avro.encode
        settings:
          url: &registry embedded:.schemaduct/dead-letters.db
          schema.strategy: file
          schema.file.path: examples/quickstart/order.avsc
          schema.file.subject: orders-value
      - id: decode
        plugin: avro.decode
        settings:
          url: *registry
    dead-letter-queue:
      plugin: builtin:file
      settings:
        path: failed.jsonl
      # The pipeline stops if more than 5 of the latest 100 records fail.
      window-size: 100
      window-nack-threshold: 5
