//! Bytes to packets and back. Nothing here holds state.

pub mod mqtt;
pub mod nats;

use std::fmt;

use crate::message::{Message, Terms};

/// What a connection speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Mqtt31,
    Mqtt311,
    Mqtt5,
    Nats,
}

/// All that decides the bytes of a delivery, but the message. Equal framings give equal bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct Framing {
    pub dialect: Dialect,
    pub max_packet_size: u32,
    pub terms: Terms,
    /// Not written at QoS 0.
    pub packet_id: u16,
    pub duplicate: bool,
    pub alias: Alias,
    /// Given exactly if the dialect is NATS.
    pub recipient: Option<nats::Recipient>,
}

/// How a delivery names its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alias {
    None,
    /// The path, and the number that stands for it from now on.
    Define(u16),
    /// The number alone.
    Use(u16),
}

impl Framing {
    /// Appends the messages, leaving out any that the receiver could not take. Returns how many it
    /// wrote. With an alias or a recipient, they share a path.
    #[inline(always)]
    pub fn encode(&self, messages: &[Message<'_>], out: &mut Vec<u8>) -> usize {
        match &self.recipient {
            None => mqtt::encode::publishes(self, messages, out),
            Some(recipient) => nats::encode::messages(recipient, messages, out),
        }
    }

    /// All that comes before a message's payload, or `None` if the receiver could not take the message.
    pub fn head(&self, message: &Message<'_>) -> Option<Vec<u8>> {
        match &self.recipient {
            None => mqtt::encode::publish_head(self, message),
            Some(recipient) => nats::encode::message_head(recipient, message),
        }
    }

    /// About how much it adds to a message's path, properties and payload.
    pub fn overhead(&self) -> usize {
        self.recipient.as_ref().map_or(8, |recipient| 16 + recipient.sid.len())
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mqtt31 => "MQTT 3.1",
            Self::Mqtt311 => "MQTT 3.1.1",
            Self::Mqtt5 => "MQTT 5",
            Self::Nats => "NATS",
        })
    }
}
