//! The nodes and what each holds, for operators.

use std::sync::atomic::Ordering::Relaxed;

use compact_str::CompactString;
use serde::Serialize;

use super::{holdings::Holdings, node::Node, peer::Peer};
use crate::{broker::NodeId, config::Endpoints};

/// One entry of `/nodes`.
#[derive(Default, Serialize)]
pub struct NodeReport {
    id: String,
    state: &'static str,
    groups: Vec<CompactString>,
    shared_groups: Vec<CompactString>,
    clients: Vec<CompactString>,
    /// The endpoints and stages that its clients hold.
    bindings: Vec<CompactString>,
    /// The chains that it declares.
    endpoints: Endpoints,
    /// From this node to that one, and back.
    sent: u64,
    received: u64,
    queued_messages: usize,
    queued_bytes: usize,
}

impl Node {
    /// This node, then the others by id, then those of which only their chains are left.
    pub fn reports(&self) -> Vec<NodeReport> {
        let own = NodeReport::new(self.id, "self", &self.own.lock().holdings);
        let mut peers = self.peers().to_vec();
        peers.retain(|peer| !peer.is_forgotten());
        peers.sort_unstable_by_key(|peer| peer.id);
        let mut reports: Vec<_> =
            [own].into_iter().chain(peers.into_iter().map(NodeReport::of_peer)).collect();
        for (id, declaration) in self.declarations.lock().iter().filter(|(_, known)| !known.chains.is_empty())
        {
            let at = reports.iter().position(|report| report.id == id.to_string()).unwrap_or_else(|| {
                reports.push(NodeReport::new(*id, "gone", &Holdings::default()));
                reports.len() - 1
            });
            let chains = declaration.chains.iter();
            reports[at].endpoints =
                chains.map(|(name, (_, stages))| (name.clone(), stages.clone())).collect();
        }
        reports
    }
}

impl NodeReport {
    fn new(id: NodeId, state: &'static str, holdings: &Holdings) -> Self {
        Self {
            id: id.to_string(),
            state,
            groups: sorted(holdings.groups.iter()),
            shared_groups: sorted(holdings.shares.iter().map(|(filter, _)| filter)),
            clients: sorted(holdings.sessions.keys().map(|identity| &identity.client_id)),
            bindings: sorted(holdings.bindings.keys()),
            ..Self::default()
        }
    }

    fn of_peer(peer: &Peer) -> Self {
        let state = match (peer.is_reachable(), peer.has_greeted.load(Relaxed)) {
            (true, true) => "up",
            (true, false) => "joining",
            (false, _) => "unreachable",
        };
        let held = Self::new(peer.id, state, &peer.holdings.read());
        let sender = &peer.channel.lock().sender;
        Self {
            sent: peer.sent.load(Relaxed),
            received: peer.received.load(Relaxed),
            queued_messages: sender.messages(),
            queued_bytes: sender.len(),
            ..held
        }
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a CompactString>) -> Vec<CompactString> {
    let mut names: Vec<_> = names.cloned().collect();
    names.sort_unstable();
    names
}
