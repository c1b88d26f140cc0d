//! The `[limits]` table: every bound on what clients can make the broker hold.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;

use super::Error;
use super::setting::Section;

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub max_packet_size: usize,
    /// Levels in a path or filter.
    pub max_topic_depth: usize,
    /// For each client.
    pub max_subscriptions: usize,
    pub max_connections: usize,
    /// Sessions that outlive their connection.
    pub max_sessions: usize,
    /// From accepting a connection to its CONNECT, handshakes included.
    pub connect_timeout: Duration,
    /// In seconds; 0 leaves it to the client.
    pub max_keep_alive: u16,
    pub max_outbox_size: usize,
    pub max_total_outbox_size: usize,
    pub max_queue_size: usize,
    pub max_total_queue_size: usize,
    /// Unacknowledged messages to a client.
    pub max_in_flight: u16,
    /// Unacknowledged messages from a client.
    pub receive_maximum: u16,
    pub max_topic_aliases: u16,
    pub max_retained_messages: usize,
    pub max_retained_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_packet_size: 16 * MIB,
            max_topic_depth: 128,
            max_subscriptions: 2_000_000,
            max_connections: 1_000_000,
            max_sessions: 1_000_000,
            connect_timeout: Duration::from_secs(10),
            max_keep_alive: 0,
            max_outbox_size: 64 * MIB,
            max_total_outbox_size: GIB,
            max_queue_size: GIB,
            max_total_queue_size: GIB.saturating_mul(16),
            max_in_flight: 256,
            receive_maximum: 1024,
            max_topic_aliases: 64,
            max_retained_messages: 10_000_000,
            max_retained_size: 2 * GIB,
        }
    }
}

impl Limits {
    pub(super) fn read(section: &mut Section) -> Result<Self, Error> {
        const MANY: usize = u32::MAX as usize;
        const BUFFER: RangeInclusive<ByteSize> = ByteSize(1)..=ByteSize::pib(1);
        // MQTT cannot frame a longer packet.
        const PACKET: RangeInclusive<ByteSize> = ByteSize(64)..=ByteSize::mib(256);

        let mut limits = Self::default();
        macro_rules! read {
            ($($key:ident: $kind:ident($range:expr),)*) => {$(
                if let Some(value) = section.get(stringify!($key), |setting| setting.$kind($range))? {
                    limits.$key = value;
                }
            )*};
        }
        read! {
            max_packet_size: size(PACKET),
            max_topic_depth: number(1..=1024),
            max_subscriptions: number(1..=MANY),
            max_connections: number(1..=MANY),
            max_sessions: number(0..=MANY),
            max_keep_alive: number(0..=u16::MAX),
            max_outbox_size: size(BUFFER),
            max_total_outbox_size: size(BUFFER),
            max_queue_size: size(BUFFER),
            max_total_queue_size: size(BUFFER),
            max_in_flight: number(1..=16384),
            receive_maximum: number(1..=u16::MAX),
            max_topic_aliases: number(0..=u16::MAX),
            max_retained_messages: number(0..=MANY),
            max_retained_size: size(BUFFER),
        }
        if let Some(seconds) = section.get("connect_timeout", |setting| setting.number(1..=3600))? {
            limits.connect_timeout = Duration::from_secs(seconds);
        }
        Ok(limits)
    }
}
