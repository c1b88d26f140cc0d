//! A batch on a node of a mesh: what it sends to other nodes, and how it treats what they send.

use compact_str::CompactString;

use super::Batch;
use crate::{
    broker::{
        Mesh, NodeId, Origin, Outgoing,
        delivery::{Outcome, Parcel},
        retained::{self, Retained},
        routes::{Receiver, Routes},
        share::Share,
        stages::Reach,
    },
    message::Message,
    metrics::Loss,
};

/// Which of the receivers that match a run get it on this node. The default is all of them.
#[derive(Default, Clone, Copy)]
pub(super) struct Sieve<'a> {
    /// Where it was published, if not here.
    node: Option<NodeId>,
    /// The shared groups that get it on another node than that on which it was published.
    shares: &'a [CompactString],
    /// The groups in which a broadcast from another node arrives, in order.
    pub groups: Option<&'a [CompactString]>,
}

impl<'a> Batch<'a> {
    #[cfg(feature = "mesh")]
    pub(in crate::broker) fn from_node(broker: &'static crate::broker::Broker, origin: &'a Origin) -> Self {
        let mut batch = Self::new(broker, None);
        batch.origin = Some(origin);
        batch
    }

    /// Whether the broker itself publishes.
    pub(super) fn is_own(&self) -> bool {
        self.publisher.is_none() && self.origin.is_none()
    }

    /// Stops a message from another node from replacing a newer retained value. Returns whether it is
    /// still worth delivering.
    pub(super) fn weigh_retained(&self, retained: &Retained, message: &mut Message<'_>) -> bool {
        let (Some(origin), Some(mesh)) = (self.origin, self.broker.mesh()) else { return true };
        message.retain = origin.stamp.is_some_and(|stamp| mesh.is_newer(message.path, stamp));
        let deletes_nothing = message.payload.is_empty() && retained.find(message.path).is_none();
        if message.retain && origin.is_copy && deletes_nothing {
            mesh.note_retained(message.path, origin.stamp);
            return false;
        }
        message.retain || !origin.is_copy
    }

    /// `retained` is given if the caller has it locked.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        messages: &[Message<'_>],
        parcel: &mut Parcel,
        retained: Option<&Retained>,
    ) -> Outcome {
        match self.broker.mesh() {
            Some(mesh) => self.deliver_across(mesh, messages, parcel, retained),
            None => self.deliver_here(messages, parcel, retained, Sieve::default()),
        }
    }

    #[inline(never)]
    fn deliver_across(
        &mut self,
        mesh: &dyn Mesh,
        messages: &[Message<'_>],
        parcel: &mut Parcel,
        retained: Option<&Retained>,
    ) -> Outcome {
        if let Some(Origin { node, groups, shares, .. }) = self.origin {
            for loss in shares.iter().filter_map(|filter| self.reading_share(filter).err()) {
                mesh.note_loss(*node, loss, messages.len());
            }
            let sieve = Sieve { node: Some(*node), shares, groups: groups.as_deref() };
            return self.deliver_here(messages, parcel, retained, sieve);
        }
        if retained::is_system(self.path) {
            return self.deliver_here(messages, parcel, retained, Sieve::default());
        }
        // Nodes take turns in a shared group, message by message.
        let length = if messages.len() > 1 && mesh.is_shared(self.path) { 1 } else { messages.len() };
        let mut outcome = Outcome::default();
        for messages in messages.chunks(length) {
            let Some(view) = &self.view else { break };
            let forwarded = mesh.forward(&Outgoing {
                messages,
                is_open: &|group| {
                    !self.route.is_broadcast
                        || (self.route.goes_abroad(group) && is_reached(self.arriving, &view.routes, group))
                },
                attendance: &|filter| self.reading_share(filter).ok().map(Share::attendance),
            });
            // A refusal would make the publisher send again what other receivers have, so `taken` prevails.
            outcome.merge(Outcome {
                taken: if forwarded.is_taken { u64::MAX } else { 0 },
                refused: forwarded.refusal,
                ..Outcome::default()
            });
            if length == 1 && retained.is_none() {
                parcel.kept.clear();
            }
            let sieve = Sieve { shares: &forwarded.shares, ..Sieve::default() };
            outcome.merge(self.deliver_here(messages, parcel, retained, sieve));
        }
        outcome
    }

    /// A shared group here, if it has a member that may read the batch's path.
    fn reading_share(&self, filter: &str) -> Result<&Share, Loss> {
        let routes = &self.view.as_ref().ok_or(Loss::Disconnected)?.routes;
        let share = routes.share(filter).ok_or(Loss::Disconnected)?;
        let is_hit = self.route.hits().iter().any(
            |(id, _)| matches!(routes.receiver(*id), Receiver::Share(hit) if std::ptr::eq(&**hit, share)),
        );
        is_hit.then_some(share).ok_or(Loss::Denied)
    }
}

impl Sieve<'_> {
    #[inline]
    pub fn passes(&self, routes: &Routes, receiver: &Receiver) -> bool {
        match receiver {
            _ if routes.mesh.is_none() => true,
            Receiver::Session(session) => !routes.unheard.contains(&(session.id, self.node)),
            Receiver::Tap(_) => true,
            Receiver::Share(share) => self.shares.contains(&share.backlog.filter) == self.node.is_some(),
        }
    }
}

/// Whether a broadcast that has come so far through its stages arrives in a group.
pub(super) fn is_reached(arriving: Option<(Reach, &str)>, routes: &Routes, group: &str) -> bool {
    match arriving {
        Some((Reach::Group, to)) => group == to,
        _ => routes.bindings.chain(group).is_empty(),
    }
}
