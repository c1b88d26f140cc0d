//! What this node holds, and telling the others when that changes.

use std::{borrow::Cow, collections::HashMap};

use compact_str::CompactString;

use super::{
    holdings::{Holding, Holdings, group_of},
    node::Node,
    peer::Peer,
    record::Record,
};
use crate::{
    access::Identity,
    broker::{Places, Tenure},
};

#[derive(Default)]
pub struct Own {
    pub holdings: Holdings,
    /// The session behind each claim, but for one that is still being fetched.
    pub tenures: HashMap<Identity, Tenure>,
    /// How many subscriptions listen to each group.
    listeners: HashMap<CompactString, usize>,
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
        peer.send(&Record::Holdings(Cow::Borrowed(&self.own.lock().holdings)));
    }

    pub fn count_subscription(&self, filter: &str, is_held: bool) {
        if ["$share/", "$stage/", "$endpoint/"].iter().any(|prefix| filter.starts_with(prefix)) {
            return self.places_changed.notify_one();
        }
        let group = group_of(filter);
        let own = &mut *self.own.lock();
        let before = own.listeners.remove(group).unwrap_or(0);
        let after = if is_held { before + 1 } else { before.saturating_sub(1) };
        own.listeners.extend((after > 0).then(|| (group.into(), after)));
        if (before == 0) != (after == 0) {
            self.announce(own, Holding::Group(group.into(), is_held));
        }
    }

    pub fn update_places(&'static self) {
        if self.broker.with_places(|places| self.announce_places(places)) {
            self.settle_bindings();
        }
    }

    /// Announces how they differ from what was last said of them. Returns whether a binding does.
    pub fn announce_places(&self, Places { shares, bindings }: Places) -> bool {
        let own = &mut *self.own.lock();
        let mut said: HashMap<_, _> = own.holdings.shares().map(|(filter, n)| (filter.clone(), *n)).collect();
        for (filter, attendance) in shares {
            if said.remove(&filter) != Some(attendance) {
                self.announce(own, Holding::Share(filter, Some(attendance)));
            }
        }
        said.into_keys().for_each(|filter| self.announce(own, Holding::Share(filter, None)));
        self.announce_bindings(own, bindings)
    }
}
