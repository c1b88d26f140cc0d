//! Every subscription: in the core's table if its filter has an address, in the trie if not.

use std::sync::Arc;

use compact_str::CompactString;
use hashbrown::{HashMap, HashSet};
use slab::Slab;
use topic16_core::{ANY_GROUP, BROADCAST_GROUP, DenseMap, Names, Table, Topic16};

use super::{
    Mesh, NodeId,
    backlog::Backlog,
    session::{Session, SubscriberId},
    share::{Member, Share},
    stages::Bindings,
    tap::Tap,
    trie::Trie,
};
use crate::{
    message::Subscription,
    path::{self, Filter},
    store::OwnerId,
    wire::nats::Sid,
};

pub struct Routes {
    pub bindings: Bindings,
    /// It is told of every subscription.
    pub mesh: Option<&'static dyn Mesh>,
    /// Sessions on the move, each with a node whose messages its other end gets. `None` is this node.
    pub unheard: HashSet<(OwnerId, Option<NodeId>)>,
    names: Names,
    table: Table<SubscriberId, Subscription>,
    trie: Trie<SubscriberId, Subscription>,
    subscribers: Slab<Subscriber>,
    /// By whole filter. A shared group subscribes once, for all its members.
    shares: HashMap<CompactString, SubscriberId>,
    /// By session. They are kept here so that a session with none pays nothing.
    taps: HashMap<SubscriberId, DenseMap<Sid, SubscriberId>>,
}

pub enum Receiver {
    Session(Arc<Session>),
    Share(Box<Share>),
    Tap(Arc<Tap>),
}

/// A subscription that a path matches.
pub type Hit = (SubscriberId, Subscription);

struct Subscriber {
    receiver: Receiver,
    /// Its filters in the trie, and its shared ones. The table knows the rest.
    filters: DenseMap<CompactString, Subscription>,
    /// What its subscriptions and taps count for against limits.max_subscriptions.
    load: usize,
}

impl Routes {
    pub fn new(names: Names) -> Self {
        Self {
            bindings: Bindings::default(),
            mesh: None,
            unheard: HashSet::new(),
            names,
            table: Table::default(),
            trie: Trie::default(),
            subscribers: Slab::new(),
            shares: HashMap::new(),
            taps: HashMap::new(),
        }
    }

    #[inline]
    pub fn receiver(&self, id: SubscriberId) -> &Receiver {
        &self.subscriber(id).receiver
    }

    pub fn share(&self, filter: &str) -> Option<&Share> {
        match self.receiver(*self.shares.get(filter)?) {
            Receiver::Share(share) => Some(share),
            _ => None,
        }
    }

    /// Visits the subscriptions that a path matches. A subscriber stands once in each slice, and
    /// may stand in several.
    #[inline]
    pub fn visit(&self, path: &str, mut visit: impl FnMut(&[Hit])) {
        let (group, topic) = path::split(path);
        if !path::is_hidden(group)
            && !self.table.is_empty()
            && let Some(topic) = topic.and_then(|topic| self.names.topic_number(topic))
        {
            match self.names.group_number(group) {
                Some(group) => {
                    self.table.dispatch_sets(Topic16::new(group, topic), |_, set| visit(set.entries()))
                }
                // With no number it is heard in group 0 alone; dispatching there would be a broadcast.
                None => self
                    .table
                    .subscribers(Topic16::new(0, topic))
                    .into_iter()
                    .for_each(|set| visit(set.entries())),
            }
        }
        self.trie.visit(group, topic, |set| visit(set.entries()));
    }

    /// Visits the subscriptions that a broadcast reaches, with the group in which it arrives.
    pub fn visit_broadcast<'a>(&'a self, topic: &str, mut visit: impl FnMut(&'a str, &[Hit])) {
        if let Some(topic) = self.names.topic_number(topic) {
            // A `$` group has no number, so none is in the table.
            self.table.dispatch_sets(Topic16::new(0, topic), |address, set| {
                match self.names.group_name(address.group()) {
                    Some(ANY_GROUP) => visit(BROADCAST_GROUP, set.entries()),
                    Some(group) => visit(group, set.entries()),
                    None => {}
                }
            });
        }
        self.trie.visit_broadcast(topic, |group, set| visit(group, set.entries()));
    }

    pub fn add_subscriber(&mut self, receiver: Receiver) -> SubscriberId {
        SubscriberId(
            self.subscribers.insert(Subscriber { receiver, filters: DenseMap::default(), load: 0 }) as u32
        )
    }

    /// Removes a subscriber with all its subscriptions, taps and leases.
    pub fn remove_subscriber(&mut self, id: SubscriberId) -> Receiver {
        for &(_, tap) in self.taps.remove(&id).unwrap_or_default().entries() {
            self.remove_subscriber(tap);
        }
        self.report_all(id, false);
        self.table.unsubscribe_all(id, |address, _| self.names.release(address));
        let Subscriber { receiver, filters, .. } = self.subscribers.remove(id.0 as usize);
        if let Receiver::Session(session) = &receiver {
            self.bindings.release(session);
        }
        let may_be_shared = match &receiver {
            Receiver::Session(_) => true,
            Receiver::Share(_) => false,
            Receiver::Tap(tap) => tap.is_shared,
        };
        for (filter, _) in filters.entries() {
            self.unlist(id, filter, may_be_shared);
        }
        receiver
    }

    /// Gives the session `owner` a tap, which has no filter yet.
    pub fn add_tap(&mut self, owner: SubscriberId, tap: Tap) -> SubscriberId {
        let sid = tap.request.recipient.sid.clone();
        let id = self.add_subscriber(Receiver::Tap(Arc::new(tap)));
        self.taps.entry(owner).or_default().insert(sid, id);
        id
    }

    /// Counts a tap, once it has its filter, against its session.
    pub fn charge_tap(&mut self, owner: SubscriberId, tap: SubscriberId) {
        self.subscriber_mut(owner).load += self.load(tap);
    }

    pub fn remove_tap(&mut self, owner: SubscriberId, sid: &[u8]) {
        if let Some(id) = self.taps.get_mut(&owner).and_then(|taps| taps.remove(sid)) {
            self.subscriber_mut(owner).load -= self.load(id);
            self.remove_subscriber(id);
        }
    }

    pub fn tap(&self, owner: SubscriberId, sid: &[u8]) -> Option<&Tap> {
        match self.receiver(*self.taps.get(&owner)?.get(sid)?) {
            Receiver::Tap(tap) => Some(tap),
            _ => None,
        }
    }

    pub fn taps(&self, owner: SubscriberId) -> &[(Sid, SubscriberId)] {
        self.taps.get(&owner).map_or(&[], DenseMap::entries)
    }

    /// Starts a shared group, which has no members yet.
    pub fn add_share(&mut self, filter: Filter<'_>, share: Share) {
        let id = self.add_subscriber(Receiver::Share(Box::new(share)));
        self.shares.insert(filter.text.into(), id);
        self.list(id, filter.pattern, Subscription::default());
    }

    /// Ends a shared group if it has no members.
    pub fn prune_share(&mut self, filter: &str) {
        if let Some(backlog) =
            self.share(filter).filter(|share| share.members.is_empty()).map(|share| share.backlog.clone())
            && let Some(id) = self.shares.remove(filter)
        {
            self.remove_subscriber(id);
            Backlog::close(&backlog);
        }
    }

    /// Adds or replaces a session's subscription. The group of a shared one has been added.
    pub fn subscribe(&mut self, id: SubscriberId, filter: Filter<'_>, subscription: Subscription) {
        if let Some(mesh) = self.mesh.filter(|_| self.subscription(id, filter.text).is_none()) {
            mesh.note_subscription(filter.text, true);
        }
        if filter.share.is_none() {
            return self.list(id, filter.pattern, subscription);
        }
        let member = match self.receiver(id) {
            Receiver::Session(session) => Member { session: session.clone(), subscription, tap: None },
            Receiver::Tap(tap) => {
                Member { session: tap.session.clone(), subscription, tap: Some(tap.clone()) }
            }
            Receiver::Share(_) => return,
        };
        self.subscriber_mut(id).hold(filter.text, subscription);
        if let Some(share) = self.share_mut(filter.text) {
            share.join(id, member);
        }
    }

    /// Returns whether the session had that subscription.
    pub fn unsubscribe(&mut self, id: SubscriberId, filter: &str) -> bool {
        if let Some(mesh) = self.mesh.filter(|_| self.subscription(id, filter).is_some()) {
            mesh.note_subscription(filter, false);
        }
        if self.subscriber_mut(id).filters.remove(filter).is_some() {
            self.subscriber_mut(id).load -= weight(filter);
            self.unlist(id, filter, true);
            return true;
        }
        let Some(address) = self.names.address(filter) else { return false };
        let was_held = self.table.unsubscribe(address, id).is_some();
        if was_held {
            self.names.release(address);
            self.subscriber_mut(id).load -= 1;
        }
        was_held
    }

    pub fn subscription(&self, id: SubscriberId, filter: &str) -> Option<Subscription> {
        let addressed = || self.table.get(self.names.address(filter)?, id);
        self.subscriber(id).filters.get(filter).or_else(addressed).copied()
    }

    pub fn load(&self, id: SubscriberId) -> usize {
        self.subscriber(id).load
    }

    /// A subscriber's filters, each with its address if the table holds it.
    pub fn subscriptions(
        &self,
        id: SubscriberId,
    ) -> impl Iterator<Item = (CompactString, Option<Topic16>, Subscription)> {
        let addressed = self.table.held_by(id).filter_map(move |address| {
            Some((self.names.filter(address)?.into(), Some(address), *self.table.get(address, id)?))
        });
        let listed = self.subscriber(id).filters.entries().iter();
        addressed.chain(listed.map(|(filter, subscription)| {
            let address = self.shares.get(filter).and_then(|&share| self.table.held_by(share).next());
            (filter.clone(), address, *subscription)
        }))
    }

    pub fn sessions(&self) -> impl Iterator<Item = SubscriberId> {
        let sessions = self
            .subscribers
            .iter()
            .filter(|(_, subscriber)| matches!(subscriber.receiver, Receiver::Session(_)));
        sessions.map(|(id, _)| SubscriberId(id as u32))
    }

    /// How many subscriptions the table holds, and how many the trie.
    pub fn sizes(&self) -> (usize, usize) {
        (self.table.len(), self.trie.len())
    }

    #[cfg(feature = "mesh")]
    pub fn report_to(&mut self, mesh: &'static dyn Mesh) {
        self.mesh = Some(mesh);
        self.subscribers.iter().for_each(|(id, _)| self.report_all(SubscriberId(id as u32), true));
    }

    fn report_all(&self, id: SubscriberId, is_held: bool) {
        if let (Some(mesh), Receiver::Session(_) | Receiver::Tap(_)) = (self.mesh, self.receiver(id)) {
            self.subscriptions(id).for_each(|(filter, ..)| mesh.note_subscription(&filter, is_held));
        }
    }

    /// A filter that is in the trie stays there, even if a number has come free since.
    fn list(&mut self, id: SubscriberId, pattern: &str, subscription: Subscription) {
        let subscriber = &mut self.subscribers[id.0 as usize];
        let address = subscriber.filters.get(pattern).is_none().then(|| self.names.lease(pattern)).flatten();
        match address.map(|address| (address, self.table.subscribe(address, id, subscription))) {
            Some((_, Ok(None))) => subscriber.load += 1,
            Some((address, _)) => self.names.release(address),
            None => {
                subscriber.hold(pattern, subscription);
                self.trie.insert(pattern, id, subscription);
            }
        }
    }

    /// A shared group's own pattern is never a membership, even if it starts with `$share/`.
    fn unlist(&mut self, id: SubscriberId, filter: &str, may_be_shared: bool) {
        if may_be_shared && let Some(share) = self.share_mut(filter) {
            share.leave(id);
            share.backlog.wake_dealer();
            self.prune_share(filter);
        } else {
            self.trie.remove(filter, id);
        }
    }

    fn share_mut(&mut self, filter: &str) -> Option<&mut Share> {
        match &mut self.subscriber_mut(*self.shares.get(filter)?).receiver {
            Receiver::Share(share) => Some(share),
            _ => None,
        }
    }

    fn subscriber(&self, id: SubscriberId) -> &Subscriber {
        &self.subscribers[id.0 as usize]
    }

    fn subscriber_mut(&mut self, id: SubscriberId) -> &mut Subscriber {
        &mut self.subscribers[id.0 as usize]
    }
}

impl Subscriber {
    fn hold(&mut self, filter: &str, subscription: Subscription) {
        if self.filters.insert(filter.into(), subscription).is_none() {
            self.load += weight(filter);
        }
    }
}

/// A deep or long filter counts as several, so that the limit bounds memory too.
fn weight(filter: &str) -> usize {
    path::depth(filter).div_ceil(8) + filter.len() / 1024
}
