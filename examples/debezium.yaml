# Prints Debezium's change events as records with an operation, a before and an after, and without the card numbers.
# For a topic in Avro, read it with builtin:kafka, and put avro.decode in the place of json.decode.
version: "2.2"
pipelines:
  - id: debezium
    connectors:
      - id: changes
        type: source
        plugin: builtin:file
        settings:
          path: examples/debezium/changes.jsonl
          follow: false
      - id: stdout
        type: destination
        plugin: builtin:file
        settings:
          path: "-"
    processors:
      - id: decode
        plugin: json.decode
        settings:
          field: .Payload.After
      - id: unwrap
        plugin: unwrap.debezium
      - id: skip-snapshot
        plugin: filter
        condition: '{{ eq .Operation "snapshot" }}'
      - id: hide-cards
        plugin: field.exclude
        settings:
          fields: .Payload.Before.card,.Payload.After.card
