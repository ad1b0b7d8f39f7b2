# Reads a topic from a cluster and a registry that both need TLS and a login. The secrets come from the environment,
# and appear in no log or error. Leave out the two lines that name ca.pem if a public CA has signed the servers.
version: "2.2"
pipelines:
  - id: tls-credentials
    connectors:
      - id: orders
        type: source
        plugin: builtin:kafka
        settings:
          servers: ${KAFKA_SERVERS:-localhost:9093}
          topics: orders
          tls.enabled: true
          caCert: ca.pem
          saslMechanism: SCRAM-SHA-512
          saslUsername: ${KAFKA_USERNAME:-reader}
          saslPassword: ${KAFKA_PASSWORD:-change-me}
      - id: stdout
        type: destination
        plugin: builtin:file
        settings:
          path: "-"
          sdk.record.format: payload
    processors:
      - id: decode
        plugin: avro.decode
        settings:
          url: ${SCHEMADUCT_REGISTRY:-https://localhost:8081}
          tls.ca.cert: ca.pem
          auth.basic.username: ${REGISTRY_USERNAME:-reader}
          auth.basic.password: ${REGISTRY_PASSWORD:-change-me}
          # For mutual TLS:
          # tls.client.cert: client.pem
          # tls.client.key: client.key
