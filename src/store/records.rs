//! What the store holds. Values are encoded with postcard, so a change to any type that is
//! serialized here, or to their fields' types, needs a new [`FORMAT`] and a migration.

use std::ops::Range;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    access::Identity,
    clock::Timestamp,
    message::{OwnedMessage, Subscription, Terms, Will},
};

/// The version of the file's layout.
pub const FORMAT: u64 = 1;

/// Names a session or a shared group, and its queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerId(pub u64);

/// Who a stored queue belongs to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Owner {
    Session(SessionRecord),
    /// A shared group, by its whole filter.
    Share(CompactString),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionRecord {
    pub identity: Identity,
    /// Seconds that it outlives its connection; `u32::MAX` is for ever.
    pub expiry: u32,
    pub will: Option<Will>,
    /// `None` while it is connected.
    pub left_at: Option<Timestamp>,
    /// Queued messages before this position may have been sent.
    pub sent_until: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SubscriptionRecord {
    pub subscription: Subscription,
    /// Whether retained messages are still owed to it.
    pub replaying: bool,
}

/// A message in a queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queued {
    pub message: OwnedMessage,
    pub terms: Terms,
    /// QoS 2: the subscriber has it, and only PUBREL is left to send.
    pub released: bool,
}

/// One change. `None` and `false` delete.
#[derive(Debug)]
pub enum Change {
    Retained(CompactString, Option<OwnedMessage>),
    Owner(OwnerId, Owner),
    Subscription(OwnerId, CompactString, Option<SubscriptionRecord>),
    Queued(OwnerId, u64, Option<Queued>),
    /// The packet identifier of a QoS 2 message that a client has not released yet.
    Unreleased(OwnerId, u16, bool),
    /// Deletes an owner with all that it holds.
    Forget(OwnerId),
    #[cfg_attr(not(feature = "mesh"), expect(dead_code))]
    Note(Vec<u8>, Option<Vec<u8>>),
}

/// A key and a value that mean something to the mesh alone.
pub type Note = (Vec<u8>, Vec<u8>);

/// All that the store held at start-up, but the queued messages, which stay on disk.
#[derive(Debug, Default)]
pub struct Contents {
    pub retained: Vec<OwnedMessage>,
    pub owners: Vec<Holdings>,
    pub notes: Vec<Note>,
}

#[derive(Debug)]
pub struct Holdings {
    pub id: OwnerId,
    pub owner: Owner,
    pub subscriptions: Vec<(CompactString, SubscriptionRecord)>,
    pub unreleased: Vec<u16>,
    pub queue: QueueSummary,
}

#[derive(Debug, Default)]
pub struct QueueSummary {
    pub positions: Range<u64>,
    pub messages: usize,
    pub bytes: usize,
}

/// The first messages in a range of a queue.
#[derive(Debug)]
pub struct Page {
    pub messages: Vec<(u64, Queued)>,
    /// Where the next page starts.
    pub end: u64,
}
