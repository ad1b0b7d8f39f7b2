# Copies a topic of Avro orders to a topic of Protobuf ones. Keys, headers, timestamps and partitions stay as they are,
# so orders-protobuf needs at least as many partitions as orders.
version: "2.2"
pipelines:
  - id: avro-to-protobuf
    connectors:
      - id: avro
        type: source
        plugin: builtin:kafka
        settings:
          servers: &brokers ${KAFKA_SERVERS:-localhost:9092}
          topics: orders
          start: earliest
      - id: protobuf
        type: destination
        plugin: builtin:kafka
        settings:
          servers: *brokers
          topic: orders-protobuf
          partition: source
          sdk.record.format: payload
    processors:
      - id: decode
        plugin: avro.decode
        settings:
          url: &registry ${SCHEMADUCT_REGISTRY:-http://localhost:8081}
      - id: encode
        plugin: protobuf.encode
        settings:
          url: *registry
          # Registers the file. For a schema that is registered already, use preRegistered.
          schema.strategy: file
          schema.file.path: examples/quickstart/order.proto
          schema.file.subject: orders-protobuf-value
