//! What this node holds, and telling the others when that changes.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;

use super::{
    copied::Copied,
    holdings::{Holding, Holdings},
    listeners::Listeners,
    node::Node,
    peer::Peer,
    record::Record,
};
use crate::{
    access::Identity,
    broker::{Places, Tenure, is_binding},
    path::Filter,
};

#[derive(Default)]
pub struct Own {
    pub holdings: Holdings,
    /// The session behind each claim, but for one that is still being fetched.
    pub tenures: HashMap<Identity, Tenure>,
    pub copied: HashMap<Identity, Copied>,
    listeners: Listeners,
    /// The shared groups whose members may have changed since they were announced.
    changed_shares: HashSet<CompactString>,
}

impl Node {
    /// A node that is out of reach is told everything when it returns.
    pub fn announce(&self, own: &mut Own, holding: Holding) {
        let record = Record::Holding(holding.clone());
        self.peers().iter().filter(|peer| peer.is_reachable()).for_each(|peer| peer.send(&record));
        own.holdings.apply(holding);
    }

    pub fn greet(&self, peer: &Peer) {
        // Chains come first, so that it sends nothing here that should have passed a stage.
        self.show_declarations(peer);
        // Locked until it is queued, so that no change overtakes it.
        let own = self.own.lock();
        peer.send(&Record::Holdings(own.holdings.list()));
    }

    pub fn count_subscription(&self, filter: &str, is_held: bool) {
        let Ok(filter) = Filter::parse(filter, usize::MAX) else { return };
        if filter.share.is_some() {
            return self.review_share(filter.text);
        }
        if is_binding(filter) {
            return self.places_changed.notify_one();
        }
        let own = &mut *self.own.lock();
        if let Some(group) = own.listeners.count(filter.pattern, is_held) {
            self.announce(own, Holding::Group(group.into(), is_held));
        }
    }

    /// Has a shared group's members counted again, once the broker has unlocked them.
    pub fn review_share(&self, filter: &str) {
        self.own.lock().changed_shares.insert(filter.into());
        self.places_changed.notify_one();
    }

    pub fn update_places(&'static self) {
        if self.broker.with_places(|places| self.announce_places(places)) {
            self.settle_bindings();
        }
    }

    /// Announces how they differ from what was last said of them. Returns whether a binding does.
    pub fn announce_places(&self, places: Places<'_>) -> bool {
        // Reading them locks sessions, whose locks come before this one.
        let changed = std::mem::take(&mut self.own.lock().changed_shares);
        let shares: Vec<_> = changed.into_iter().map(|filter| (places.attendance(&filter), filter)).collect();
        let bindings = places.bindings();
        let own = &mut *self.own.lock();
        for (attendance, filter) in shares {
            if own.holdings.shares.attendance(&filter) != attendance {
                self.announce(own, Holding::Share(filter, attendance));
            }
        }
        self.announce_bindings(own, bindings)
    }
}
