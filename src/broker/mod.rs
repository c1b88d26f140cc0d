//! The broker proper: sessions, routing, retained messages and queues. It has no socket.
//!
//! Locks are taken in this order, and none is held across a wait:
//! registry, stages, routes, retained, a shared group's backlog, a session, the store's journal.

mod backlog;
mod bulk;
mod client;
mod delivery;
mod lifecycle;
mod link;
mod losses;
mod mailbox;
#[cfg(feature = "mesh")]
mod member;
#[cfg_attr(not(feature = "mesh"), expect(dead_code, reason = "only a mesh reads what it is given"))]
mod mesh;
#[cfg(feature = "mesh")]
mod moving;
mod outbox;
mod publish;
mod queue;
mod receipt;
mod registry;
mod replay;
mod report;
mod restore;
mod retained;
mod route;
mod routes;
mod run;
mod services;
mod session;
mod share;
mod shedding;
mod spread;
mod stages;
mod subscribe;
mod tap;
mod trie;
mod upkeep;

use std::{sync::Arc, time::Duration};

pub use client::{Client, Pace, Unpublished};
pub use lifecycle::{Admission, Farewell, Request, Unavailable};
pub use link::{Eviction, Peer};
pub use mailbox::{Ack, Release};
pub use mesh::{Connecting, Mesh, NodeId, Origin, Outgoing, Stamp, Tenure};
pub use outbox::Sending;
use parking_lot::{Mutex, RwLock};
pub use publish::Batch;
pub use receipt::{Receipt, Verdict};
pub use session::{FOR_EVER, Named};
pub use stages::Promise;
pub use subscribe::Declined;
pub use tap::{SpentTaps, TapRequest};
use topic16_core::Names;

#[cfg(feature = "mesh")]
pub use self::{
    losses::Losses,
    member::Places,
    mesh::Forwarded,
    moving::{Belongings, Transit},
    stages::{Binding, Reply, is_binding},
    trie::Trie,
};
use self::{
    registry::Registry,
    retained::Retained,
    routes::Routes,
    services::{Services, Total},
    stages::Stages,
};
use crate::{
    access::Access,
    config::{Endpoints, Limits},
    metrics::Counters,
    store::{Contents, OwnerId, Store},
};

pub struct Broker {
    services: &'static Services,
    registry: Mutex<Registry>,
    stages: Mutex<Stages>,
    routes: RwLock<Routes>,
    retained: RwLock<Retained>,
    shedding: Mutex<()>,
    mesh: std::sync::OnceLock<&'static dyn Mesh>,
    connections: Total,
}

/// Counts a connection for as long as it is held.
pub struct Seat(&'static Broker);

impl Broker {
    /// Starts on the current runtime. A broker lasts as long as the process, so that a connection
    /// needs no counted reference to it.
    pub fn start(
        limits: Limits,
        names: Names,
        endpoints: &Endpoints,
        access: Access,
        store: Arc<Store>,
        contents: Contents,
        counters: Arc<Counters>,
    ) -> &'static Self {
        let first_free = OwnerId(contents.owners.iter().map(|holdings| holdings.id.0 + 1).max().unwrap_or(0));
        let services: &Services =
            Box::leak(Box::new(Services::new(limits, access, store, counters, first_free)));
        let retained = Retained::restore(contents.retained);
        services.retained_bytes.set(retained.bytes);
        let broker: &Self = Box::leak(Box::new(Self {
            services,
            registry: Mutex::default(),
            stages: Mutex::default(),
            routes: RwLock::new(Routes::new(names)),
            retained: RwLock::new(retained),
            shedding: Mutex::default(),
            mesh: Default::default(),
            connections: Total::default(),
        }));
        broker.restore(contents.owners);
        broker.set_endpoints(endpoints);
        broker
    }

    /// Starts what it does by the clock. Wills may be due at once, so it has joined its mesh by now.
    pub fn wind_up(&'static self) {
        self.attend_to_deadlines();
        self.publish_system_topics(Duration::ZERO);
        tokio::spawn(self.keep_up());
    }

    pub fn limits(&self) -> &'static Limits {
        &self.services.limits
    }

    pub fn counters(&self) -> &'static Counters {
        &self.services.counters
    }

    pub fn is_healthy(&self) -> bool {
        !self.services.store.is_failing()
    }

    pub fn access(&self) -> Arc<Access> {
        self.services.access.load_full()
    }

    /// Puts new users and rules in force, for existing subscriptions too, and evicts removed users.
    pub fn set_access(&self, access: Access) {
        let access = Arc::new(access);
        self.services.access.store(access.clone());
        self.evict(Eviction::UserRemoved, |session, link| {
            let is_listed = |user: &str| access.users().is_some_and(|users| users.contains(user));
            link.has_password && !session.identity.user.as_deref().is_some_and(is_listed)
        });
        self.review_bindings();
    }

    /// `None` at limits.max_connections.
    pub fn seat(&'static self) -> Option<Seat> {
        (self.connections() < self.limits().max_connections).then(|| {
            self.connections.add(1);
            self.counters().connections.add(1);
            Seat(self)
        })
    }

    pub fn connections(&self) -> usize {
        self.connections.get()
    }

    /// Admits nobody any more, and has all connections close but those of stages, which wills have to pass.
    pub fn close(&self) {
        self.registry.lock().is_closed = true;
        self.evict(Eviction::Shutdown, |session, _| !session.role.holds_stage());
    }

    pub fn serves_only_stages(&self) -> bool {
        self.registry.lock().iter().all(|session| session.role.holds_stage() || session.lock().link.is_none())
    }

    /// Follows [`Self::close`], and has the remaining connections close.
    pub fn shut_down(&self) {
        self.evict(Eviction::Shutdown, |_, _| true);
    }
}

impl Seat {
    pub fn count_delivered(&self, messages: usize) {
        self.0.counters().delivered.add(messages);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.connections.sub(1);
    }
}
