//! Messages as the lines of a stream.

use std::collections::HashMap;
use std::sync::Arc;

use baryon_protocol::Message;
use bytes::Bytes;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

const ALWAYS_JSON: &str = "messages have only text as keys";

/// A message that carries no items.
pub fn marker(message: Message<(), ()>) -> Bytes {
    encode(&message)
}

/// Encodes each item once, however many batches it goes into.
pub struct Batches<'a, Item> {
    revision: u64,
    /// By the item's address, which the borrow beside it keeps from being used again.
    encoded: HashMap<usize, (&'a Item, Box<RawValue>)>,
}

impl<'a, Item: Serialize> Batches<'a, Item> {
    pub fn at(revision: u64) -> Self {
        Self { revision, encoded: HashMap::new() }
    }

    pub fn encode<Key: Serialize>(&mut self, put: &'a [Arc<Item>], delete: &[Key]) -> Bytes {
        let address = |item: &Arc<Item>| Arc::as_ptr(item).addr();
        for item in put {
            self.encoded
                .entry(address(item))
                .or_insert_with(|| (item, to_raw_value(item).expect(ALWAYS_JSON)));
        }
        let put = put.iter().map(|item| &self.encoded[&address(item)].1).collect();
        encode(&Message::Batch { revision: self.revision, put, delete: delete.iter().collect() })
    }
}

fn encode(message: &impl Serialize) -> Bytes {
    let mut line = serde_json::to_vec(message).expect(ALWAYS_JSON);
    line.push(b'\n');
    line.into()
}
