//! How much of another node's queue an arriving session has, so that a move that is cut short and
//! begun again repeats nothing.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{node::Node, notes::Key, own::Own, peer::Peer};
use crate::{access::Identity, broker::Stamp, store::Queued};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Copied {
    /// The other node's claim. Until its client connects there again, its queue keeps its positions.
    claim: Stamp,
    until: u64,
}

impl Node {
    pub fn restore_copied(&self, stored: HashMap<Identity, Copied>) {
        self.own.lock().copied = stored;
    }

    /// Leaves out the messages that have come before, and notes the rest in the commit that stores them.
    pub fn sift_copied(&self, peer: &Peer, identity: &Identity, messages: &mut Vec<(u64, Queued)>) {
        let claim = peer.holdings.read().sessions.get(identity).map(|claim| claim.since);
        // A session from before its node joined a mesh has no date that tells it from another.
        let Some(claim) = claim.filter(|claim| claim.micros > 0) else { return };
        let mut own = self.own.lock();
        if let Some(copied) = own.copied.get(identity).filter(|copied| copied.claim == claim) {
            messages.retain(|(position, _)| *position >= copied.until);
        }
        if let Some((last, _)) = messages.last() {
            let copied = Copied { claim, until: last + 1 };
            self.note(&Key::Copied(identity.clone()), Some(&copied));
            own.copied.insert(identity.clone(), copied);
        }
    }

    /// The session that got the messages has ended here.
    pub fn forget_copied(&self, own: &mut Own, identity: &Identity) {
        if own.copied.remove(identity).is_some() {
            self.note(&Key::Copied(identity.clone()), None::<&Copied>);
        }
    }
}
