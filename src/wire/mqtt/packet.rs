//! The packets that a client may send, borrowing from the bytes that they came in.

use super::properties::Properties;
use crate::{
    message::{QoS, Subscription},
    wire::Dialect,
};

/// A whole packet whose body has not been read yet.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    pub first_byte: u8,
    pub body: &'a [u8],
    /// With the fixed header.
    pub len: usize,
}

impl Frame<'_> {
    pub fn is_publish(&self) -> bool {
        self.first_byte >> 4 == 3
    }
}

/// The packet that opens a connection.
#[derive(Debug)]
pub struct Connect<'a> {
    pub clean_start: bool,
    pub keep_alive: u16,
    pub properties: Properties<'a>,
    pub client_id: &'a str,
    pub will: Option<LastWill<'a>>,
    pub user: Option<&'a str>,
    pub password: Option<&'a [u8]>,
}

#[derive(Debug)]
pub struct LastWill<'a> {
    pub path: &'a str,
    pub payload: &'a [u8],
    pub qos: QoS,
    pub retain: bool,
    pub properties: Properties<'a>,
}

/// What the start of a CONNECT says that the client speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Greeting {
    Known(Dialect),
    UnknownLevel(u8),
}

/// A packet that follows CONNECT, other than PUBLISH.
#[derive(Debug)]
pub enum Packet<'a> {
    PubAck { id: u16 },
    PubRec { id: u16, refused: bool },
    PubRel { id: u16 },
    PubComp { id: u16 },
    Subscribe { id: u16, requests: Vec<SubscribeRequest<'a>> },
    Unsubscribe { id: u16, filters: Vec<&'a str> },
    PingReq,
    Disconnect { reason: u8, session_expiry: Option<u32> },
}

#[derive(Debug)]
pub struct Publish<'a> {
    /// Empty if a topic alias stands for it.
    pub path: &'a str,
    /// 0 at QoS 0.
    pub id: u16,
    pub qos: QoS,
    pub retain: bool,
    pub properties: Properties<'a>,
    pub payload: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub struct SubscribeRequest<'a> {
    pub filter: &'a str,
    pub subscription: Subscription,
    pub retain_handling: RetainHandling,
}

/// When a subscription is sent the retained messages that it matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetainHandling {
    Always,
    IfNew,
    Never,
}
