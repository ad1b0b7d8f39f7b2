# Makes three parcels, and writes each as a line of base64 Protobuf. From the repository's root:
#   schemaduct run examples/benthos-generate.yaml
name: parcels
config:
  input:
    generate:
      count: ${COUNT:3}
      interval: 200ms
      mapping: |
        root.tracking_id = counter()
        root.town = "Lisbon"
        root.sent_at = now()
  pipeline:
    processors:
      - to_protobuf:
          proto_path: examples/benthos/parcel.proto
          message: post.Parcel
  output:
    stdout:
      codec: base64
