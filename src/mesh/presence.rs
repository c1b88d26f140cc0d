//! Nodes that come and go, and what this one does by the clock.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{
    links::Sighting,
    node::Node,
    notes::Key,
    peer::{Channel, Peer},
    record::{Life, Record},
    stream::Receiver,
};
use crate::{broker::NodeId, metrics::Loss};

const TICK: Duration = Duration::from_millis(100);
/// How long after its start a node says that its links lead nowhere.
const LONELY_AFTER: Duration = Duration::from_secs(5);
/// How long a node that starts waits to hear from the others. They dial it at least once a second.
const GREETING_PATIENCE: Duration = Duration::from_secs(2);
const PURGE_INTERVAL: Duration = Duration::from_secs(3600);

impl Node {
    pub async fn keep_watch(&'static self, mut sightings: UnboundedReceiver<Sighting>) {
        let mut ticks = tokio::time::interval(TICK);
        let mut purges = tokio::time::interval(PURGE_INTERVAL);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        tokio::spawn(self.warn_if_lonely());
        loop {
            tokio::select! {
                Some(sighting) = sightings.recv() => self.handle_sighting(sighting),
                () = self.places_changed.notified() => self.update_places(),
                _ = ticks.tick() => self.tick(),
                _ = purges.tick() => self.purge_deletions(),
            }
        }
    }

    /// Waits to learn what the others hold. Until then a publish would miss their subscribers and
    /// their chains, and a client its session.
    pub async fn await_greetings(&self, acquaintances: &[NodeId]) {
        let has_greeted = |id: &NodeId| self.peer(*id).is_some_and(|peer| peer.has_greeted.load(Relaxed));
        let knows_all = || {
            let sighted = self.reachable();
            (self.settings.connect.is_empty() || !sighted.is_empty())
                && sighted.iter().map(|peer| &peer.id).chain(acquaintances).all(has_greeted)
        };
        let deadline = Instant::now() + GREETING_PATIENCE;
        while !knows_all() && Instant::now() < deadline {
            tokio::time::sleep(TICK / 10).await;
        }
        for &id in acquaintances.iter().filter(|id| !has_greeted(id)) {
            tracing::warn!("node {id} is out of reach; nothing is kept for it until it is back");
            self.note(&Key::Acquaintance(id), None::<&bool>);
        }
    }

    fn handle_sighting(&'static self, Sighting { id, life, is_reachable }: Sighting) {
        if id == self.id {
            if is_reachable && life != self.life && !self.has_seen_twin.swap(true, Relaxed) {
                tracing::warn!(
                    "another node may have the id {id}; no two may start from copies of one data_dir"
                );
            }
            return;
        }
        let peer = self.peer(id).unwrap_or_else(|| self.add_peer(id));
        let is_known = peer.is_reachable() && peer.channel.lock().life == life;
        match (is_reachable, is_known) {
            (true, false) => self.welcome(peer, life),
            (false, true) => self.miss(peer),
            _ => {}
        }
    }

    fn add_peer(&'static self, id: NodeId) -> &'static Peer {
        let (life, taken) = self.streams.get(&id).copied().unwrap_or_default();
        let channel = Channel { life, receiver: Receiver::at(taken), ..Channel::default() };
        let (inbox, frames) = unbounded_channel();
        let peer: &Peer = Box::leak(Box::new(Peer::new(id, channel, inbox, self.sending_thread.clone())));
        self.peers.rcu(|peers| [&peers[..], &[peer]].concat());
        tokio::spawn(self.take_from(peer, frames));
        peer
    }

    fn welcome(&'static self, peer: &'static Peer, life: Life) {
        if peer.is_reachable() {
            // It has restarted before its end was noticed.
            self.miss(peer);
        }
        peer.mark_found(life);
        self.greet(peer);
        peer.send(&Record::Hello);
        peer.misses_retained.store(false, Relaxed);
        tokio::spawn(self.copy_retained(peer, None));
    }

    fn miss(&'static self, peer: &'static Peer) {
        peer.mark_lost();
        tracing::warn!("node {} is out of reach", peer.id);
        self.moves.give_up_on(peer.id);
        peer.holdings.write().bindings.clear();
        self.settle_bindings();
        // Its last values may have reached only some of the nodes.
        for other in self.reachable() {
            tokio::spawn(self.copy_retained(other, Some(peer.id)));
        }
    }

    fn tick(&'static self) {
        self.update_places();
        self.bound_deletions();
        for &peer in self.peers().iter().filter(|peer| !peer.is_forgotten()) {
            let lost_at = peer.channel.lock().lost_at;
            if lost_at.is_some_and(|lost_at| Instant::now() - lost_at >= self.settings.forget_after) {
                tracing::warn!("node {} is forgotten after mesh.forget_after", peer.id);
                self.lose(peer, Loss::NodeUnreachable, peer.forget());
            } else if peer.is_reachable() && peer.backlog() == 0 && peer.misses_retained.swap(false, Relaxed)
            {
                tokio::spawn(self.copy_retained(peer, Some(self.id)));
            }
        }
    }

    async fn warn_if_lonely(&self) {
        tokio::time::sleep(LONELY_AFTER).await;
        if self.peers().is_empty() && !self.settings.connect.is_empty() {
            tracing::warn!(
                "no node answers at mesh.connect yet; check the addresses, and mesh.tls on both sides"
            );
        }
    }
}
