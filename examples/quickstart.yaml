# Takes orders from JSON to Avro and back, then to Protobuf and back, and prints them. No value changes on the way.
version: "2.2"
pipelines:
  - id: quickstart
    connectors:
      - id: orders
        type: source
        plugin: builtin:file
        settings:
          path: examples/quickstart/orders.jsonl
          follow: false
      - id: stdout
        type: destination
        plugin: builtin:file
        settings:
          path: "-"
          sdk.record.format: payload
    processors:
      - id: to-avro
        plugin: avro.encode
        settings:
          # A registry in a local file. For a real one, give its http(s) URL.
          url: &registry embedded:.schemaduct/quickstart.db
          schema.strategy: file
          schema.file.path: examples/quickstart/order.avsc
          schema.file.subject: orders-avro-value
      - id: from-avro
        plugin: avro.decode
        settings:
          url: *registry
      - id: to-protobuf
        plugin: protobuf.encode
        settings:
          url: *registry
          schema.strategy: file
          schema.file.path: examples/quickstart/order.proto
          schema.file.subject: orders-protobuf-value
      - id: from-protobuf
        plugin: protobuf.decode
        settings:
          url: *registry
