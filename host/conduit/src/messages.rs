//! The messages of Conduit's protocol that hold no records, with only the fields that a module uses.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub(crate) struct Specification {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    #[prost(string, tag = "2")]
    pub(crate) summary: String,
    #[prost(string, tag = "3")]
    pub(crate) description: String,
    #[prost(string, tag = "4")]
    pub(crate) version: String,
    #[prost(string, tag = "5")]
    pub(crate) author: String,
    #[prost(btree_map = "string, message", tag = "6")]
    pub(crate) parameters: BTreeMap<String, Parameter>,
    #[prost(bool, tag = "7")]
    pub(crate) stateless: bool,
    #[prost(bool, tag = "8")]
    pub(crate) structured_values_v2: bool,
}

#[derive(Message, PartialEq)]
pub(crate) struct Parameter {
    #[prost(string, tag = "1")]
    pub(crate) default: String,
    #[prost(string, tag = "2")]
    pub(crate) description: String,
    #[prost(int32, tag = "3")]
    pub(crate) kind: i32,
    #[prost(message, repeated, tag = "4")]
    pub(crate) validations: Vec<Validation>,
}

#[derive(Message, PartialEq)]
pub(crate) struct Validation {
    #[prost(int32, tag = "1")]
    pub(crate) kind: i32,
    #[prost(string, tag = "2")]
    pub(crate) value: String,
}

#[derive(Message)]
pub(crate) struct Configure {
    #[prost(btree_map = "string, string", tag = "1")]
    pub(crate) parameters: BTreeMap<String, String>,
}

#[derive(Message)]
pub(crate) struct GetSchemaRequest {
    #[prost(string, tag = "1")]
    pub(crate) subject: String,
    #[prost(int32, tag = "2")]
    pub(crate) version: i32,
}

#[derive(Message)]
pub(crate) struct GetSchemaResponse {
    #[prost(message, required, tag = "1")]
    pub(crate) schema: Schema,
}

#[derive(Message)]
pub(crate) struct Schema {
    /// 1 is Avro.
    #[prost(int32, tag = "4")]
    pub(crate) kind: i32,
    #[prost(bytes = "vec", tag = "5")]
    pub(crate) text: Vec<u8>,
}

#[derive(Message)]
pub(crate) struct HttpRequest {
    #[prost(string, tag = "1")]
    pub(crate) method: String,
    #[prost(string, tag = "2")]
    pub(crate) url: String,
    #[prost(message, repeated, tag = "3")]
    pub(crate) headers: Vec<HttpHeader>,
    #[prost(bytes = "vec", tag = "4")]
    pub(crate) body: Vec<u8>,
    #[prost(string, tag = "5")]
    pub(crate) auth_secret_ref: String,
}

#[derive(Message)]
pub(crate) struct HttpHeader {
    #[prost(string, tag = "1")]
    pub(crate) key: String,
    #[prost(string, repeated, tag = "2")]
    pub(crate) values: Vec<String>,
}

#[derive(Message)]
pub(crate) struct HttpResponse {
    #[prost(int32, tag = "1")]
    pub(crate) status: i32,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) body: Vec<u8>,
}
