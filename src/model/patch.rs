//! The body of a write.

use serde_json::Value;

use super::go_json;

/// The operations of a JSON Patch (RFC 6902).
#[derive(Clone)]
pub struct Patch(pub Vec<Value>);

impl Patch {
    /// In Go's spelling, because the server compares the bytes of a tested string.
    pub fn to_bytes(&self) -> Vec<u8> {
        go_json::request(&self.0).into_bytes()
    }
}
