//! Which nodes get a run that was published here.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use compact_str::CompactString;

use super::{node::Node, peer::Peer, record::Record};
use crate::{
    broker::{Forwarded, NodeId, Origin, Outgoing},
    message::QoS,
    metrics::Loss,
    path,
};

/// Whose turn it is in each shared group. Groups whose names hash alike take turns together.
#[derive(Default)]
pub struct Turns {
    counts: [[AtomicUsize; 32]; 32],
    hasher: RandomState,
}

/// A node that has members of a shared group. `None` is this one.
struct Candidate {
    node: Option<NodeId>,
    is_reachable: bool,
    attendance: usize,
}

impl Node {
    pub fn send_run(&self, outgoing: &Outgoing<'_>) -> Forwarded {
        let first = &outgoing.messages[0];
        let stamp = first.retain.then(|| self.stamps.lock().get(first.path).copied()).flatten();
        let peers = self.peers();
        let chosen = self.choose_for_shares(&peers, outgoing);
        let mut forwarded = Forwarded::default();
        for peer in peers.iter().filter(|peer| !peer.is_forgotten()) {
            let shares = chosen.iter().filter(|(_, node)| *node == peer.id).map(|(filter, _)| filter.clone());
            let mut origin = Origin { node: self.id, shares: shares.collect(), stamp, ..Origin::default() };
            let is_wanted = listens(peer, outgoing, &mut origin) || !origin.shares.is_empty();
            if !is_wanted && (stamp.is_none() || !peer.is_reachable()) {
                continue;
            }
            match self.queue(peer, &origin, outgoing) {
                Ok(()) => {
                    forwarded.is_taken |= is_wanted;
                    forwarded.shares.append(&mut origin.shares);
                }
                Err(loss) => {
                    forwarded.refusal = forwarded.refusal.or(is_wanted.then_some(loss));
                    peer.misses_retained.fetch_or(stamp.is_some(), Relaxed);
                    self.lose(peer, loss, if is_wanted { outgoing.messages.len() } else { 0 });
                }
            }
        }
        forwarded
    }

    /// QoS 0 may fill half of a queue, so that a flood of it leaves room for the rest.
    fn queue(&self, peer: &Peer, origin: &Origin, outgoing: &Outgoing<'_>) -> Result<(), Loss> {
        let limit = match outgoing.messages[0].qos {
            QoS::AtMostOnce if !peer.is_reachable() => return Err(Loss::NodeUnreachable),
            QoS::AtMostOnce => self.settings.max_queue_size / 2,
            _ => self.settings.max_queue_size,
        };
        let record = Record::Run(Cow::Borrowed(origin), Cow::Borrowed(outgoing.messages));
        if peer.send_within(limit, &record, outgoing.messages.len()) {
            Ok(())
        } else {
            Err(Loss::NodeQueueFull)
        }
    }

    /// The shared groups for which another node takes the run, each with that node.
    fn choose_for_shares(&self, peers: &[&Peer], outgoing: &Outgoing<'_>) -> Vec<(CompactString, NodeId)> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for peer in peers {
            peer.holdings.read().shares.visit(outgoing.messages[0].path, |filter, attendance, group| {
                if (outgoing.is_open)(group) {
                    let candidate =
                        Candidate { node: Some(peer.id), is_reachable: peer.is_reachable(), attendance };
                    shares.entry(filter.clone()).or_default().push(candidate);
                }
            });
        }
        let choose = |(filter, mut candidates): (CompactString, Vec<_>)| {
            let here = (outgoing.attendance)(&filter);
            candidates.extend(here.map(|attendance| Candidate {
                node: None,
                is_reachable: true,
                attendance,
            }));
            self.turns.choose(&filter, &candidates).map(|node| (filter, node))
        };
        shares.into_iter().filter_map(choose).collect()
    }
}

impl Turns {
    /// Each connected member has a turn. With none, a message waits on a node that is within reach.
    fn choose(&self, filter: &str, candidates: &[Candidate]) -> Option<NodeId> {
        let within_reach = || candidates.iter().filter(|candidate| candidate.is_reachable);
        let members: usize = within_reach().map(|candidate| candidate.attendance).sum();
        if members == 0 {
            return within_reach().next_back().or(candidates.first())?.node;
        }
        let counts = self.counts.as_flattened();
        let turn =
            counts[self.hasher.hash_one(filter) as usize % counts.len()].fetch_add(1, Relaxed) % members;
        let mut passed = 0;
        let mut candidates = within_reach();
        candidates
            .find(|candidate| {
                passed += candidate.attendance;
                turn < passed
            })?
            .node
    }
}

/// Whether a peer's subscribers may want the run. Notes the groups that a broadcast may reach there.
fn listens(peer: &Peer, outgoing: &Outgoing<'_>, origin: &mut Origin) -> bool {
    let (path, holdings) = (outgoing.messages[0].path, peer.holdings.read());
    if path::broadcast_topic(path).is_none() {
        return holdings.listens_to(path::split(path).0);
    }
    let open: BTreeSet<_> = holdings.broadcast_groups().filter(|group| (outgoing.is_open)(group)).collect();
    !origin.groups.insert(open.into_iter().map(Into::into).collect()).is_empty()
}
