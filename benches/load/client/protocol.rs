//! Chooses the codec for a protocol.

use super::{
    frame::{Frame, Publish, Service},
    mqtt::{self, Version},
    nats,
};

#[derive(Clone, Copy)]
pub enum Protocol {
    Mqtt(Version),
    Nats,
}

impl Protocol {
    pub fn connect(self, id: &str, service: Service) -> Vec<u8> {
        match self {
            Self::Mqtt(version) => mqtt::connect(version, id, service),
            Self::Nats => nats::connect(id),
        }
    }

    pub fn subscribe(self, filters: &[String], service: Service) -> Vec<u8> {
        match self {
            Self::Mqtt(version) => mqtt::subscribe(version, filters, service),
            Self::Nats => nats::subscribe(filters, service),
        }
    }

    /// Appends the frame to `out`, and returns where its payload starts there.
    pub fn publish(self, message: &Publish, out: &mut Vec<u8>) -> usize {
        match self {
            Self::Mqtt(version) => mqtt::publish(version, message, out),
            Self::Nats => nats::publish(message, out),
        }
    }

    /// Splits off the first frame, if it is whole, and appends any reply that it needs to `replies`.
    #[inline(always)]
    pub fn parse<'a>(self, bytes: &'a [u8], replies: &mut Vec<u8>) -> Option<(Frame<'a>, &'a [u8])> {
        match self {
            Self::Mqtt(version) => mqtt::parse(version, bytes, replies),
            Self::Nats => nats::parse(bytes, replies),
        }
    }
}
