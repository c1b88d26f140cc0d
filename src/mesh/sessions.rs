//! A client id is live on one node: the one with the newest claim to it.

use std::{collections::HashMap, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{
    holdings::{Claim, Holding},
    node::Node,
    notes::Key,
    own::Own,
    peer::Peer,
};
use crate::{
    access::Identity,
    broker::{Connecting, NodeId, Stamp, Tenure},
};

/// How long a client waits for a move to begin. If one begins later, it joins the client's new session.
const OFFER_PATIENCE: Duration = Duration::from_secs(5);

impl Node {
    pub fn restore_claims(&self, sessions: Vec<(Identity, Tenure)>, mut stored: HashMap<Identity, Claim>) {
        let own = &mut *self.own.lock();
        let oldest =
            Claim { since: Stamp { micros: 0, node: self.id }, is_durable: true, ..Claim::default() };
        for (identity, tenure) in sessions {
            own.holdings.sessions.insert(identity.clone(), stored.remove(&identity).unwrap_or(oldest));
            own.tenures.insert(identity, tenure);
        }
        for identity in stored.into_keys() {
            self.forget_copied(own, &identity);
            self.note(&Key::Claim(identity), None::<&Claim>);
        }
    }

    /// Tells every node that the client is here now. There is no tenure while its session is fetched.
    pub fn claim(&self, identity: &Identity, tenure: Option<Tenure>, connecting: Connecting) {
        let Connecting { asked, is_clean_start, has_will } = connecting;
        let own = &mut *self.own.lock();
        let since = self.stamp();
        let earlier = own.holdings.sessions.get(identity).and_then(|claim| claim.clean_since);
        own.tenures.extend(tenure.map(|tenure| (identity.clone(), tenure)));
        let is_durable = own.tenures.get(identity).is_some_and(|tenure| tenure.is_durable);
        let clean_since = if is_clean_start { Some(since) } else { earlier };
        let claim = Claim { since, asked, clean_since, is_durable, has_will };
        if is_durable {
            self.note(&Key::Claim(identity.clone()), Some(&claim));
        }
        self.announce(own, Holding::Session(identity.clone(), Some(claim)));
    }

    /// Says that a session is here now. Every node hears it before the old node withdraws its own claim,
    /// so a client that moves on at once still finds the session.
    pub fn confirm_claim(&self, identity: &Identity) {
        let own = &mut *self.own.lock();
        if let Some(&claim) = own.holdings.sessions.get(identity) {
            self.announce(own, Holding::Session(identity.clone(), Some(Claim { is_durable: true, ..claim })));
        }
    }

    pub fn disclaim(&self, own: &mut Own, identity: &Identity) {
        self.forget_copied(own, identity);
        if own.tenures.remove(identity).is_some_and(|tenure| tenure.is_durable) {
            self.note(&Key::Claim(identity.clone()), None::<&Claim>);
        }
        self.announce(own, Holding::Session(identity.clone(), None));
    }

    /// Gives way to another node's claim, if that is the newer.
    pub fn weigh_claim(&'static self, peer: &'static Peer, identity: &Identity, theirs: Claim) {
        self.observe(theirs.since);
        let own = self.own.lock();
        let ours = own.holdings.sessions.get(identity).copied().filter(|ours| ours.since < theirs.since);
        let Some((ours, tenure)) = ours.zip(own.tenures.get(identity).copied()) else { return };
        drop(own);
        if theirs.clean_since.is_some_and(|clean_since| clean_since > ours.since) {
            self.broker.surrender(identity, tenure);
        } else {
            self.send_session(peer, identity, tenure);
        }
    }

    /// Weighs the newest claim again, which may have come while a move was under way. It passes over
    /// that of `refused_by`, which would only refuse the session again.
    pub fn weigh_claims(&'static self, identity: &Identity, refused_by: Option<NodeId>) {
        let newest = self.claims_within_reach(identity).into_iter().max_by_key(|(_, claim)| claim.since);
        if let Some((peer, claim)) = newest.filter(|(peer, _)| Some(peer.id) != refused_by) {
            self.weigh_claim(peer, identity, claim);
        }
    }

    /// Only a client whose session or will is on another node within reach waits.
    pub async fn fetch_session(&'static self, identity: Identity, is_clean_start: bool) -> Option<Stamp> {
        let asked = self.stamp();
        let _fetching = Fetching(self, &identity, asked);
        let own_claim = || self.own.lock().holdings.sessions.get(&identity).copied();
        let claims = || self.claims_within_reach(&identity).into_iter().map(|(_, claim)| claim);
        let matters = |claim: &Claim| claim.has_will || (claim.is_durable && !is_clean_start);
        let mut deadline = None;
        loop {
            let changed = self.moves.changed.notified();
            if !is_clean_start && self.moves.is_moving(&identity) {
                changed.await;
            } else {
                let elsewhere = claims().filter(matters).map(|claim| claim.since).max();
                if elsewhere.is_none() || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return Some(asked);
                }
                // It claims again if an earlier connection, which waited too, has been served since.
                if own_claim().is_none_or(|own| own.asked < asked || Some(own.since) < elsewhere) {
                    self.claim(&identity, None, Connecting { asked, is_clean_start, has_will: false });
                    self.moves.changed.notify_waiters();
                }
                let deadline = deadline.get_or_insert_with(|| Instant::now() + OFFER_PATIENCE);
                let _ = timeout_at(*deadline, changed).await;
            }
            if claims().chain(own_claim()).any(|claim| claim.asked > asked) {
                return None;
            }
        }
    }

    fn claims_within_reach(&self, identity: &Identity) -> Vec<(&'static Peer, Claim)> {
        let claim_of = |peer: &'static Peer| Some((peer, *peer.holdings.read().sessions.get(identity)?));
        self.reachable().into_iter().filter_map(claim_of).collect()
    }
}

/// Withdraws a claim that no session came of, even if the client leaves meanwhile.
struct Fetching<'a>(&'a Node, &'a Identity, Stamp);

impl Drop for Fetching<'_> {
    fn drop(&mut self) {
        let Self(node, identity, asked) = self;
        let own = &mut *node.own.lock();
        let is_ours = own.holdings.sessions.get(identity).is_some_and(|claim| claim.asked == *asked);
        if is_ours && !own.tenures.contains_key(identity) {
            node.disclaim(own, identity);
        }
    }
}
