//! Describes a flow of messages, builds its frames ahead of time, and accounts for each of them.

use anyhow::{Context, Result};

use crate::{
    client::{Protocol, Publish, Service},
    fault::Fault,
};

/// Every payload opens with its publisher and its sequence number.
const STAMP: usize = size_of::<u64>();
const SEQUENCE_BITS: u32 = 48;

/// Independent lanes, in each of which every publisher reaches every subscriber.
pub struct Traffic {
    pub lanes: usize,
    /// In each lane.
    pub publishers: usize,
    /// In each lane.
    pub subscribers: usize,
    /// A publisher goes round this many different messages.
    pub cycle: usize,
    /// From the publisher, numbered across all lanes, and the message's place in the cycle.
    pub path: fn(usize, usize) -> String,
    /// The size of the payload at a place in the cycle: 8 bytes or more.
    pub payload: fn(usize) -> usize,
    /// MQTT 5 properties, encoded.
    pub properties: &'static [u8],
    pub retain: bool,
    /// From the subscriber, numbered across all lanes.
    pub filters: fn(usize) -> Vec<String>,
    /// Held by one more client, and matching nothing.
    pub idle_filters: fn() -> Vec<String>,
    /// Messages in a write.
    pub batch: usize,
    /// Writes that a publisher may have undelivered or unacknowledged.
    pub window: usize,
    pub service: Service,
}

/// One publisher's frames, and what the broker owes for those sent.
pub struct Source {
    writes: Vec<Write>,
    next_write: usize,
    next_stamp: u64,
    pub deliveries_owed: usize,
    pub acknowledgements_owed: usize,
    /// The sum of the stamps owed. In a queue group, where no member sees them all, this is what
    /// tells one message lost and another doubled from both delivered.
    stamps_owed: u64,
}

/// The stamp that one subscriber expects next from each publisher of its lane.
pub struct Sink {
    first_publisher: usize,
    expected: Vec<u64>,
    allows_gaps: bool,
}

#[derive(Default)]
struct Write {
    frames: Vec<u8>,
    stamp_offsets: Vec<usize>,
}

impl Traffic {
    /// Deliveries for each message.
    pub fn copies(&self) -> usize {
        if self.service.is_shared() { 1 } else { self.subscribers }
    }
}

impl Source {
    pub fn new(traffic: &Traffic, protocol: Protocol, publisher: usize) -> Self {
        // At least a window's worth, so that no packet id is in flight twice.
        let count = traffic.cycle.div_ceil(traffic.batch).max(traffic.window);
        let mut writes: Vec<_> = (0..count).map(|_| Write::default()).collect();
        for n in 0..count * traffic.batch {
            let message = Publish {
                path: &(traffic.path)(publisher, n % traffic.cycle),
                payload: &vec![b'.'; (traffic.payload)(n % traffic.cycle)],
                properties: traffic.properties,
                qos: traffic.service.qos(),
                id: (n as u16).wrapping_add(1),
                retain: traffic.retain,
            };
            let write = &mut writes[n / traffic.batch];
            write.stamp_offsets.push(protocol.publish(&message, &mut write.frames));
        }
        let next_stamp = first_stamp(publisher);
        Self {
            writes,
            next_write: 0,
            next_stamp,
            deliveries_owed: 0,
            acknowledgements_owed: 0,
            stamps_owed: 0,
        }
    }

    /// The next frames to send, if the window has room for them.
    pub fn next_write(&mut self, traffic: &Traffic) -> Option<&[u8]> {
        let room = (traffic.window - 1) * traffic.batch;
        if self.deliveries_owed > room * traffic.copies() || self.acknowledgements_owed > room {
            return None;
        }
        self.deliveries_owed += traffic.batch * traffic.copies();
        self.acknowledgements_owed += if traffic.service.qos() > 0 { traffic.batch } else { 0 };
        let at = self.next_write;
        self.next_write = (at + 1) % self.writes.len();
        let write = &mut self.writes[at];
        for &offset in &write.stamp_offsets {
            write.frames[offset..offset + STAMP].copy_from_slice(&self.next_stamp.to_le_bytes());
            self.stamps_owed =
                self.stamps_owed.wrapping_add(self.next_stamp.wrapping_mul(traffic.copies() as u64));
            self.next_stamp += 1;
        }
        Some(&write.frames)
    }

    pub fn acknowledge(&mut self) -> Result<()> {
        self.acknowledgements_owed = self.acknowledgements_owed.checked_sub(1).ok_or(Fault::Reordered)?;
        Ok(())
    }

    /// Whether the messages delivered were the ones sent. It holds only while none is owed.
    pub fn balances(&self) -> bool {
        self.stamps_owed == 0
    }
}

impl Sink {
    pub fn new(traffic: &Traffic, lane: usize) -> Self {
        let first_publisher = lane * traffic.publishers;
        Self {
            first_publisher,
            expected: (first_publisher..).take(traffic.publishers).map(first_stamp).collect(),
            allows_gaps: traffic.service.is_shared(),
        }
    }

    /// Checks a delivery's place in its publisher's order, and takes it off that publisher's account.
    #[inline(always)]
    pub fn deliver(&mut self, payload: &[u8], sources: &mut [Source]) -> Result<()> {
        let stamp = u64::from_le_bytes(*payload.first_chunk().context("a payload was cut short")?);
        let publisher = (stamp >> SEQUENCE_BITS) as usize;
        let expected = self.expected.get_mut(publisher.wrapping_sub(self.first_publisher));
        let expected = expected.context("a message reached the wrong subscriber")?;
        if stamp < *expected || (stamp > *expected && !self.allows_gaps) {
            return Err(out_of_turn(publisher, stamp, *expected));
        }
        *expected = stamp + 1;
        let source = &mut sources[publisher];
        source.deliveries_owed = source.deliveries_owed.checked_sub(1).ok_or(Fault::Reordered)?;
        source.stamps_owed = source.stamps_owed.wrapping_sub(stamp);
        Ok(())
    }
}

fn first_stamp(publisher: usize) -> u64 {
    (publisher as u64) << SEQUENCE_BITS
}

#[cold]
fn out_of_turn(publisher: usize, stamp: u64, expected: u64) -> anyhow::Error {
    let fault = if stamp > expected { Fault::Lost } else { Fault::Reordered };
    let [got, due] = [stamp, expected].map(|stamp| stamp - first_stamp(publisher));
    anyhow::Error::new(fault)
        .context(format!("message {got} of publisher {publisher} came when {due} was due"))
}
