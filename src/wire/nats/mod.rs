//! The core NATS client protocol on the wire, and how its subjects and headers are spelt in MQTT.

pub mod decode;
pub mod encode;
mod escape;
pub mod headers;
pub mod subject;
#[cfg(test)]
mod tests;

use std::sync::Arc;

/// The most that may follow an operation's name on its line, as in nats-server.
pub const MAX_LINE: usize = 4096;

/// A client's name for one of its subscriptions.
pub type Sid = Arc<[u8]>;

/// All that decides the bytes of a delivery to a NATS subscription, but the message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recipient {
    pub sid: Sid,
    pub takes_headers: bool,
}

/// Why a connection must close.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("it sent something that is not a NATS operation")]
    UnknownOperation,
    #[error("a payload is not as long as its line says")]
    WrongLength,
    #[error("the arguments of {0} are malformed")]
    Arguments(&'static str),
    #[error("it sent a line of over {MAX_LINE} bytes")]
    LongLine,
    #[error("a payload of {0} bytes is over limits.max_packet_size ({1})")]
    LargePayload(usize, usize),
    #[error("it sent HPUB, and its CONNECT did not ask for headers")]
    UnannouncedHeaders,
    #[error("its CONNECT asks for no_responders without headers")]
    NoRespondersWithoutHeaders,
    #[error("its CONNECT names protocol {0}, which is neither 0 nor 1")]
    UnknownProtocol(i64),
    #[error("{0}")]
    Unauthorized(String),
    #[error("it sent no CONNECT within limits.connect_timeout")]
    NoConnect,
    #[error("it answered no PING")]
    Stale,
    #[error("it reported the error {0:?}")]
    Reported(String),
}

impl Violation {
    /// The text of the `-ERR` that nats-server sends for it. For some it closes without a word.
    pub fn answer(&self) -> Option<&'static str> {
        match self {
            Self::UnknownOperation | Self::WrongLength => Some("Unknown Protocol Operation"),
            Self::LongLine => Some("maximum control line exceeded"),
            Self::LargePayload(..) => Some("Maximum Payload Violation"),
            Self::NoRespondersWithoutHeaders => Some("no responders requires headers support"),
            Self::UnknownProtocol(_) => Some("invalid client protocol"),
            Self::Unauthorized(_) => Some("Authorization Violation"),
            Self::NoConnect => Some("Authentication Timeout"),
            Self::Stale => Some("Stale Connection"),
            Self::Arguments(_) | Self::UnannouncedHeaders | Self::Reported(_) => None,
        }
    }
}
