//! Moving a session to the node on which its client has connected, by the steps of [`Step`].
//!
//! Each step is taken as its record is read, so a mark falls exactly between two of a node's messages.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    node::Node,
    peer::Peer,
    record::{Move, Record, Step},
};
use crate::{
    access::Identity,
    broker::{Belongings, NodeId, Places, Tenure, Transit},
    store::Ticket,
};

/// How long to wait for the mark of a node that the other end may be unable to reach.
const MARK_PATIENCE: Duration = Duration::from_secs(4);
/// A queue is copied only while the other node has less than this to take.
const COPY_BACKLOG: usize = 2 << 20;

/// The moves that this node is an end of. Its lock comes before the broker's.
#[derive(Default)]
pub struct Moves {
    under_way: Mutex<HashMap<Identity, Progress>>,
    pub changed: Notify,
}

struct Progress {
    of: Move,
    transit: Arc<Transit>,
    /// The nodes whose marks have not come.
    awaited: Vec<NodeId>,
    /// Whether the other end has sent its last step.
    is_complete: bool,
}

impl Moves {
    pub fn is_moving(&self, identity: &Identity) -> bool {
        self.under_way.lock().contains_key(identity)
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let changed = pin!(self.changed.notified());
            if holds() {
                return;
            }
            changed.await;
        }
    }

    /// Ends the moves to and from a node, and awaits its mark in no other.
    pub fn give_up_on(&self, node: NodeId) {
        self.under_way.lock().retain(|_, progress| {
            progress.awaited.retain(|awaited| *awaited != node);
            progress.transit.hear(node);
            progress.of.from != node && progress.of.to != node
        });
        self.changed.notify_waiters();
    }

    /// Waits until a move has got so far. Returns false if it ended first.
    async fn reaches(&self, of: &Move, is_so_far: impl Fn(&Progress) -> bool) -> bool {
        self.until(|| self.with(of, |progress| is_so_far(progress)).unwrap_or(true)).await;
        self.with(of, |_| ()).is_some()
    }

    fn with<T>(&self, of: &Move, act: impl FnOnce(&mut Progress) -> T) -> Option<T> {
        self.under_way.lock().get_mut(&of.identity).filter(|progress| progress.of == *of).map(act)
    }

    fn end(&self, of: &Move) {
        let mut under_way = self.under_way.lock();
        if under_way.get(&of.identity).is_some_and(|progress| progress.of == *of) {
            under_way.remove(&of.identity);
        }
        self.changed.notify_waiters();
    }
}

impl Node {
    /// Closes a session's connection, and starts to move what outlives that.
    pub fn send_session(&'static self, peer: &'static Peer, identity: &Identity, tenure: Tenure) {
        let mut under_way = self.moves.under_way.lock();
        if under_way.contains_key(identity) || !peer.is_reachable() {
            return;
        }
        let Some((transit, belongings)) = self.broker.depart(identity, tenure) else { return };
        let of = Move { identity: identity.clone(), from: self.id, to: peer.id, attempt: fastrand::u64(..) };
        let (transit, awaited) = (Arc::new(transit), self.reachable_ids());
        let progress = Progress { of: of.clone(), transit: transit.clone(), awaited, is_complete: false };
        under_way.insert(identity.clone(), progress);
        tell(peer, &of, Step::Offer(belongings));
        tokio::spawn(async move {
            if self.send_queue(peer, &of, &transit).await.is_some() {
                transit.finish();
                tracing::info!("the session of client {:?} moved to node {}", of.identity.client_id, of.to);
            } else {
                tell(peer, &of, Step::Abandon);
            }
            drop(transit);
            self.moves.end(&of);
            self.weigh_claims(&of.identity, Some(of.to));
        });
    }

    pub fn take_step(&'static self, peer: &'static Peer, of: Move, step: Step) -> Ticket {
        let moves = &self.moves;
        match step {
            Step::Offer(belongings) => self.receive_session(peer, &of, belongings),
            Step::Cut if of.from != self.id => self.broker.between_publishes(|| {
                [of.from, of.to]
                    .into_iter()
                    .filter_map(|end| self.peer(end))
                    .for_each(|end| tell(end, &of, Step::Mark));
            }),
            Step::Cut | Step::Mark => drop(moves.with(&of, |Progress { transit, awaited, .. }| {
                awaited.retain(|awaited| *awaited != peer.id);
                if of.to == self.id {
                    return transit.hear(peer.id);
                }
                transit.stop_hearing(Some(peer.id), || ());
                if peer.id == of.to {
                    transit.stop_hearing(None, || tell(peer, &of, Step::Mark));
                }
            })),
            Step::Queue(mut messages) => {
                let receive = |progress: &mut Progress| {
                    self.sift_copied(peer, &of.identity, &mut messages);
                    progress.transit.receive(messages)
                };
                return moves.with(&of, receive).unwrap_or_default();
            }
            Step::End | Step::Stored => drop(moves.with(&of, |progress| progress.is_complete = true)),
            Step::Abandon => moves.end(&of),
        }
        moves.changed.notify_waiters();
        Ticket::default()
    }

    /// The old node keeps everything until the new one has stored it.
    async fn send_queue(&self, peer: &Peer, of: &Move, transit: &Transit) -> Option<()> {
        self.moves.reaches(of, |progress| !progress.awaited.contains(&of.to)).await.then_some(())?;
        self.await_marks(of).await;
        transit.take_over_backlogs().await;
        let mut position = transit.positions().start;
        // A node whose mark never came may still add to it.
        while position < transit.positions().end {
            peer.until_backlog_below(COPY_BACKLOG).await.then_some(())?;
            let page = transit.read(position..transit.positions().end).await?;
            position = page.end;
            self.moves.with(of, |_| tell(peer, of, Step::Queue(page.messages)))?;
        }
        tell(peer, of, Step::End);
        self.moves.reaches(of, |progress| progress.is_complete).await.then_some(())
    }

    fn receive_session(&'static self, peer: &'static Peer, of: &Move, belongings: Belongings) {
        let mut under_way = self.moves.under_way.lock();
        let is_wanted = self.own.lock().holdings.sessions.contains_key(&of.identity);
        let awaited = self.reachable_ids();
        let cut = |places: Places<'_>| {
            self.announce_places(places);
            self.confirm_claim(&of.identity);
            self.reachable().into_iter().for_each(|other| tell(other, of, Step::Cut));
        };
        let can_begin = is_wanted && peer.is_reachable() && !under_way.contains_key(&of.identity);
        let transit = can_begin.then(|| self.broker.arrive(&of.identity, belongings, &awaited, cut));
        let Some(transit) = transit.flatten() else { return tell(peer, of, Step::Abandon) };
        if transit.is_new {
            self.own.lock().tenures.entry(of.identity.clone()).or_insert(transit.tenure);
        }
        let progress = Progress { of: of.clone(), transit: Arc::new(transit), awaited, is_complete: false };
        under_way.insert(of.identity.clone(), progress);
        let of = of.clone();
        tokio::spawn(async move {
            let is_stored = self.moves.reaches(&of, |progress| progress.is_complete).await
                && self.until_durable(self.broker.store().latest()).await;
            self.await_marks(&of).await;
            tell(peer, &of, if is_stored { Step::Stored } else { Step::Abandon });
            self.moves.end(&of);
            self.weigh_claims(&of.identity, None);
        });
    }

    async fn await_marks(&self, of: &Move) {
        let all = self.moves.reaches(of, |progress| progress.awaited.is_empty());
        let _ = tokio::time::timeout(MARK_PATIENCE, all).await;
    }

    fn reachable_ids(&self) -> Vec<NodeId> {
        self.reachable().iter().map(|peer| peer.id).collect()
    }
}

fn tell(peer: &Peer, of: &Move, step: Step) {
    peer.send(&Record::Move(of.clone(), step));
}
