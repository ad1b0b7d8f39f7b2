module schemaduct/interop/benthos

go 1.26.8

require (
	github.com/linkedin/goavro/v2 v2.12.0
	github.com/twmb/avro v1.8.0
)

require github.com/golang/snappy v0.0.1 // indirect
