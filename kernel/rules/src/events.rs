//! The event system: subscriptions in the core's table, and the queue that the broker process drains.

use alloc::collections::VecDeque;

use topic16_core::{Table, Topic16};

use crate::{Error, Event, Pid, Result, Scheduler, link::Outbox, process::State};

/// How many processes may subscribe to one address.
pub const SUBSCRIBERS: usize = 8;

/// How many events may be queued before a publisher blocks.
pub const QUEUE: usize = 1024;

/// How many may be queued before a handler is refused. Blocked publishers keep the queue at [`QUEUE`],
/// so without room of its own a handler could never publish under load.
pub const HANDLER_QUEUE: usize = 2 * QUEUE;

/// `H` is a handler.
pub struct Events<H> {
    /// What waits to leave for MQTT, if the kernel has a link.
    pub outbox: Option<Outbox>,
    broker: Pid,
    table: Table<Pid, Subscription<H>, SUBSCRIBERS>,
    subscriptions_made: u64,
    queue: VecDeque<Published>,
    /// Empty unless the queue is full.
    blocked: VecDeque<(Pid, Published)>,
    /// The event being delivered, and the subscriptions that have yet to be offered it.
    delivering: Option<Published>,
    receivers: VecDeque<(Topic16, Pid)>,
    /// The subscriber whose handler is running, unless it has died since.
    serving: Option<Pid>,
}

struct Subscription<H> {
    handler: H,
    /// How many subscriptions were made before this one.
    serial: u64,
}

#[derive(Clone, Copy)]
struct Published {
    event: Event,
    /// Subscriptions from this serial on came too late, whatever pid they bear.
    horizon: u64,
}

impl<H: Copy> Events<H> {
    pub fn subscribe(&mut self, scheduler: &Scheduler, address: Topic16, handler: H) -> Result {
        let pid = self.subscriber(scheduler)?;
        let serial = self.table.get(address, pid).map_or(self.subscriptions_made, |held| held.serial);
        self.table.subscribe(address, pid, Subscription { handler, serial }).or(Err(Error::AddressFull))?;
        self.subscriptions_made += 1;
        Ok(())
    }

    pub fn unsubscribe(&mut self, scheduler: &Scheduler, address: Topic16) -> Result {
        let pid = self.subscriber(scheduler)?;
        self.table.unsubscribe(address, pid).map(drop).ok_or(Error::NotSubscribed)
    }

    /// Queues an event, or blocks the current process until it has been queued.
    pub fn publish(&mut self, scheduler: &mut Scheduler, event: Event) -> Result {
        if self.is_heard(event.address) {
            let published = self.stamp(event);
            if scheduler.current() == self.broker {
                if self.queue.len() >= HANDLER_QUEUE {
                    return Err(Error::QueueFull);
                }
            } else if !self.has_room() {
                self.blocked.push_back((scheduler.current(), published));
                scheduler.block(State::Waiting);
                return Ok(());
            }
            self.enqueue(scheduler, published);
        }
        self.forward(event);
        Ok(())
    }

    /// Queues an event that came from MQTT, and so does not go back there. Ask [`Self::has_room`] first.
    pub fn publish_locally(&mut self, scheduler: &mut Scheduler, event: Event) {
        self.enqueue(scheduler, self.stamp(event));
    }

    pub fn has_room(&self) -> bool {
        self.queue.len() < QUEUE
    }

    /// The broker's next call. With none to make, the broker blocks until an event is published.
    pub fn next_call(&mut self, scheduler: &mut Scheduler) -> Option<(H, Event)> {
        loop {
            if let Some(call) = self.next_receiver() {
                return Some(call);
            }
            self.delivering = self.queue.pop_front();
            let Some(Published { event, .. }) = self.delivering else {
                scheduler.block(State::Idle);
                return None;
            };
            self.table.dispatch(event.address, |address, &pid, _| self.receivers.push_back((address, pid)));
            if self.has_room()
                && let Some((publisher, published)) = self.blocked.pop_front()
            {
                self.queue.push_back(published);
                self.forward(published.event);
                scheduler.make_ready(publisher);
            }
        }
    }

    pub(crate) fn new(broker: Pid) -> Self {
        Self {
            outbox: None,
            broker,
            table: Table::default(),
            subscriptions_made: 0,
            queue: VecDeque::with_capacity(HANDLER_QUEUE),
            blocked: VecDeque::new(),
            delivering: None,
            receivers: VecDeque::with_capacity(256 * SUBSCRIBERS),
            serving: None,
        }
    }

    /// Whether every handler has returned.
    pub fn is_drained(&self) -> bool {
        self.queue.is_empty() && self.delivering.is_none()
    }

    pub(crate) fn forget(&mut self, pid: Pid) {
        self.table.unsubscribe_all(pid, |_, _| ());
        self.blocked.retain(|&(publisher, _)| publisher != pid);
        self.serving.take_if(|serving| *serving == pid);
    }

    /// Each subscription is looked up afresh, since the handler before may have changed anything.
    fn next_receiver(&mut self) -> Option<(H, Event)> {
        let Published { event, horizon } = self.delivering?;
        loop {
            let (address, pid) = self.receivers.pop_front()?;
            if let Some(subscription) = self.table.get(address, pid).filter(|held| held.serial < horizon) {
                self.serving = Some(pid);
                return Some((subscription.handler, event));
            }
        }
    }

    /// A handler acts for the process that subscribed it.
    fn subscriber(&self, scheduler: &Scheduler) -> Result<Pid> {
        let caller = scheduler.current();
        if caller == self.broker { self.serving.ok_or(Error::NoSuchProcess) } else { Ok(caller) }
    }

    fn is_heard(&self, address: Topic16) -> bool {
        let mut heard = false;
        self.table.dispatch(address, |_, _, _| heard = true);
        heard
    }

    fn stamp(&self, event: Event) -> Published {
        Published { event, horizon: self.subscriptions_made }
    }

    fn enqueue(&mut self, scheduler: &mut Scheduler, published: Published) {
        self.queue.push_back(published);
        if scheduler.process(self.broker).state == State::Idle {
            scheduler.make_ready(self.broker);
        }
    }

    fn forward(&mut self, event: Event) {
        if let Some(outbox) = &mut self.outbox {
            outbox.offer(event);
        }
    }
}
