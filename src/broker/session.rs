//! A session: who a client is, and all that waits for it.

use std::{
    fmt,
    net::SocketAddr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::{Mutex, MutexGuard};

use super::{
    link::Link, losses::Losses, mailbox::Mailbox, queue::Queue, replay::Replays, services::Services,
    stages::Role,
};
use crate::{
    access::Identity,
    clock::Timestamp,
    message::Will,
    metrics::Loss,
    store::{Change, Owner, OwnerId, QueueSummary, SessionRecord, Ticket},
};

/// The session expiry that means never.
pub const FOR_EVER: u32 = u32::MAX;

pub struct Session {
    pub identity: Identity,
    pub id: OwnerId,
    /// Whether it is in the store. It is if it began with an expiry.
    pub durable: bool,
    pub services: &'static Services,
    pub role: Role,
    /// Whether `replays` holds any, so that publishers can tell before they lock.
    replaying: AtomicBool,
    state: Mutex<State>,
}

/// What few sessions use is boxed, to keep an idle one small.
#[derive(Default)]
pub struct State {
    pub link: Option<Link>,
    /// Counts the connections that it has had, so that one that was taken over can tell.
    pub epoch: u32,
    /// Seconds that it outlives its connection.
    pub expiry: u32,
    pub left_at: Option<Timestamp>,
    pub will: Option<Box<Will>>,
    pub subscriber: Option<SubscriberId>,
    pub mailbox: Option<Box<Mailbox>>,
    pub replays: Option<Box<Replays>>,
    pub losses: Losses,
    pub warned_of_broadcast: bool,
    /// Its messages may outlive it at stages, but nothing more may be stored for it.
    pub has_ended: bool,
}

/// A session's or shared group's place in the routes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriberId(pub u32);

/// A client as the log names it. Its own text is quoted and escaped.
pub struct Named<'a>(pub &'a str, pub Option<SocketAddr>);

impl Session {
    pub fn new(services: &'static Services, identity: Identity, id: OwnerId, durable: bool) -> Self {
        Self {
            identity,
            id,
            durable,
            services,
            role: Role::default(),
            replaying: AtomicBool::new(false),
            state: Mutex::default(),
        }
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// It turns true only while the routes are locked for writing, so no publisher misses it.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.replaying.load(Relaxed)
    }

    pub fn set_replays(&self, state: &mut State, replays: Replays) {
        self.replaying.store(!replays.is_empty(), Relaxed);
        state.replays = (!replays.is_empty()).then(|| Box::new(replays));
    }

    #[inline]
    pub fn mailbox<'a>(&self, mailbox: &'a mut Option<Box<Mailbox>>) -> &'a mut Mailbox {
        let queue = || Queue::new(self.services, self.id, self.durable, QueueSummary::default());
        mailbox.get_or_insert_with(|| Box::new(Mailbox::new(queue())))
    }

    /// Counts and logs messages that were for it, or from it.
    pub fn lose(&self, state: &mut State, loss: Loss, messages: usize) {
        if messages > 0 {
            let address = state.link.as_ref().map(|link| link.peer.address);
            state.losses.record(self.services, Named(&self.identity.client_id, address), loss, messages);
        }
    }

    /// Makes a change in the store, if the session is there.
    pub fn store(&self, change: impl FnOnce(OwnerId) -> Change) -> Ticket {
        if self.durable { self.services.store.write(change(self.id)) } else { Ticket::default() }
    }

    /// Stores its expiry, its will and whether it is connected.
    pub fn save(&self, state: &State) -> Ticket {
        self.store(|id| {
            let sent_until = state.mailbox.as_ref().map_or(0, |mailbox| mailbox.sent_until);
            let record = SessionRecord {
                identity: self.identity.clone(),
                expiry: state.expiry,
                will: state.will.as_deref().cloned(),
                left_at: state.left_at,
                // A crash leaves no record of how far a connection got.
                sent_until: if state.link.is_some() { u64::MAX } else { sent_until },
            };
            Change::Owner(id, Owner::Session(record))
        })
    }
}

impl State {
    pub fn take_replays(&mut self) -> Replays {
        self.replays.take().map(|replays| *replays).unwrap_or_default()
    }

    /// Whether a QoS 1 or 2 message would be sent at once.
    pub fn has_open_window(&self) -> bool {
        self.link
            .as_ref()
            .is_some_and(|link| self.mailbox.as_ref().is_none_or(|mailbox| mailbox.has_room(link)))
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.left_at.filter(|_| self.expiry != FOR_EVER).map(|left_at| left_at.plus_seconds(self.expiry))
    }

    pub fn will_is_due_at(&self) -> Option<Timestamp> {
        Some(self.left_at?.plus_seconds(self.will.as_ref()?.delay))
    }

    /// When something next happens to a session that is away.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.expires_at().into_iter().chain(self.will_is_due_at()).min()
    }
}

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            Some(address) => write!(f, "client {:?} ({address})", self.0),
            None => write!(f, "client {:?} (away)", self.0),
        }
    }
}
