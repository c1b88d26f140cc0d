//! What clients send and receive, in terms that MQTT and NATS share.

/// What a subscriber is promised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Qos0,
    Qos1,
    /// QoS 1 to a persistent session.
    Durable,
    /// QoS 0, to one member of a group.
    QueueGroup,
}

/// A message to send. The path is in MQTT's spelling.
#[derive(Default)]
pub struct Publish<'a> {
    pub path: &'a str,
    pub payload: &'a [u8],
    /// Present at QoS 1.
    pub id: Option<u16>,
    pub retain: bool,
}

/// What a broker sent.
pub enum Frame<'a> {
    /// A delivery's payload.
    Message(&'a [u8]),
    /// A QoS 1 publish was taken.
    Acknowledgement,
    /// A connect, subscribe or ping succeeded.
    Answer,
    /// An error, or anything that no shape calls for.
    Refusal(&'a [u8]),
    Ignored,
}

impl Service {
    pub fn is_acknowledged(self) -> bool {
        matches!(self, Self::Qos1 | Self::Durable)
    }
}
