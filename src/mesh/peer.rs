//! Another node, as this one knows it.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread::Thread,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    holdings::Holdings,
    record::{self, Content, Envelope, Life, Record},
    stream::{Receiver, Sender},
};
use crate::broker::{Losses, NodeId};

pub struct Peer {
    pub id: NodeId,
    pub holdings: RwLock<Holdings>,
    pub channel: Mutex<Channel>,
    /// Whether it has said what it holds since it was last out of reach.
    pub has_greeted: AtomicBool,
    /// Whether a retained value did not fit in its queue.
    pub misses_retained: AtomicBool,
    pub losses: Mutex<Losses>,
    pub sent: AtomicU64,
    pub received: AtomicU64,
    is_reachable: AtomicBool,
    is_forgotten: AtomicBool,
    inbox: UnboundedSender<Frame>,
    sending_thread: Thread,
}

#[derive(Default)]
pub struct Channel {
    pub life: Life,
    /// Since when it is out of reach.
    pub lost_at: Option<Instant>,
    pub sender: Sender,
    pub receiver: Receiver,
}

/// Records that have arrived.
pub struct Frame {
    pub bytes: Vec<u8>,
    pub life: Life,
    pub end: u64,
}

impl Peer {
    pub fn new(id: NodeId, channel: Channel, inbox: UnboundedSender<Frame>, sending_thread: Thread) -> Self {
        Self {
            id,
            holdings: RwLock::default(),
            channel: Mutex::new(channel),
            has_greeted: false.into(),
            misses_retained: false.into(),
            losses: Mutex::default(),
            sent: 0.into(),
            received: 0.into(),
            is_reachable: false.into(),
            is_forgotten: false.into(),
            inbox,
            sending_thread,
        }
    }

    pub fn is_reachable(&self) -> bool {
        self.is_reachable.load(Relaxed)
    }

    pub fn is_forgotten(&self) -> bool {
        self.is_forgotten.load(Relaxed)
    }

    pub fn mark_found(&self, life: Life) {
        let mut channel = self.channel.lock();
        if channel.life != life {
            (channel.life, channel.receiver) = (life, Receiver::default());
        }
        channel.lost_at = None;
        channel.sender.rewind();
        channel.receiver.ask_again();
        self.is_forgotten.store(false, Relaxed);
        self.is_reachable.store(true, Relaxed);
    }

    pub fn mark_lost(&self) {
        self.channel.lock().lost_at = Some(Instant::now());
        self.is_reachable.store(false, Relaxed);
        self.has_greeted.store(false, Relaxed);
    }

    /// Returns how many messages waited for it.
    pub fn forget(&self) -> usize {
        self.is_forgotten.store(true, Relaxed);
        *self.holdings.write() = Holdings::default();
        self.channel.lock().sender.clear()
    }

    /// Bytes that it has not taken.
    pub fn backlog(&self) -> usize {
        self.channel.lock().sender.len()
    }

    /// Returns false if it goes out of reach first.
    pub async fn until_backlog_below(&self, bytes: usize) -> bool {
        tokio::task::consume_budget().await;
        while self.is_reachable() && self.backlog() >= bytes {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        self.is_reachable()
    }

    /// Queues a record, however much waits already.
    pub fn send(&self, record: &Record<'_>) {
        self.send_within(usize::MAX, record, 0);
    }

    /// Queues a record that holds `messages`, unless `limit` bytes wait already.
    pub fn send_within(&self, limit: usize, record: &Record<'_>, messages: usize) -> bool {
        let sender = &mut self.channel.lock().sender;
        let has_room = sender.len() < limit;
        if has_room {
            sender.push(messages, |frame| record::encode(record, frame));
            self.sent.fetch_add(messages as u64, Relaxed);
            self.sending_thread.unpark();
        }
        has_room
    }

    pub fn handle_envelope(&self, Envelope { from: (_, life), content, .. }: Envelope<'_>) {
        let mut channel = self.channel.lock();
        match content {
            _ if channel.life != life => return,
            Content::Ack(ack) => channel.sender.handle_ack(ack, Instant::now()),
            Content::Segment(segment) => {
                if let Some((bytes, end)) = channel.receiver.handle_segment(&segment) {
                    // Nobody reads only while the broker stops. The acknowledgement waits for the reader.
                    let _ = self.inbox.send(Frame { bytes, life, end });
                    return;
                }
            }
        }
        drop(channel);
        self.sending_thread.unpark();
    }

    /// The broker has all of a life's frames up to `end`.
    pub fn mark_taken(&self, life: Life, end: u64) {
        let mut channel = self.channel.lock();
        if channel.life == life {
            channel.receiver.mark_taken(end);
        }
        drop(channel);
        self.sending_thread.unpark();
    }

    /// The next Zenoh message for it.
    pub fn poll_envelope(&self, from: (NodeId, Life)) -> Option<Vec<u8>> {
        let Channel { life, sender, receiver, .. } = &mut *self.channel.lock();
        let ack = receiver.poll_ack().map(Content::Ack);
        let content = ack.or_else(|| sender.poll(Instant::now()).map(Content::Segment))?;
        let mut bytes = Vec::new();
        record::encode(&Envelope { from, to: *life, content }, &mut bytes);
        Some(bytes)
    }
}
