//! Who gets what one publisher sends to one path.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::{CompactString, format_compact};
use smallvec::SmallVec;
use topic16_core::BROADCAST_GROUP;

use super::{
    retained,
    routes::{Hit, Receiver, Routes},
    session::Session,
};
use crate::{access::Access, path};

/// It holds only while the routes stay locked.
#[derive(Default)]
pub struct Route {
    /// Sorted by subscriber within each arrival, wherever one could stand twice.
    hits: SmallVec<[Hit; 8]>,
    /// For a broadcast: each path on which it arrives, and where that path's hits end.
    arrivals: Vec<(CompactString, usize)>,
    /// For a broadcast: the groups of other nodes in which it arrives, in order.
    abroad: Vec<CompactString>,
    pub is_broadcast: bool,
    /// Whether the publisher may send it anywhere.
    pub is_allowed: bool,
    /// Whether the publisher's rights keep it from somebody.
    pub is_withheld: bool,
    /// Whether some receiver treats each path apart, and so needs a run for each.
    splits_by_path: bool,
}

impl Route {
    /// `publisher` is `None` for the broker itself.
    #[inline]
    pub fn resolve(&mut self, routes: &Routes, access: &Access, publisher: Option<&Session>, path: &str) {
        self.hits.clear();
        self.arrivals.clear();
        let topic = path::broadcast_topic(path);
        self.is_broadcast = topic.is_some();
        self.splits_by_path = self.is_broadcast || routes.mesh.is_some();
        if let Some(topic) = topic {
            return self.resolve_broadcast(routes, access, publisher, topic);
        }
        self.is_allowed = may_write(access, publisher, path);
        self.is_withheld = !self.is_allowed;
        if self.is_allowed {
            let mut sets = 0;
            routes.visit(path, |hits| {
                sets += 1;
                self.add(hits, routes, access, publisher, path);
            });
            if sets > 1 {
                self.hits.sort_unstable_by_key(|(id, _)| *id);
            }
        }
    }

    pub fn hits(&self) -> &[Hit] {
        &self.hits
    }

    /// Whether messages on this route can join a run on another.
    #[inline]
    pub fn continues(&self, other: &Self) -> bool {
        !self.splits_by_path && !other.splits_by_path && self.hits == other.hits
    }

    /// Whether its receivers are sessions alone, and take messages as they come.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.splits_by_path && !self.is_withheld
    }

    /// A broadcast's paths, each with its hits.
    pub fn arrivals(&self) -> impl Iterator<Item = (&str, &[Hit])> {
        let mut start = 0;
        self.arrivals
            .iter()
            .map(move |(path, end)| (path.as_str(), &self.hits[std::mem::replace(&mut start, *end)..*end]))
    }

    /// Whether a broadcast arrives in a group on another node.
    pub fn goes_abroad(&self, group: &str) -> bool {
        self.abroad.binary_search_by_key(&group, CompactString::as_str).is_ok()
    }

    fn resolve_broadcast(
        &mut self,
        routes: &Routes,
        access: &Access,
        publisher: Option<&Session>,
        topic: &str,
    ) {
        let abroad =
            routes.mesh.filter(|_| publisher.is_some()).map_or_else(Vec::new, |mesh| mesh.broadcast_groups());
        let abroad: BTreeSet<_> = abroad.iter().map(CompactString::as_str).collect();
        self.abroad.clear();
        let mut by_group = BTreeMap::from([(BROADCAST_GROUP, Vec::new())]);
        by_group.extend(abroad.iter().map(|&group| (group, Vec::new())));
        routes
            .visit_broadcast(topic, |group, hits| by_group.entry(group).or_default().extend_from_slice(hits));
        (self.is_allowed, self.is_withheld) = (false, false);
        for (group, mut hits) in by_group {
            let path = format_compact!("{group}/{topic}");
            // This copy stands for every group, so a single closed one closes it.
            let is_closed = group == BROADCAST_GROUP
                && publisher.is_some_and(|publisher| access.denies_in_some_group(&publisher.identity, topic));
            if is_closed || !may_write(access, publisher, &path) {
                self.is_withheld |= !hits.is_empty();
                continue;
            }
            self.is_allowed = true;
            self.abroad.extend(abroad.contains(group).then(|| group.into()));
            hits.sort_unstable_by_key(|(id, _)| *id);
            self.add(&hits, routes, access, publisher, &path);
            self.arrivals.push((path, self.hits.len()));
        }
        self.is_withheld |= !self.is_allowed;
    }

    #[inline]
    fn add(
        &mut self,
        hits: &[Hit],
        routes: &Routes,
        access: &Access,
        publisher: Option<&Session>,
        path: &str,
    ) {
        for &(id, subscription) in hits {
            let receiver = routes.receiver(id);
            self.splits_by_path |= !matches!(receiver, Receiver::Session(session) if !session.is_replaying());
            let receives = match receiver {
                Receiver::Session(session) => {
                    let is_echo =
                        subscription.no_local && publisher.is_some_and(|own| std::ptr::eq(own, &**session));
                    !is_echo && access.may_read(&session.identity, path)
                }
                Receiver::Share(share) => share.has_reader(access, path, publisher.map(|own| own.id)),
                Receiver::Tap(tap) => tap.accepts(access, path, publisher.map(|own| own.id)),
            };
            if receives {
                self.hits.push((id, subscription));
            }
        }
    }
}

#[inline]
fn may_write(access: &Access, publisher: Option<&Session>, path: &str) -> bool {
    publisher
        .is_none_or(|publisher| !retained::is_system(path) && access.may_write(&publisher.identity, path))
}
