//! A message, whichever protocol brought it, and the terms on which it is subscribed to and delivered.

use std::num::NonZeroU32;

use compact_str::CompactString;
pub use mqttbytes::QoS;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use triomphe::ThinArc;

use crate::clock::Timestamp;

/// A message that borrows its bytes, usually from the buffer that it was read into.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Message<'a> {
    pub path: &'a str,
    /// The MQTT 5 properties that travel with it, checked and still encoded.
    #[serde(with = "serde_bytes")]
    pub properties: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub payload: &'a [u8],
    #[serde(with = "QoSDef")]
    pub qos: QoS,
    pub retain: bool,
    pub expires_at: Option<Timestamp>,
}

impl<'a> Message<'a> {
    /// A plain QoS 0 message.
    pub fn new(path: &'a str, payload: &'a [u8]) -> Self {
        Self { path, properties: &[], payload, qos: QoS::AtMostOnce, retain: false, expires_at: None }
    }

    /// What it counts for against a limit, bookkeeping included.
    pub fn size(&self) -> usize {
        self.path.len() + self.properties.len() + self.payload.len() + 64
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(Timestamp::has_passed)
    }
}

/// A message that is kept, with its payload in the same allocation. Clones share it.
#[derive(Debug, Clone)]
pub struct OwnedMessage(ThinArc<Head, u8>);

#[derive(Debug)]
struct Head {
    path: CompactString,
    properties: Box<[u8]>,
    qos: QoS,
    retain: bool,
    expires_at: Option<Timestamp>,
    size: u32,
}

impl OwnedMessage {
    #[inline]
    pub fn view(&self) -> Message<'_> {
        let Head { path, properties, qos, retain, expires_at, .. } = &self.0.header.header;
        Message {
            path,
            properties,
            payload: &self.0.slice,
            qos: *qos,
            retain: *retain,
            expires_at: *expires_at,
        }
    }

    /// That of its view.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.header.header.size as usize
    }

    pub fn path(&self) -> &str {
        &self.0.header.header.path
    }
}

impl From<&Message<'_>> for OwnedMessage {
    #[inline]
    fn from(message @ &Message { path, properties, payload, qos, retain, expires_at }: &Message<'_>) -> Self {
        let size = message.size() as u32;
        let head = Head { path: path.into(), properties: properties.into(), qos, retain, expires_at, size };
        Self(ThinArc::from_header_and_slice(head, payload))
    }
}

impl Serialize for OwnedMessage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for OwnedMessage {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Message::deserialize(deserializer).map(|message| Self::from(&message))
    }
}

/// What is published for a client whose connection ends without a goodbye.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Will {
    pub message: OwnedMessage,
    /// Seconds from the end of the connection to publishing.
    pub delay: u32,
    /// Seconds from publishing to expiry.
    pub lifetime: Option<u32>,
}

/// What a subscriber asked for with one filter.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    #[serde(with = "QoSDef")]
    pub qos: QoS,
    pub no_local: bool,
    pub retain_as_published: bool,
    pub id: Option<NonZeroU32>,
}

impl Default for Subscription {
    fn default() -> Self {
        Self { qos: QoS::AtMostOnce, no_local: false, retain_as_published: false, id: None }
    }
}

/// How one subscriber gets one message.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    #[serde(with = "QoSDef")]
    pub qos: QoS,
    pub retain: bool,
    pub subscription_ids: SmallVec<[NonZeroU32; 4]>,
}

impl Terms {
    /// One copy for all the subscriptions that match: the highest QoS, and every identifier.
    #[inline]
    pub fn of<'a>(message: &Message<'_>, matching: impl IntoIterator<Item = &'a Subscription>) -> Self {
        let mut terms = Self { qos: QoS::AtMostOnce, retain: false, subscription_ids: SmallVec::new() };
        for subscription in matching {
            let qos = if subscription.qos < message.qos { subscription.qos } else { message.qos };
            if qos > terms.qos {
                terms.qos = qos;
            }
            terms.retain |= message.retain && subscription.retain_as_published;
            if let Some(id) = subscription.id {
                terms.subscription_ids.push(id);
            }
        }
        terms
    }
}

/// The derived one would copy the identifiers through an iterator, even when there are none.
impl Clone for Terms {
    #[inline]
    fn clone(&self) -> Self {
        Self { subscription_ids: SmallVec::from_slice(&self.subscription_ids), ..*self }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "QoS")]
#[expect(clippy::enum_variant_names, reason = "it mirrors the names in mqttbytes")]
enum QoSDef {
    AtMostOnce,
    AtLeastOnce,
    ExactlyOnce,
}
