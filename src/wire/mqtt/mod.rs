//! MQTT 3.1, 3.1.1 and 5 on the wire.
//!
//! mqttbytes writes the control packets and lends its types. Its readers are lax and allocate, so
//! what clients send goes through the strict, borrowing decoder here.

pub mod decode;
pub mod encode;
mod packet;
pub mod properties;
mod reader;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use mqttbytes::v5::DisconnectReasonCode as Code;
pub use packet::*;

/// Why a connection must close: the reason code for the client, and the cause for people.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Fault {
    pub code: Code,
    pub reason: Cow<'static, str>,
}

impl Fault {
    #[cold]
    pub fn new(code: Code, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { code, reason: reason.into() }
    }

    #[cold]
    pub fn malformed(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::MalformedPacket, format!("malformed packet: {cause}"))
    }

    #[cold]
    pub fn protocol(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::ProtocolError, format!("protocol error: {cause}"))
    }
}
