#!/bin/sh
# Turns change events that Debezium wrote into Parquet change tables in the directory `changes`, with no server.
# docs/debezium.md has a query that reads them.
set -eu
here=$(dirname "$0")
export SCHEMADUCT_REGISTRY=embedded:.schemaduct/debezium.db

schemaduct registry import "$here/registry.json"
schemaduct copy "$here/avro.jsonl" 'changes/?partitionBy=topic' --envelope --debezium
