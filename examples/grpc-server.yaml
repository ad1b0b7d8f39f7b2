# Takes messages over gRPC and appends their payloads to orders.jsonl. Each is answered once it is on disk.
#
#   schemaduct run examples/grpc-server.yaml
#   echo '{"id":1}' | schemaduct copy --from - --to 'grpc://127.0.0.1:50051?topic=orders'
version: "2.2"
pipelines:
  - id: orders
    connectors:
      - id: in
        type: source
        plugin: builtin:grpc
        settings:
          url: grpc://127.0.0.1:50051
          server_mode: true
          topic: orders
      - id: out
        type: destination
        plugin: builtin:file
        settings:
          path: orders.jsonl
          sdk.record.format: payload
