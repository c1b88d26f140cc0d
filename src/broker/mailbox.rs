//! A session's QoS 1 and 2 state: its queue, the messages in flight, and those that it has yet to release.

use std::{collections::VecDeque, task::Waker};

use bytes::BytesMut;
use hashbrown::HashSet;

use super::{
    backlog::Loan,
    link::{Link, why_unsent},
    queue::{Entry, Queue},
    services::Services,
};
use crate::{
    access::{Access, Identity},
    message::{OwnedMessage, QoS, Terms},
    metrics::Loss,
    store::{Queued, Ticket},
    wire::mqtt::encode::Reply,
};

/// Messages in flight may take this much; one more goes if they take less.
const FLIGHT_SIZE: usize = 4 << 20;
/// Positions in flight lie closer together than this. It keeps their packet identifiers apart, and
/// leaves time for a settled message to be deleted before its identifier comes round again.
const FLIGHT_SPAN: u64 = 32_768;

pub struct Mailbox {
    pub queue: Queue,
    /// Inbound QoS 2 messages that are published and not yet released, by packet identifier.
    pub unreleased: HashSet<u16>,
    /// Positions before this may have been sent on an earlier connection.
    pub sent_until: u64,
    /// Until the queue has passed this position, QoS 0 goes through it so as not to overtake.
    pub in_order_until: u64,
    /// The dealers of shared groups that wait for this session to have room.
    pub dealers: Vec<Waker>,
    flights: VecDeque<Flight>,
    flight_bytes: usize,
}

struct Flight {
    entry: Entry,
    /// Boxed, since few messages have one.
    loan: Option<Box<Loan>>,
}

/// What a subscriber says of a message in flight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ack {
    /// PUBACK.
    Taken,
    /// PUBREC with a reason of 0x80 or more.
    Refused,
    /// PUBCOMP.
    Completed,
}

/// How to answer a PUBREC.
#[derive(Debug, Clone, Copy)]
pub enum Release {
    /// With PUBREL, once this is durable.
    After(Ticket),
    /// With a PUBREL for no message.
    Unknown,
    /// Not at all. Its message may be about to be sent again, and after a PUBREL would count as new.
    Early,
}

impl Mailbox {
    pub fn new(queue: Queue) -> Self {
        Self {
            queue,
            unreleased: HashSet::new(),
            sent_until: 0,
            in_order_until: 0,
            dealers: Vec::new(),
            flights: VecDeque::new(),
            flight_bytes: 0,
        }
    }

    pub fn must_keep_order(&self) -> bool {
        self.queue.front_position() < self.in_order_until
    }

    /// Whether a new message would be sent at once.
    pub fn has_room(&self, link: &Link) -> bool {
        self.queue.is_idle() && self.has_window(link, self.queue.next_position())
    }

    /// Takes no heed of the limits. Returns the ticket that covers the message.
    #[inline]
    pub fn push(&mut self, message: OwnedMessage, terms: Terms, after: Ticket) -> Ticket {
        if terms.qos == QoS::AtMostOnce {
            self.in_order_until = self.queue.next_position() + 1;
        }
        self.queue.push(Queued { message, terms, released: false }, after)
    }

    /// Sends waiting messages until the window is full. Reports those that it drops to `lose`.
    pub fn pump(
        &mut self,
        link: &mut Link,
        reader: &Identity,
        services: &'static Services,
        mut lose: impl FnMut(Loss),
    ) {
        if self.queue.is_idle() {
            return;
        }
        let (access, mut delivered) = (services.access.load(), 0);
        while let Some(front) = self.queue.front(&link.waker) {
            let (position, qos) = (front.position, front.queued.terms.qos);
            let has_room = if qos == QoS::AtMostOnce {
                link.outbox.len() < FLIGHT_SIZE
            } else {
                self.has_window(link, position)
            };
            let Some(mut entry) = has_room.then(|| self.queue.pop()).flatten() else { break };
            let duplicate = position < self.sent_until && qos > QoS::AtMostOnce;
            self.sent_until = self.sent_until.max(position + 1);
            if !entry.queued.released {
                match send(&entry, duplicate, link, reader, &access, services) {
                    Ok(()) => delivered += 1,
                    Err(loss) => {
                        lose(loss);
                        if !(duplicate && qos == QoS::ExactlyOnce) {
                            self.queue.settle(entry);
                            continue;
                        }
                        // The client may hold its identifier, and would ignore the next message that has it.
                        entry.queued.released = true;
                    }
                }
            }
            if entry.queued.released {
                let mut packet = BytesMut::new();
                Reply::PubRel { id: packet_id(position), known: true }.write(link.peer.dialect, &mut packet);
                link.send_control(&packet);
            }
            if qos == QoS::AtMostOnce {
                self.queue.settle(entry);
            } else {
                self.take_off(Flight { entry, loan: None });
            }
        }
        services.counters.delivered.add(delivered);
    }

    /// Sends a shared group's message at QoS 1, given [`Self::has_room`]. Returns whether it is small
    /// enough for the peer.
    pub fn borrow(&mut self, loan: Loan, terms: Terms, link: &mut Link, services: &'static Services) -> bool {
        let entry = self.queue.pass_through(&loan.entry, terms);
        if !link.send_queued(
            &entry.queued.message,
            entry.queued.terms.clone(),
            packet_id(entry.position),
            false,
            services,
        ) {
            return false;
        }
        self.take_off(Flight { entry, loan: Some(Box::new(loan)) });
        true
    }

    /// Ends a flight. The caller settles its loan, if it has one, once the session is unlocked.
    #[inline(always)]
    pub fn land(&mut self, id: u16, ack: Ack) -> Option<Box<Loan>> {
        let at = self.find(id)?;
        let queued = &self.flights[at].entry.queued;
        let fits = match ack {
            Ack::Taken => queued.terms.qos == QoS::AtLeastOnce,
            Ack::Refused => queued.terms.qos == QoS::ExactlyOnce,
            Ack::Completed => queued.released,
        };
        if !fits {
            return None;
        }
        let Flight { entry, loan } =
            if at == 0 { self.flights.pop_front() } else { self.flights.remove(at) }?;
        self.flight_bytes -= entry.size();
        if loan.is_none() {
            self.queue.settle(entry);
        }
        loan
    }

    /// Records a PUBREC.
    pub fn release(&mut self, id: u16) -> Release {
        let entry = self.find(id).map(|at| &mut self.flights[at].entry);
        match entry.filter(|entry| entry.queued.terms.qos == QoS::ExactlyOnce) {
            Some(entry) => {
                entry.queued.released = true;
                Release::After(self.queue.update(entry))
            }
            None if self.queue.front_position() < self.sent_until => Release::Early,
            None => Release::Unknown,
        }
    }

    /// Calls every flight back, as the connection has ended. Returns the loans among them, last first.
    pub fn recall(&mut self) -> Vec<Loan> {
        self.flight_bytes = 0;
        let mut loans = Vec::new();
        for flight in std::mem::take(&mut self.flights).into_iter().rev() {
            match flight.loan {
                Some(loan) => loans.push(*loan),
                None => self.queue.put_back(flight.entry),
            }
        }
        loans
    }

    #[inline]
    fn find(&self, id: u16) -> Option<usize> {
        (0..self.flights.len()).find(|&at| packet_id(self.flights[at].entry.position) == id)
    }

    fn take_off(&mut self, flight: Flight) {
        self.flight_bytes += flight.entry.size();
        self.flights.push_back(flight);
    }

    fn has_window(&self, link: &Link, position: u64) -> bool {
        self.flights.len() < link.peer.window.into()
            && self.flight_bytes < FLIGHT_SIZE
            // A client that acknowledges what it has not read must not grow its outbox for ever.
            && link.outbox.control_len() < 2 * FLIGHT_SIZE
            && self.flights.front().is_none_or(|oldest| position - oldest.entry.position < FLIGHT_SPAN)
    }
}

#[inline(always)]
fn send(
    entry: &Entry,
    duplicate: bool,
    link: &mut Link,
    reader: &Identity,
    access: &Access,
    services: &'static Services,
) -> Result<(), Loss> {
    let message = entry.queued.message.view();
    if !duplicate && message.has_expired() {
        return Err(Loss::Expired); // [MQTT-3.3.2-5]
    }
    // The rules may have changed while it waited.
    if !access.may_read(reader, message.path) {
        return Err(Loss::Denied);
    }
    let fits = link.send_queued(
        &entry.queued.message,
        entry.queued.terms.clone(),
        packet_id(entry.position),
        duplicate,
        services,
    );
    if fits { Ok(()) } else { Err(why_unsent(&message)) }
}

/// It follows from the position, so a message has the same one after a crash with nothing more stored.
fn packet_id(position: u64) -> u16 {
    (position % u64::from(u16::MAX)) as u16 + 1
}
