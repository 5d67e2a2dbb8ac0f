//! The few fields of TensorFlow's protos that choosing inputs and outputs needs.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Message)]
pub struct GraphDef {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
}

#[derive(Message)]
pub struct Node {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub inputs: Vec<String>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(PartialEq, Message)]
pub struct Attribute {
    #[prost(message, optional, tag = "7")]
    pub shape: Option<Shape>,
}

#[derive(PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "2")]
    pub dimensions: Vec<Dimension>,
    #[prost(bool, tag = "3")]
    pub has_unknown_rank: bool,
}

#[derive(PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, tag = "1")]
    pub size: i64,
}

#[derive(Message)]
pub struct OpList {
    #[prost(message, repeated, tag = "1")]
    pub ops: Vec<OpDef>,
}

#[derive(Message)]
pub struct OpDef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "3")]
    pub outputs: Vec<Unread>,
}

#[derive(Message)]
pub struct SavedModel {
    #[prost(message, repeated, tag = "2")]
    pub graphs: Vec<MetaGraph>,
}

#[derive(Message)]
pub struct MetaGraph {
    #[prost(message, optional, tag = "1")]
    pub info: Option<MetaInfo>,
    #[prost(btree_map = "string, message", tag = "5")]
    pub signatures: BTreeMap<String, Signature>,
}

/// Two are equal if their inputs and outputs have the same names.
#[derive(PartialEq, Message)]
pub struct Signature {
    #[prost(btree_map = "string, message", tag = "1")]
    pub inputs: BTreeMap<String, Unread>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub outputs: BTreeMap<String, Unread>,
}

#[derive(Message)]
pub struct MetaInfo {
    #[prost(string, repeated, tag = "4")]
    pub tags: Vec<String>,
}

#[derive(PartialEq, Message)]
pub struct Unread {}
