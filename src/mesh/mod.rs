//! A mesh of nodes. Zenoh links them and finds the way; each node tells every other what it holds,
//! and sends each the messages that it wants, over a stream of its own.
//!
//! Its locks come after the broker's, in this order: own, stamps, a peer's holdings, its channel.
//! Those of the moves and the declarations come before the broker's.

mod copied;
mod endpoints;
mod forward;
mod holdings;
mod inbound;
mod links;
mod listeners;
mod moves;
mod node;
mod notes;
mod own;
mod peer;
mod presence;
mod record;
mod report;
mod retained;
mod sessions;
mod shares;
mod stream;

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::sync::mpsc::unbounded_channel;

use self::{links::Links, node::Node, notes::Notes};
use crate::{broker::Broker, config, metrics::Loss, store::Note};

/// How often the sending thread looks for segments to send again.
const RESEND_TICK: Duration = Duration::from_millis(50);

/// Links that are open, with no node on them yet.
pub struct Opened {
    /// Where other nodes can connect.
    address: Option<SocketAddr>,
    settings: config::Mesh,
    notes: Notes,
    thread: JoinHandle<()>,
    node: mpsc::Sender<&'static Node>,
    is_stopping: Arc<AtomicBool>,
}

/// This node's part in the mesh.
pub struct Member {
    node: &'static Node,
    opened: Opened,
}

/// Starts to listen and to connect.
pub fn open(settings: &config::Mesh) -> anyhow::Result<Opened> {
    let (opening, opened) = mpsc::channel();
    let (node, started) = mpsc::channel();
    let is_stopping = Arc::new(AtomicBool::new(false));
    let (own_settings, must_stop) = (settings.clone(), is_stopping.clone());
    let thread =
        thread::Builder::new().name("mesh".into()).spawn(move || match Links::open(&own_settings) {
            Err(error) => drop(opening.send(Err(error))),
            Ok(mut links) => {
                if opening.send(Ok(links.port())).is_ok()
                    && let Ok(node) = started.recv()
                    && let Err(error) = serve(node, &mut links, &must_stop)
                {
                    tracing::error!("this node is off the mesh: {error}");
                }
                links.close();
            }
        })?;
    // For a wildcard address Zenoh lists the machine's interfaces, which a sandbox may hide.
    let port = opened.recv()??;
    let address = settings.listen.map(|bind| (bind.ip(), port.unwrap_or(bind.port())).into());
    Ok(Opened { address, settings: settings.clone(), notes: Notes::default(), thread, node, is_stopping })
}

impl Opened {
    /// Takes what the store held, and adds the chains of other nodes to those of this one.
    pub fn restore(&mut self, notes: Vec<Note>, endpoints: &mut config::Endpoints) {
        self.notes = Notes::read(notes);
        for (endpoint, stages) in endpoints::in_force(&self.notes.declarations) {
            endpoints.entry(endpoint).or_insert(stages);
        }
    }

    /// Puts a broker that serves no client yet on the mesh.
    pub async fn join(mut self, broker: &'static Broker, endpoints: &config::Endpoints) -> Member {
        let mut notes = std::mem::take(&mut self.notes);
        let acquaintances = std::mem::take(&mut notes.acquaintances);
        let node = Node::start(broker, &self.settings, notes, self.thread.thread().clone()).await;
        node.declare_own(endpoints);
        broker.set_endpoints(&endpoints::in_force(&node.declarations.lock()));
        tracing::info!("this is node {}", node.id);
        self.address.inspect(|address| tracing::info!("listening for mesh on {address}"));
        // The thread waits for it.
        let _ = self.node.send(node);
        node.await_greetings(&acquaintances).await;
        Member { node, opened: self }
    }
}

impl Member {
    /// Whether every node within reach has taken all that was for it.
    pub fn is_drained(&self) -> bool {
        self.node.reachable().iter().all(|peer| peer.backlog() == 0)
    }

    pub async fn leave(self) {
        for peer in self.node.peers().iter() {
            self.node.lose(peer, Loss::NodeUnreachable, peer.channel.lock().sender.messages());
        }
        self.opened.is_stopping.store(true, Relaxed);
        let _ = tokio::task::spawn_blocking(|| self.opened.thread.join()).await;
    }
}

/// The sending thread. Whatever gathers while it sends goes in the next frame, so batches grow with load.
fn serve(node: &'static Node, links: &mut Links, must_stop: &AtomicBool) -> anyhow::Result<()> {
    let (sightings, sighted) = unbounded_channel();
    node.runtime.spawn(node.keep_watch(sighted));
    let own = (node.id, node.life);
    let mut beacon =
        links.announce(own, |bytes| node.receive(bytes), move |seen| drop(sightings.send(seen)))?;
    while !must_stop.load(Relaxed) {
        beacon.renew_if_due()?;
        let mut is_idle = true;
        for peer in node.peers().iter().filter(|peer| peer.is_reachable()) {
            if let Some(bytes) = peer.poll_envelope(own) {
                links.send(peer.id, bytes);
                is_idle = false;
            }
        }
        if is_idle {
            thread::park_timeout(RESEND_TICK);
        }
    }
    Ok(())
}
