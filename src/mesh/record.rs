//! What nodes say to each other, in postcard. A change here needs a new version in the keys.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    endpoints::Declaration,
    holdings::Holding,
    stream::{Ack, Segment},
};
use crate::{
    access::Identity,
    broker::{Belongings, NodeId, Origin, Reply},
    message::Message,
    store::Queued,
};

/// One start of a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Life(pub u64);

/// One Zenoh message.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<'a> {
    pub from: (NodeId, Life),
    pub to: Life,
    #[serde(borrow)]
    pub content: Content<'a>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Content<'a> {
    #[serde(borrow)]
    Segment(Segment<'a>),
    Ack(Ack),
}

/// A frame is a row of these.
#[derive(Serialize, Deserialize)]
pub enum Record<'a> {
    /// Messages on one path.
    Run(Cow<'a, Origin>, #[serde(borrow)] Cow<'a, [Message<'a>]>),
    /// All that the sender holds, in place of what was known.
    Holdings(Vec<Holding>),
    Holding(Holding),
    /// Asks for `Holdings`, as the receiver may not have noticed that it was out of reach.
    Hello,
    Move(Move, Step),
    Declaration(Cow<'a, Declaration>),
    /// For the holder of a stage, with its number.
    Question(&'a str, u64, #[serde(borrow)] Message<'a>),
    Reply(#[serde(borrow)] Reply<'a>),
}

/// One try at moving a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub identity: Identity,
    pub from: NodeId,
    pub to: NodeId,
    pub attempt: u64,
}

/// The steps of a move, in their order.
#[derive(Serialize, Deserialize)]
pub enum Step {
    /// From the old node to the new.
    Offer(Belongings),
    /// From the new node to all: it listens now. It is also that node's own mark.
    Cut,
    /// From each node to both: its earlier messages belong to the old node, its later ones to the new.
    Mark,
    Queue(Vec<(u64, Queued)>),
    /// The queue is complete.
    End,
    /// From the new node to the old: all of it is on disk.
    Stored,
    /// From either to the other: the move is off, and the old node keeps the session.
    Abandon,
}

/// Appends a value to `bytes`.
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_io(value, bytes).expect("every length is known, and a vector takes any");
}
