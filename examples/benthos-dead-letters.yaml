# Takes JSON through Protobuf and back. What does not fit the schema goes to failed.jsonl, with the reason.
# From the repository's root:
#   schemaduct run examples/benthos-dead-letters.yaml
input:
  file:
    paths: [examples/benthos/*.json]
    scanner:
      json_documents: {}

pipeline:
  processors:
    - protobuf:
        operator: from_json
        message: post.Parcel
        import_paths: [examples/benthos]
    - protobuf:
        operator: decode
        message: post.Parcel
        import_paths: [examples/benthos]
    - mutation: root.town = this.town.uppercase()

output:
  fallback:
    - reject_errored:
        stdout: {}
    - file:
        path: ${FAILED:failed.jsonl}
      processors:
        - mapping: |
            root.error = error()
            root.message = content().string()
