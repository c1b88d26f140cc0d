//! What the broker asks of a mesh of nodes, and offers to it. A lone broker has none.

use std::{fmt, pin::Pin};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    Broker,
    session::{Session, State},
    stages::Reply,
};
use crate::{access::Identity, config::Endpoints, message::Message, metrics::Loss, store::OwnerId};

/// The other nodes. The broker calls it with its own locks held, so it must not call back.
pub trait Mesh: Sync {
    /// Sends messages that were published here to the nodes that want them.
    fn forward(&self, outgoing: &Outgoing<'_>) -> Forwarded;

    /// Whether a shared group on another node matches the path.
    fn is_shared(&self, path: &str) -> bool;

    /// The groups of other nodes' subscribers in which a broadcast could arrive.
    fn broadcast_groups(&self) -> Vec<CompactString>;

    /// Messages from another node were lost here.
    fn note_loss(&self, from: NodeId, loss: Loss, messages: usize);

    /// Sends a question to the holder of a stage.
    fn ask(&self, node: NodeId, stage: &str, number: u64, question: Message<'_>) -> Result<(), Loss>;

    fn reply(&self, node: NodeId, reply: Reply<'_>);

    fn id(&self) -> NodeId;

    /// Takes this node's `[endpoints]`, and sets the chains of all nodes. No lock is held.
    fn declare(&self, endpoints: &Endpoints);

    /// Whether a retained value from another node is newer than the one that is here.
    fn is_newer(&self, path: &str, stamp: Stamp) -> bool;

    /// A retained value was set or deleted. It has a stamp already if it is from another node.
    fn note_retained(&self, path: &str, stamp: Option<Stamp>);

    /// A subscription to `filter` began or ended. A shared group counts by its members.
    fn note_subscription(&self, filter: &str, is_held: bool);

    /// A member of the shared group `filter` has connected or left, and keeps its subscription.
    fn note_attendance(&self, filter: &str);

    /// Brings a client's session here, if another node has it, and waits for any will that it left there.
    /// Returns when it was asked, or nothing if the client has connected again meanwhile.
    fn fetch(
        &'static self,
        identity: Identity,
        is_clean_start: bool,
    ) -> Pin<Box<dyn Future<Output = Option<Stamp>> + Send>>;

    fn note_connection(&self, identity: &Identity, tenure: Tenure, connecting: Connecting);

    fn note_session_end(&self, identity: &Identity);

    /// The body of `/nodes`.
    fn report(&self) -> serde_json::Value;
}

/// A node keeps its id for as long as it keeps its store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u64);

/// When and where something happened. Every node puts two stamps in the same order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub micros: u64,
    pub node: NodeId,
}

/// A run on its way out.
pub struct Outgoing<'a> {
    pub messages: &'a [Message<'a>],
    /// Whether it may arrive in a group, as a broadcast may not in all.
    pub is_open: &'a dyn Fn(&str) -> bool,
    /// How many members a shared group has connected here, if it has any members here.
    pub attendance: &'a dyn Fn(&str) -> Option<usize>,
}

#[derive(Default)]
pub struct Forwarded {
    pub is_taken: bool,
    pub refusal: Option<Loss>,
    /// The shared groups for which another node takes it.
    pub shares: Vec<CompactString>,
}

/// What the node on which a run was published has decided for this one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub node: NodeId,
    /// The groups in which a broadcast arrives, in order.
    pub groups: Option<Vec<CompactString>>,
    /// The shared groups for which this node takes it.
    pub shares: Vec<CompactString>,
    /// Set if it was retained there.
    pub stamp: Option<Stamp>,
    /// Whether it is only a copy of a retained value, which is no news unless it is newer.
    pub is_copy: bool,
}

/// What other nodes need to know of a CONNECT.
pub struct Connecting {
    pub asked: Stamp,
    pub is_clean_start: bool,
    pub has_will: bool,
}

/// A session, as of one of its connections.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tenure {
    owner: OwnerId,
    epoch: u32,
    pub is_durable: bool,
}

impl Tenure {
    pub(super) fn of(session: &Session, state: &State) -> Self {
        Self { owner: session.id, epoch: state.epoch, is_durable: session.durable }
    }
}

impl Broker {
    #[inline]
    pub fn mesh(&self) -> Option<&'static dyn Mesh> {
        if cfg!(feature = "mesh") { self.mesh.get().copied() } else { None }
    }

    /// Tells the mesh of the shared groups of a session that has just connected or left.
    pub(super) fn report_attendance(&self, session: &Session) {
        // Any other session is a member only while it is connected.
        let Some(mesh) = self.mesh().filter(|_| session.durable) else { return };
        let routes = self.routes.read();
        let subscriber = session.lock().subscriber;
        for (filter, ..) in subscriber.into_iter().flat_map(|id| routes.subscriptions(id)) {
            if let Some(share) = routes.share(&filter) {
                share.recount();
                mesh.note_attendance(&filter);
            }
        }
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
