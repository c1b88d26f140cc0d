//! Frames from one node to another, in order and once. Zenoh may lose a message whenever a route
//! changes or a link is full, so bytes are numbered, and sent again until they are acknowledged.

use std::{
    collections::VecDeque,
    mem,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

/// Records are added to a frame until it is this large, or is sent.
const FRAME_SIZE: usize = 32 << 10;
const SEGMENT_SIZE: usize = 40 << 10;
/// How much may be on the way. It fits in Zenoh's queue for a link.
const WINDOW: u64 = 512 << 10;
/// How much the receiver may hold that its broker has not taken, before a further frame begins.
const UNTAKEN: u64 = 4 << 20;
const MIN_PATIENCE: Duration = Duration::from_millis(200);
const MAX_PATIENCE: Duration = Duration::from_millis(800);

/// A part of a frame.
#[derive(Debug, Serialize, Deserialize)]
pub struct Segment<'a> {
    /// The sender no longer has what lies before this.
    base: u64,
    offset: u64,
    ends_frame: bool,
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Ack {
    received: u64,
    /// All before this is in the receiver's broker, and on its disk if it has to be.
    taken: u64,
    /// Asks for everything after `received` again, at once.
    has_gap: bool,
}

#[derive(Default)]
pub struct Sender {
    frames: VecDeque<Frame>,
    taken: u64,
    received: u64,
    sent: u64,
    /// The furthest that `sent` has been. A frame that starts before it cannot grow.
    sealed: u64,
    end: u64,
    messages: usize,
    /// How often in a row nothing was acknowledged in time.
    silences: u32,
    deadline: Option<Instant>,
}

struct Frame {
    start: u64,
    bytes: Vec<u8>,
    messages: usize,
}

#[derive(Default)]
pub struct Receiver {
    ack: Ack,
    owes_ack: bool,
    /// Whether the present gap has been reported.
    knows_gap: bool,
    partial: Vec<u8>,
}

impl Sender {
    /// Adds a record, which `write` appends to a frame.
    pub fn push(&mut self, messages: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let open = self.frames.pop_back_if(|last| last.start >= self.sealed && last.bytes.len() < FRAME_SIZE);
        let mut frame = open.unwrap_or(Frame { start: self.end, bytes: Vec::new(), messages: 0 });
        write(&mut frame.bytes);
        frame.messages += messages;
        self.messages += messages;
        self.end = frame.end();
        self.frames.push_back(frame);
    }

    /// Bytes that the receiver has not taken.
    pub fn len(&self) -> usize {
        (self.end - self.taken) as usize
    }

    pub fn messages(&self) -> usize {
        self.messages
    }

    /// The next segment to send, if one may go now.
    pub fn poll(&mut self, now: Instant) -> Option<Segment<'_>> {
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            // With all received, the last frame goes again as a question: its answer may have been lost.
            let last =
                self.frames.iter().rfind(|frame| frame.start < self.sent).map_or(self.sent, |f| f.start);
            self.sent = if self.received < self.sent { self.received } else { last };
            (self.silences, self.deadline) = (self.silences + 1, None);
        }
        let patience = self.patience();
        let frame = self.frames.get(self.frames.partition_point(|frame| frame.end() <= self.sent))?;
        let from = (self.sent - frame.start) as usize;
        let is_probing = self.silences > 0 && self.deadline.is_some();
        let is_ahead =
            self.sent >= self.received + WINDOW || (from == 0 && self.sent >= self.taken + UNTAKEN);
        if is_probing || is_ahead {
            return None;
        }
        let bytes = &frame.bytes[from..frame.bytes.len().min(from + SEGMENT_SIZE)];
        let offset = self.sent;
        self.sent += bytes.len() as u64;
        self.sealed = self.sealed.max(self.sent);
        self.deadline.get_or_insert(now + patience);
        Some(Segment { base: self.taken, offset, ends_frame: self.sent == frame.end(), bytes })
    }

    pub fn handle_ack(&mut self, ack: Ack, now: Instant) {
        let (received, taken) = (ack.received.min(self.sealed), ack.taken.min(self.sealed));
        let is_progress = received > self.received || taken > self.taken;
        self.received = self.received.max(received);
        while let Some(frame) = self.frames.pop_front_if(|frame| frame.end() <= taken) {
            self.messages -= frame.messages;
            self.taken = frame.end();
        }
        self.sent = if ack.has_gap { self.received } else { self.sent.max(self.received) };
        // An answer to a question brings no news, but shows that the way is open.
        if is_progress || ack.has_gap || received >= self.sent {
            self.silences = 0;
            self.deadline = (self.sent > self.taken).then(|| now + MIN_PATIENCE);
        }
    }

    /// Starts again from the first frame that is not taken, for a receiver that may have restarted.
    pub fn rewind(&mut self) {
        (self.sent, self.received, self.silences, self.deadline) = (self.taken, self.taken, 0, None);
    }

    /// Gives up every frame. Returns how many messages they held.
    pub fn clear(&mut self) -> usize {
        let (end, messages) = (self.end, self.messages);
        *self = Self { taken: end, received: end, sent: end, sealed: end, end, ..Self::default() };
        messages
    }

    fn patience(&self) -> Duration {
        MAX_PATIENCE.min(MIN_PATIENCE * self.silences.saturating_add(1).min(100))
    }
}

impl Frame {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Receiver {
    /// One that has taken all before `offset`.
    pub fn at(offset: u64) -> Self {
        Self { ack: Ack { received: offset, taken: offset, has_gap: false }, ..Self::default() }
    }

    /// Returns the frame that the segment completes, and the offset of its end.
    pub fn handle_segment(&mut self, segment: &Segment<'_>) -> Option<(Vec<u8>, u64)> {
        if segment.base > self.ack.received {
            *self = Self::at(segment.base);
        }
        self.owes_ack = true;
        if segment.offset != self.ack.received {
            self.ack.has_gap |=
                segment.offset > self.ack.received && !mem::replace(&mut self.knows_gap, true);
            return None;
        }
        self.knows_gap = false;
        self.ack.received += segment.bytes.len() as u64;
        self.partial.extend_from_slice(segment.bytes);
        segment.ends_frame.then(|| (mem::take(&mut self.partial), self.ack.received))
    }

    /// The broker has every frame up to `offset`.
    pub fn mark_taken(&mut self, offset: u64) {
        self.ack.taken = self.ack.taken.max(offset);
        self.owes_ack = true;
    }

    /// Asks for whatever was sent while the sender could not be heard.
    pub fn ask_again(&mut self) {
        (self.ack.has_gap, self.owes_ack) = (true, true);
    }

    pub fn poll_ack(&mut self) -> Option<Ack> {
        let ack = Ack { has_gap: mem::take(&mut self.ack.has_gap), ..self.ack };
        mem::take(&mut self.owes_ack).then_some(ack)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_once_and_in_order_over_a_link_that_loses_and_repeats() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut sender, mut receiver) = (Sender::default(), Receiver::default());
            let (mut written, mut read, mut untaken) = (Vec::new(), Vec::new(), 0);
            let mut now = Instant::now();
            for step in 0.. {
                assert!(step < 100_000, "seed {seed} makes no progress");
                if step < 60 {
                    let record = vec![step as u8; 1 << random.usize(0..18)];
                    written.extend_from_slice(&record);
                    sender.push(1, |frame| frame.extend_from_slice(&record));
                } else if sender.len() == 0 {
                    break;
                }
                now += Duration::from_millis(random.u64(..100));
                while let Some(segment) = random.bool().then(|| sender.poll(now)).flatten() {
                    for _ in 0..[0, 1, 1, 2][random.usize(..4)] {
                        if let Some((frame, end)) = receiver.handle_segment(&segment) {
                            read.extend_from_slice(&frame);
                            untaken = end;
                        }
                    }
                }
                if random.bool() {
                    receiver.mark_taken(std::mem::take(&mut untaken));
                }
                if let Some(ack) = receiver.poll_ack().filter(|_| random.bool()) {
                    sender.handle_ack(ack, now);
                }
            }
            assert!(read == written, "seed {seed}");
            assert_eq!(sender.messages(), 0);
        }
    }
}
