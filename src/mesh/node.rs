//! This node, and the broker's calls on it.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread::Thread,
    time::{SystemTime, UNIX_EPOCH},
};

use arc_swap::{ArcSwap, Guard};
use compact_str::CompactString;
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify};

use super::{
    endpoints::Declarations,
    forward::Turns,
    moves::Moves,
    notes::{Key, Notes},
    own::Own,
    peer::Peer,
    record::{Envelope, Life, Record},
};
use crate::{
    access::Identity,
    broker::{Broker, Connecting, Forwarded, Mesh, NodeId, Outgoing, Reply, Stamp, Tenure},
    config::{self, Endpoints},
    message::Message,
    metrics::Loss,
};

/// It lasts as long as the process, as the broker and every peer do.
pub struct Node {
    pub id: NodeId,
    pub life: Life,
    pub broker: &'static Broker,
    pub settings: config::Mesh,
    pub runtime: Handle,
    pub sending_thread: Thread,
    pub own: Mutex<Own>,
    /// When each retained value was set or deleted.
    pub stamps: Mutex<HashMap<CompactString, Stamp>>,
    /// The length of all their paths.
    pub stamped_bytes: AtomicUsize,
    pub peers: ArcSwap<Vec<&'static Peer>>,
    /// How far each node's stream had been taken when this one last stopped.
    pub streams: HashMap<NodeId, (Life, u64)>,
    pub moves: Moves,
    pub declarations: Mutex<Declarations>,
    pub turns: Turns,
    pub places_changed: Notify,
    pub has_seen_twin: AtomicBool,
    clock: AtomicU64,
}

impl Node {
    pub async fn start(
        broker: &'static Broker,
        settings: &config::Mesh,
        notes: Notes,
        sending_thread: Thread,
    ) -> &'static Self {
        let latest = notes.stamps.values().chain(notes.claims.values().map(|claim| &claim.since)).max();
        let node: &Self = Box::leak(Box::new(Self {
            id: notes.id.unwrap_or_else(|| NodeId(fastrand::u64(..))),
            life: Life(fastrand::u64(1..)),
            broker,
            settings: settings.clone(),
            runtime: Handle::current(),
            sending_thread,
            own: Mutex::default(),
            clock: latest.map_or(0, |stamp| stamp.micros).into(),
            stamps: Mutex::new(notes.stamps),
            stamped_bytes: 0.into(),
            peers: ArcSwap::default(),
            streams: notes.streams,
            has_seen_twin: false.into(),
            moves: Moves::default(),
            declarations: Mutex::new(notes.declarations),
            turns: Turns::default(),
            places_changed: Notify::new(),
        }));
        node.declarations.lock().values().for_each(|declaration| node.observe(declaration.version));
        node.restore_stamps();
        node.restore_copied(notes.copied);
        node.restore_claims(broker.join(node), notes.claims);
        node.until_durable(node.note(&Key::Id, Some(&node.id))).await;
        node
    }

    pub fn peers(&self) -> Guard<Arc<Vec<&'static Peer>>> {
        self.peers.load()
    }

    pub fn peer(&self, id: NodeId) -> Option<&'static Peer> {
        self.peers().iter().copied().find(|peer| peer.id == id)
    }

    pub fn reachable(&self) -> Vec<&'static Peer> {
        self.peers().iter().copied().filter(|peer| peer.is_reachable()).collect()
    }

    /// A stamp that is later than any that this node has seen, whatever its clock says.
    pub fn stamp(&self) -> Stamp {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64);
        self.clock.fetch_max(now, Relaxed);
        Stamp { micros: self.clock.fetch_add(1, Relaxed) + 1, node: self.id }
    }

    pub fn observe(&self, stamp: Stamp) {
        self.clock.fetch_max(stamp.micros, Relaxed);
    }

    /// Counts and logs messages that were for a peer.
    pub fn lose(&self, peer: &Peer, loss: Loss, messages: usize) {
        self.broker.lose(&mut peer.losses.lock(), format_args!("node {}", peer.id), loss, messages);
    }

    /// Takes a Zenoh message. One from a node that has not been sighted yet is sent again later.
    pub fn receive(&self, bytes: &[u8]) {
        if let Ok(envelope) = postcard::from_bytes::<Envelope<'_>>(bytes)
            && envelope.to == self.life
            && let Some(peer) = self.peer(envelope.from.0)
        {
            peer.handle_envelope(envelope);
        }
    }
}

impl Mesh for Node {
    fn forward(&self, outgoing: &Outgoing<'_>) -> Forwarded {
        self.send_run(outgoing)
    }

    fn is_shared(&self, path: &str) -> bool {
        let mut is_shared = false;
        for peer in self.peers().iter() {
            peer.holdings.read().shares.visit(path, |_, _, _| is_shared = true);
        }
        is_shared
    }

    fn broadcast_groups(&self) -> Vec<CompactString> {
        let mut groups = Vec::new();
        for peer in self.peers().iter() {
            groups.extend(peer.holdings.read().broadcast_groups().map(CompactString::from));
        }
        groups
    }

    fn note_loss(&self, from: NodeId, loss: Loss, messages: usize) {
        self.peer(from).inspect(|peer| self.lose(peer, loss, messages));
    }

    fn ask(&self, node: NodeId, stage: &str, number: u64, question: Message<'_>) -> Result<(), Loss> {
        let (peer, record) =
            (self.peer(node).ok_or(Loss::StageAbsent)?, Record::Question(stage, number, question));
        peer.send_within(self.settings.max_queue_size, &record, 0).then_some(()).ok_or(Loss::StageFull)
    }

    fn reply(&self, node: NodeId, reply: Reply<'_>) {
        // If it does not go, the node that asked counts its stage as silent or absent.
        if let Some(peer) = self.peer(node).filter(|peer| peer.is_reachable()) {
            peer.send_within(self.settings.max_queue_size, &Record::Reply(reply), 0);
        }
    }

    fn id(&self) -> NodeId {
        self.id
    }

    fn declare(&self, endpoints: &Endpoints) {
        self.declare_own(endpoints);
    }

    fn is_newer(&self, path: &str, stamp: Stamp) -> bool {
        self.stamps.lock().get(path).is_none_or(|known| *known < stamp)
    }

    fn note_retained(&self, path: &str, stamp: Option<Stamp>) {
        self.set_stamp(path, stamp.unwrap_or_else(|| self.stamp()));
    }

    fn note_subscription(&self, filter: &str, is_held: bool) {
        self.count_subscription(filter, is_held);
    }

    fn note_attendance(&self, filter: &str) {
        self.review_share(filter);
    }

    fn fetch(
        &'static self,
        identity: Identity,
        is_clean_start: bool,
    ) -> Pin<Box<dyn Future<Output = Option<Stamp>> + Send>> {
        Box::pin(self.fetch_session(identity, is_clean_start))
    }

    fn note_connection(&self, identity: &Identity, tenure: Tenure, connecting: Connecting) {
        self.claim(identity, Some(tenure), connecting);
        self.places_changed.notify_one();
    }

    fn note_session_end(&self, identity: &Identity) {
        self.disclaim(&mut self.own.lock(), identity);
    }

    fn report(&self) -> serde_json::Value {
        serde_json::json!(self.reports())
    }
}
