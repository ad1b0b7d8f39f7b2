# Writes registry-framed orders as a Parquet table in the directory `orders`. docs/arrow.md has a query that reads it.
version: "2.2"
pipelines:
  - id: parquet
    connectors:
      # This source and the step below make framed messages. For a topic, use `builtin:kafka` and no step.
      - id: orders
        type: source
        plugin: builtin:file
        settings:
          path: examples/quickstart/orders.jsonl
          follow: false
      - id: table
        type: destination
        plugin: builtin:arrow
        settings:
          path: orders
          url: &registry embedded:.schemaduct/parquet.db
    processors:
      - id: to-avro
        plugin: avro.encode
        settings:
          url: *registry
          schema.strategy: file
          schema.file.path: examples/quickstart/order.avsc
          schema.file.subject: orders-value
