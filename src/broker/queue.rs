//! A first-in, first-out queue of messages whose middle spills to disk.

use std::{
    collections::VecDeque,
    ops::Range,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use tokio::sync::oneshot;

use super::services::Services;
use crate::{
    message::{QoS, Terms},
    metrics::Loss,
    store::{Change, OwnerId, Page, QueueSummary, Queued, Ticket, Watch},
};

/// How much of its newest messages a queue keeps in memory.
const TAIL_SIZE: usize = 512 << 10;

/// In order: `head`, then `spilled`, then `tail`. A message counts against the limits from
/// [`Queue::push`] to [`Queue::settle`], so also while it is out waiting for an acknowledgement.
pub struct Queue {
    services: &'static Services,
    owner: OwnerId,
    /// Whether every QoS 1 and 2 message is written to disk, and not just those that spill.
    pub durable: bool,
    head: VecDeque<Entry>,
    spilled: Range<u64>,
    tail: VecDeque<Entry>,
    tail_bytes: usize,
    next_position: u64,
    loading: Option<oneshot::Receiver<Page>>,
    watch: Watch,
    has_used_disk: bool,
    messages: usize,
    bytes: usize,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub position: u64,
    pub queued: Queued,
    /// It may leave the queue once this is durable.
    after: Ticket,
    on_disk: bool,
}

impl Queue {
    pub fn new(services: &'static Services, owner: OwnerId, durable: bool, stored: QueueSummary) -> Self {
        services.queued_messages.add(stored.messages);
        services.queued_bytes.add(stored.bytes);
        Self {
            services,
            owner,
            durable,
            head: VecDeque::new(),
            next_position: stored.positions.end,
            spilled: stored.positions,
            tail: VecDeque::new(),
            tail_bytes: 0,
            loading: None,
            watch: Watch::default(),
            has_used_disk: stored.messages > 0,
            messages: stored.messages,
            bytes: stored.bytes,
        }
    }

    pub fn messages(&self) -> usize {
        self.messages
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The position that the next message gets.
    pub fn next_position(&self) -> u64 {
        self.next_position
    }

    /// No waiting message stands before this position.
    pub fn front_position(&self) -> u64 {
        let spilled = (!self.spilled.is_empty()).then_some(self.spilled.start);
        let first = |entries: &VecDeque<Entry>| entries.front().map(|entry| entry.position);
        first(&self.head).or(spilled).or(first(&self.tail)).unwrap_or(self.next_position)
    }

    pub fn is_idle(&self) -> bool {
        self.head.is_empty() && self.spilled.is_empty() && self.tail.is_empty()
    }

    /// Whether a message of this size would be taken.
    pub fn check_room(&self, size: usize) -> Result<(), Loss> {
        let Services { limits, queued_bytes, .. } = self.services;
        // Backlogs stop short of the shared bound, or absent sessions could starve those that keep up.
        let reserve = if self.is_idle() { 0 } else { limits.max_total_queue_size / 8 };
        if self.bytes + size > limits.max_queue_size
            || queued_bytes.get() + size > limits.max_total_queue_size - reserve
        {
            return Err(Loss::QueueFull);
        }
        let needs_disk = self.durable || (!self.is_idle() && self.tail_bytes + size > TAIL_SIZE);
        if needs_disk && !self.services.can_store(size) { Err(Loss::StoreFull) } else { Ok(()) }
    }

    /// Adds a message, room or no room, that may leave once `after` is durable. Returns the ticket that covers it.
    #[inline(always)]
    pub fn push(&mut self, queued: Queued, after: Ticket) -> Ticket {
        let size = queued.message.size();
        let mut entry = Entry { position: self.next_position, queued, after, on_disk: false };
        let qos = entry.queued.terms.qos;
        let ticket =
            if self.durable && qos > QoS::AtMostOnce { self.write(&mut entry) } else { Ticket::default() };
        if qos == QoS::ExactlyOnce {
            // Sent first, a crash could make it arrive twice.
            entry.after = after.max(ticket);
        }
        self.tail.push_back(entry);
        self.next_position += 1;
        self.tail_bytes += size;
        self.count(size);
        ticket
    }

    /// The next message, if it may leave now. If it waits for the disk, `waker` is woken later.
    #[inline(always)]
    pub fn front(&mut self, waker: &Waker) -> Option<&Entry> {
        while self.head.is_empty() && !self.spilled.is_empty() {
            let store = &self.services.store;
            let loading = self.loading.get_or_insert_with(|| store.read(self.owner, self.spilled.clone()));
            let Poll::Ready(page) = Pin::new(loading).poll(&mut Context::from_waker(waker)) else {
                return None;
            };
            self.loading = None;
            let page = page.ok()?;
            self.spilled.start = page.end;
            let entry =
                |(position, queued)| Entry { position, queued, after: Ticket::default(), on_disk: true };
            self.head.extend(page.messages.into_iter().map(entry));
        }
        let entry = self.head.front().or(self.tail.front())?;
        let store = &self.services.store;
        let flows_anyway = entry.queued.terms.qos == QoS::AtMostOnce && store.is_failing();
        (flows_anyway || self.watch.poll(store, entry.after, waker)).then_some(entry)
    }

    /// Takes the message that [`Self::front`] showed.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Entry> {
        self.head.pop_front().or_else(|| self.pop_tail())
    }

    /// Gives another queue's message a position in this one, which is idle, without holding or counting it.
    pub fn pass_through(&mut self, entry: &Entry, terms: Terms) -> Entry {
        self.next_position += 1;
        let queued = Queued { message: entry.queued.message.clone(), terms, released: false };
        Entry { position: self.next_position - 1, queued, after: Ticket::default(), on_disk: false }
    }

    /// Stores a message at a position before any that was pushed. All of the queue is on disk.
    #[cfg(feature = "mesh")]
    pub fn insert_early(&mut self, position: u64, queued: Queued) -> Result<(), Loss> {
        let mut entry = Entry { position, queued, after: Ticket::default(), on_disk: false };
        self.check_room(entry.size())?;
        self.write(&mut entry);
        let rest = if self.spilled.is_empty() { position..position } else { self.spilled.clone() };
        self.spilled = rest.start.min(position)..rest.end.max(position + 1);
        self.count(entry.size());
        Ok(())
    }

    /// Puts a message that was taken back at the front.
    pub fn put_back(&mut self, entry: Entry) {
        self.head.push_front(entry);
    }

    /// Forgets a message that was taken.
    #[inline(always)]
    pub fn settle(&mut self, entry: Entry) {
        if entry.on_disk {
            self.services.store.write(Change::Queued(self.owner, entry.position, None));
        }
        self.uncount(1, entry.size());
    }

    /// Stores the present state of a message that was taken.
    pub fn update(&mut self, entry: &mut Entry) -> Ticket {
        if self.durable { self.write(entry) } else { Ticket::default() }
    }

    /// Moves the excess of the newest messages to disk. Returns the ticket that covers them.
    pub fn spill_excess(&mut self) -> Ticket {
        self.spill_down_to(TAIL_SIZE)
    }

    /// Moves every waiting message to disk, for a session that is away. The front of the queue is in
    /// the order of position.
    pub fn spill_all(&mut self) -> Ticket {
        while let Some(mut entry) = self.head.pop_back() {
            if !entry.on_disk {
                self.write(&mut entry);
            }
            let end = if self.spilled.is_empty() { entry.position + 1 } else { self.spilled.end };
            self.spilled = entry.position..end;
        }
        let ticket = self.spill_down_to(0);
        (self.head, self.tail, self.loading, self.watch) = Default::default();
        ticket
    }

    /// Gives back the room of a queue that has run empty.
    pub fn shrink(&mut self) {
        if self.messages == 0 && self.head.capacity() + self.tail.capacity() > 16 {
            (self.head, self.tail) = Default::default();
        }
    }

    /// Forgets every message, taken ones too. Returns how many there were.
    pub fn discard(&mut self) -> usize {
        if self.has_used_disk || self.durable {
            self.services.store.write(Change::Forget(self.owner));
        }
        let messages = self.messages;
        self.uncount(messages, self.bytes);
        *self = Self::new(self.services, self.owner, false, QueueSummary::default());
        messages
    }

    fn spill_down_to(&mut self, size: usize) -> Ticket {
        let mut ticket = Ticket::default();
        while self.tail_bytes > size
            && let Some(mut entry) = self.pop_tail()
        {
            if !entry.on_disk {
                ticket = self.write(&mut entry);
            }
            let start = if self.spilled.is_empty() { entry.position } else { self.spilled.start };
            self.spilled = start..entry.position + 1;
        }
        ticket
    }

    #[inline(always)]
    fn pop_tail(&mut self) -> Option<Entry> {
        self.tail.pop_front().inspect(|entry| self.tail_bytes -= entry.size())
    }

    fn write(&mut self, entry: &mut Entry) -> Ticket {
        (entry.on_disk, self.has_used_disk) = (true, true);
        self.services.store.write(Change::Queued(self.owner, entry.position, Some(entry.queued.clone())))
    }

    fn count(&mut self, size: usize) {
        self.messages += 1;
        self.bytes += size;
        self.services.queued_messages.add(1);
        self.services.queued_bytes.add(size);
    }

    fn uncount(&mut self, messages: usize, bytes: usize) {
        self.messages -= messages;
        self.bytes -= bytes;
        self.services.queued_messages.sub(messages);
        self.services.queued_bytes.sub(bytes);
    }
}

impl Entry {
    pub fn size(&self) -> usize {
        self.queued.message.size()
    }
}
