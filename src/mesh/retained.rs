//! Retained values are the same on every node: of two for one path, the later stamp prevails.

use std::{borrow::Cow, sync::atomic::Ordering::Relaxed, time::Duration};

use compact_str::CompactString;

use super::{node::Node, notes::Key, peer::Peer, record::Record};
use crate::{
    broker::{NodeId, Origin, Stamp},
    message::{Message, OwnedMessage},
};

/// How long a deletion is remembered, for nodes that still have the value.
const DELETION_MEMORY: Duration = Duration::from_secs(7 * 24 * 3600);
/// Copying waits while a peer has this much to take.
const COPY_BACKLOG: usize = 1 << 20;

impl Node {
    pub fn set_stamp(&self, path: &str, stamp: Stamp) {
        self.observe(stamp);
        if self.stamps.lock().insert(path.into(), stamp).is_none() {
            self.stamped_bytes.fetch_add(path.len(), Relaxed);
        }
        self.note(&Key::Stamp(path.into()), Some(&stamp));
    }

    /// Values from before this node was in a mesh count as older than any other.
    pub fn restore_stamps(&self) {
        let paths = self.broker.retained_paths();
        let mut stamps = self.stamps.lock();
        for path in paths {
            stamps.entry(path).or_insert(Stamp { micros: 0, node: self.id });
        }
        self.stamped_bytes.store(stamps.keys().map(CompactString::len).sum(), Relaxed);
    }

    /// Copies values and deletions to a peer, at its pace: those that were made on `only`, or else all
    /// but those of third nodes within reach, which send their own behind any older messages.
    pub async fn copy_retained(&'static self, peer: &'static Peer, only: Option<NodeId>) {
        let others: Vec<_> =
            self.reachable().iter().map(|other| other.id).filter(|id| *id != peer.id).collect();
        let is_due = |stamp: &Stamp| only.map_or(!others.contains(&stamp.node), |only| stamp.node == only);
        for path in self.stamped_paths(is_due) {
            if !peer.until_backlog_below(COPY_BACKLOG.min(self.settings.max_queue_size / 4)).await {
                return;
            }
            self.broker.with_retained(&path, |kept| {
                let Some(stamp) = self.stamps.lock().get(&path).copied() else { return };
                let deletion = Message { retain: true, ..Message::new(&path, &[]) };
                let origin = Origin { node: self.id, stamp: Some(stamp), is_copy: true, ..Origin::default() };
                let message = [kept.map_or(deletion, OwnedMessage::view)];
                peer.send(&Record::Run(Cow::Owned(origin), Cow::Borrowed(&message)));
            });
        }
    }

    pub fn purge_deletions(&self) {
        self.forget_deletions_before(self.stamp().micros.saturating_sub(DELETION_MEMORY.as_micros() as u64));
    }

    /// Deletions may take as much room again as retained messages may. Beyond that, the older half goes.
    pub fn bound_deletions(&self) {
        let (limits, (messages, bytes)) = (self.broker.limits(), self.broker.retained_totals());
        if self.stamps.lock().len().saturating_sub(messages) <= limits.max_retained_messages
            && self.stamped_bytes.load(Relaxed).saturating_sub(bytes) <= limits.max_retained_size
        {
            return;
        }
        let deleted_at = |path: &CompactString| {
            let stamp = || self.stamps.lock().get(path).map(|stamp| stamp.micros);
            self.broker.with_retained(path, |kept| stamp().filter(|_| kept.is_none()))
        };
        let mut times: Vec<_> = self.stamped_paths(|_| true).iter().filter_map(deleted_at).collect();
        times.sort_unstable();
        if let Some(median) = times.get(times.len() / 2) {
            tracing::warn!("forgetting the oldest deletions of retained messages, as they exceed [limits]");
            self.forget_deletions_before(median + 1);
        }
    }

    fn forget_deletions_before(&self, limit: u64) {
        for path in self.stamped_paths(|stamp| stamp.micros < limit) {
            self.broker.with_retained(&path, |kept| {
                let mut stamps = self.stamps.lock();
                if kept.is_none() && stamps.get(&path).is_some_and(|stamp| stamp.micros < limit) {
                    stamps.remove(&path);
                    self.stamped_bytes.fetch_sub(path.len(), Relaxed);
                    self.note(&Key::Stamp(path.clone()), None::<&Stamp>);
                }
            });
        }
    }

    fn stamped_paths(&self, applies: impl Fn(&Stamp) -> bool) -> Vec<CompactString> {
        self.stamps.lock().iter().filter(|(_, stamp)| applies(stamp)).map(|(path, _)| path.clone()).collect()
    }
}
