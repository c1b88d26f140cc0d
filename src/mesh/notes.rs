//! What a node keeps in the store, beside the broker's own records.

use std::{collections::HashMap, future::poll_fn, task::Poll};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    copied::Copied,
    endpoints::Declarations,
    holdings::Claim,
    node::Node,
    record::{self, Life},
};
use crate::{
    access::Identity,
    broker::{NodeId, Stamp},
    store::{Change, Note, Ticket, Watch},
};

#[derive(Serialize, Deserialize)]
pub enum Key {
    Id,
    Stream(NodeId),
    Stamp(CompactString),
    Claim(Identity),
    Declaration(NodeId),
    /// A node to wait for at the next start.
    Acquaintance(NodeId),
    Copied(Identity),
}

#[derive(Default)]
pub struct Notes {
    pub id: Option<NodeId>,
    pub streams: HashMap<NodeId, (Life, u64)>,
    pub stamps: HashMap<CompactString, Stamp>,
    pub claims: HashMap<Identity, Claim>,
    pub copied: HashMap<Identity, Copied>,
    pub declarations: Declarations,
    pub acquaintances: Vec<NodeId>,
}

impl Notes {
    pub fn read(stored: Vec<Note>) -> Self {
        let mut notes = Self::default();
        for (key, value) in stored {
            if let Err(error) = notes.add(&key, &value) {
                tracing::warn!("passing over a record of the mesh in the store: {error}");
            }
        }
        notes
    }

    fn add(&mut self, key: &[u8], value: &[u8]) -> postcard::Result<()> {
        match postcard::from_bytes(key)? {
            Key::Id => self.id = Some(postcard::from_bytes(value)?),
            Key::Stream(node) => drop(self.streams.insert(node, postcard::from_bytes(value)?)),
            Key::Stamp(path) => drop(self.stamps.insert(path, postcard::from_bytes(value)?)),
            Key::Declaration(node) => drop(self.declarations.insert(node, postcard::from_bytes(value)?)),
            Key::Acquaintance(node) => self.acquaintances.push(node),
            Key::Copied(identity) => drop(self.copied.insert(identity, postcard::from_bytes(value)?)),
            Key::Claim(identity) => drop(self.claims.insert(identity, postcard::from_bytes(value)?)),
        }
        Ok(())
    }
}

impl Node {
    /// Writes a note, or deletes it.
    pub fn note(&self, key: &Key, value: Option<&impl Serialize>) -> Ticket {
        self.broker.store().write(Change::Note(encoded(key), value.map(encoded)))
    }

    /// Returns whether the ticket is durable, which it is not if the store fails first.
    pub async fn until_durable(&self, ticket: Ticket) -> bool {
        let (store, mut watch) = (self.broker.store(), Watch::default());
        poll_fn(|cx| match watch.poll(store, ticket, cx.waker()) {
            false if !store.is_failing() => Poll::Pending,
            is_durable => Poll::Ready(is_durable),
        })
        .await
    }
}

fn encoded(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    record::encode(value, &mut bytes);
    bytes
}
