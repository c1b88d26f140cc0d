//! What clients send and receive, in terms that MQTT and NATS share.

/// What a subscriber is promised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Qos0,
    Qos1,
    Qos2,
    /// QoS 1 to a persistent session.
    Durable,
    /// QoS 0, to one member of a group.
    QueueGroup,
    /// The same at QoS 1.
    WorkQueue,
}

/// A message to send. The path is in MQTT's spelling.
#[derive(Default)]
pub struct Publish<'a> {
    pub path: &'a str,
    pub payload: &'a [u8],
    /// MQTT 5 properties, encoded.
    pub properties: &'a [u8],
    pub qos: u8,
    /// Unused at QoS 0.
    pub id: u16,
    pub retain: bool,
}

/// What a broker sent.
pub enum Frame<'a> {
    /// A delivery's payload.
    Message(&'a [u8]),
    /// A QoS 1 or 2 publish is complete.
    Acknowledgement,
    /// A connect, subscribe or ping succeeded.
    Answer,
    /// An error, or anything that no shape calls for.
    Refusal(&'a [u8]),
    Ignored,
}

impl Service {
    pub fn qos(self) -> u8 {
        match self {
            Self::Qos0 | Self::QueueGroup => 0,
            Self::Qos1 | Self::Durable | Self::WorkQueue => 1,
            Self::Qos2 => 2,
        }
    }

    pub fn is_shared(self) -> bool {
        matches!(self, Self::QueueGroup | Self::WorkQueue)
    }
}
