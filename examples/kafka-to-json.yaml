# Prints a topic of Avro messages as JSON lines. With --drain it reads what the topic holds and ends; without, it
# follows new messages. A later run goes on from there, unless it has --from-start. Start it on more machines to share
# the partitions among them.
version: "2.2"
pipelines:
  - id: kafka-to-json
    connectors:
      - id: orders
        type: source
        plugin: builtin:kafka
        settings:
          servers: localhost:9092
          topics: orders
      - id: stdout
        type: destination
        plugin: builtin:file
        settings:
          path: "-"
          sdk.record.format: payload
    processors:
      - id: decode
        # Or protobuf.decode.
        plugin: avro.decode
        settings:
          url: http://localhost:8081
