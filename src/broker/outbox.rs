//! The bytes that wait for one connection. An empty outbox holds no memory.

use std::{collections::VecDeque, io::IoSlice, mem};

use bytes::{Buf, Bytes};

use super::services::Total;

/// A chunk is closed at this size, so memory is taken and given back in small steps.
const CHUNK_SIZE: usize = 64 << 10;
/// The total for all outboxes moves in these steps, which spares small messages an atomic operation.
const TOTAL_STEP: usize = 4 << 10;
/// The most chunks that go to the socket in one write.
const CHUNKS_A_WRITE: usize = 64;
/// What has left an outbox cannot be shed, so it leaves in portions of about this size.
const PORTION_SIZE: usize = 256 << 10;
/// Eight acknowledgements.
const STREAM_OF_ACKS: usize = 32;

pub struct Outbox {
    chunks: VecDeque<Chunk>,
    len: usize,
    /// The part of `len` that is not shared with other outboxes.
    owned: usize,
    /// The part of `len` that is not QoS 0 messages.
    control: usize,
    total: &'static Total,
}

/// What some packets are, should they have to be dropped.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cargo {
    /// How many are QoS 0 messages.
    pub messages: u32,
    /// Whether the client could not carry on without them.
    pub essential: bool,
}

/// The bytes that a connection is writing.
#[derive(Default)]
pub struct Sending {
    chunks: VecDeque<Chunk>,
    /// How much of the first chunk is written.
    written: u32,
    /// All that was added since it was last empty.
    size: u32,
}

/// Whole packets: bytes that are this outbox's own, then some that it shares.
#[derive(Default)]
struct Chunk {
    own: Vec<u8>,
    shared: Bytes,
    control: usize,
    cargo: Cargo,
}

/// Packets that many outboxes may hold. They count towards the total once.
struct Shared(Vec<u8>, &'static Total);

impl Cargo {
    pub const CONTROL: Self = Self { messages: 0, essential: true };
}

impl Outbox {
    pub fn new(total: &'static Total) -> Self {
        Self { chunks: VecDeque::new(), len: 0, owned: 0, control: 0, total }
    }

    pub fn share(packets: Vec<u8>, total: &'static Total) -> Bytes {
        total.add(packets.len());
        Bytes::from_owner(Shared(packets, total))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// How much of it is replies and QoS 1 and 2 messages.
    pub fn control_len(&self) -> usize {
        self.control
    }

    /// Adds the packets that `write` appends.
    #[inline]
    pub fn append<T>(&mut self, cargo: Cargo, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let chunk = self.open_chunk(cargo);
        let before = chunk.own.len();
        let result = write(&mut chunk.own);
        let added = chunk.own.len() - before;
        let control = if cargo.messages == 0 { added } else { 0 };
        chunk.control += control;
        self.control += control;
        self.len += added;
        self.set_owned(self.owned + added);
        result
    }

    pub fn append_shared(&mut self, cargo: Cargo, packets: Bytes) {
        self.len += packets.len();
        self.open_chunk(cargo).shared = packets;
    }

    /// Adds one packet, whose `head` is its own and whose `rest` is shared.
    pub fn append_bulky(&mut self, cargo: Cargo, head: &[u8], rest: Bytes) {
        self.append(cargo, |out| out.extend_from_slice(head));
        let control = if cargo.messages == 0 { rest.len() } else { 0 };
        self.len += rest.len();
        self.control += control;
        let last = self.chunks.len() - 1;
        self.chunks[last].control += control;
        self.chunks[last].shared = rest;
    }

    /// Moves its oldest bytes to `sending`, until that holds a portion.
    pub fn hand_over(&mut self, sending: &mut Sending) {
        if self.chunks.capacity() == 0 {
            return;
        }
        let mut owned = self.owned;
        while sending.has_room()
            && let Some(chunk) = self.chunks.pop_front()
        {
            self.len -= chunk.len();
            self.control -= chunk.control;
            owned -= chunk.own.len();
            sending.add(chunk);
        }
        if self.chunks.is_empty() {
            self.chunks = VecDeque::new();
        }
        self.set_owned(owned);
    }

    /// Drops all that is not essential. Returns the number of messages in it.
    pub fn shed(&mut self) -> usize {
        let before = self.messages();
        self.chunks.retain(|chunk| chunk.cargo.essential);
        self.len = self.chunks.iter().map(Chunk::len).sum();
        self.set_owned(self.chunks.iter().map(|chunk| chunk.own.len()).sum());
        before - self.messages()
    }

    /// The number of QoS 0 messages in it.
    pub fn messages(&self) -> usize {
        count_messages(&self.chunks)
    }

    #[inline(always)]
    fn open_chunk(&mut self, cargo: Cargo) -> &mut Chunk {
        if !self.chunks.back().is_some_and(|last| last.takes(cargo)) {
            if let Some(last) = self.chunks.back_mut() {
                last.own.shrink_to_fit();
            }
            self.chunks.push_back(Chunk::default());
        }
        let last = self.chunks.len() - 1;
        let chunk = &mut self.chunks[last];
        chunk.cargo.messages += cargo.messages;
        chunk.cargo.essential |= cargo.essential;
        chunk
    }

    #[inline]
    fn set_owned(&mut self, owned: usize) {
        let (before, after) = (mem::replace(&mut self.owned, owned) / TOTAL_STEP, owned / TOTAL_STEP);
        if after > before {
            self.total.add((after - before) * TOTAL_STEP);
        } else if after < before {
            self.total.sub((before - after) * TOTAL_STEP);
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.set_owned(0);
    }
}

impl Sending {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The size of the portion, with what is written of it.
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn has_room(&self) -> bool {
        (self.size as usize) < PORTION_SIZE && self.chunks.len() < CHUNKS_A_WRITE
    }

    /// Whether it looks like part of a stream, with more close behind.
    pub fn is_stream(&self) -> bool {
        self.messages() > 1
            || self.chunks.iter().any(|chunk| !chunk.shared.is_empty() || chunk.control >= STREAM_OF_ACKS)
    }

    /// Whether it is several lots of QoS 0 messages, and still small for a write.
    pub fn is_thin(&self) -> bool {
        self.chunks.iter().filter(|chunk| chunk.cargo.messages > 0).count() > 1
            && (self.size as usize) < CHUNK_SIZE / 2
    }

    /// Adds control packets that have no outbox to go through: the first and last of a connection.
    pub fn push(&mut self, packets: &[u8]) {
        if !packets.is_empty() {
            self.add(Chunk { own: packets.to_vec(), ..Chunk::default() });
        }
    }

    /// Adds what another holds, none of which is written yet.
    pub fn append(&mut self, other: Self) {
        other.chunks.into_iter().for_each(|chunk| self.add(chunk));
    }

    /// The unwritten bytes, in order.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut skip = self.written as usize;
        self.chunks.iter().flat_map(|chunk| [&chunk.own, chunk.shared.chunk()]).filter_map(move |part| {
            let skipped = skip.min(part.len());
            skip -= skipped;
            (skipped < part.len()).then(|| IoSlice::new(&part[skipped..]))
        })
    }

    /// Records that `len` bytes were written. Returns the number of QoS 0 messages that this completes.
    pub fn advance(&mut self, len: usize) -> usize {
        self.written += len as u32;
        let mut messages = 0;
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= self.written as usize) {
            self.written -= chunk.len() as u32;
            messages += chunk.cargo.messages as usize;
        }
        if self.chunks.is_empty() {
            *self = Self::default();
        }
        messages
    }

    /// The number of QoS 0 messages in it.
    pub fn messages(&self) -> usize {
        count_messages(&self.chunks)
    }

    fn add(&mut self, chunk: Chunk) {
        self.size += chunk.len() as u32;
        self.chunks.push_back(chunk);
    }
}

impl Chunk {
    fn len(&self) -> usize {
        self.own.len() + self.shared.len()
    }

    /// Essential packets are kept apart from any bulk of others, which can then be shed.
    fn takes(&self, cargo: Cargo) -> bool {
        let room = if cargo.essential == self.cargo.essential { CHUNK_SIZE } else { TOTAL_STEP };
        self.shared.is_empty() && self.own.len() < room
    }
}

fn count_messages(chunks: &VecDeque<Chunk>) -> usize {
    chunks.iter().map(|chunk| chunk.cargo.messages as usize).sum()
}

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.1.sub(self.0.len());
    }
}
