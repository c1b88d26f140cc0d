//! The filters that have no address.
//!
//! Like the core's table it looks at the topic first and the group last, so a broadcast costs only
//! what it matches.

use std::hash::{BuildHasher, Hash};

use compact_str::CompactString;
use hashbrown::{DefaultHashBuilder, HashTable};
use slab::Slab;
use topic16_core::{ANY_GROUP, BROADCAST_GROUP, DenseMap, Subscribers};

use crate::path;

const ROOT: NodeId = 0;

pub struct Trie<S, V> {
    nodes: Slab<Node<S, V>>,
    /// Every node but the root and the `+` nodes, by its parent and level.
    edges: HashTable<NodeId>,
    hasher: DefaultHashBuilder,
    len: usize,
}

/// The subscribers of the filters that share a topic.
struct Groups<S, V> {
    named: DenseMap<CompactString, Subscribers<S, V>>,
    /// Of the filters that start with `+`, and of `#`: one subscriber may hold both `+/#` and `#`.
    wild: Option<Box<[Subscribers<S, V>; 2]>>,
}

type NodeId = u32;

struct Node<S, V> {
    parent: NodeId,
    level: CompactString,
    named_children: u32,
    /// The `+` child.
    any_child: Option<NodeId>,
    /// Filters that end here.
    here: Groups<S, V>,
    /// Filters that end here with `#`.
    below: Groups<S, V>,
}

/// A filter in the trie's order.
struct Place<'a> {
    group: &'a str,
    /// With no final `#`; `None` if no level is left.
    topic: Option<&'a str>,
    is_open: bool,
}

impl<S: Copy + Eq + Hash, V> Trie<S, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn insert(&mut self, filter: &str, subscriber: S, value: V) {
        let place = Place::of(filter);
        let node = place
            .levels()
            .fold(ROOT, |node, level| self.child(node, level).unwrap_or_else(|| self.grow(node, level)));
        let subscribers = self.nodes[node as usize].groups(&place).open(place.group);
        self.len += usize::from(subscribers.insert(subscriber, value).is_none());
    }

    pub fn remove(&mut self, filter: &str, subscriber: S) -> Option<V> {
        let place = Place::of(filter);
        let node = place.levels().try_fold(ROOT, |node, level| self.child(node, level))?;
        let value = self.nodes[node as usize].groups(&place).remove(place.group, subscriber)?;
        self.prune(node);
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        }
        Some(value)
    }

    /// Visits the subscribers whose filters match a path. A topic of `None` is a path of one level.
    #[inline]
    pub fn visit(&self, group: &str, topic: Option<&str>, mut visit: impl FnMut(&Subscribers<S, V>)) {
        let is_hidden = path::is_hidden(group);
        self.visit_topic(topic, |groups| {
            let wild = if is_hidden { &[] } else { groups.wild() };
            wild.iter().for_each(&mut visit);
            if let Some(set) = groups.named.get(group) {
                visit(set);
            }
        });
    }

    /// Visits the subscribers that a broadcast reaches, with the group in which it arrives.
    pub fn visit_broadcast<'a>(&'a self, topic: &str, mut visit: impl FnMut(&'a str, &Subscribers<S, V>)) {
        self.visit_topic(Some(topic), |groups| {
            groups.wild().iter().for_each(|set| visit(BROADCAST_GROUP, set));
            let open = groups.named.entries().iter().filter(|(group, _)| !path::is_hidden(group));
            open.for_each(|(group, set)| visit(group, set));
        });
    }

    /// Visits the filters that match a topic, whatever their group.
    #[inline]
    fn visit_topic<'a>(&'a self, topic: Option<&str>, mut visit: impl FnMut(&'a Groups<S, V>)) {
        if self.len > 0 {
            self.walk(ROOT, topic, &mut visit);
        }
    }

    fn walk<'a>(&'a self, id: NodeId, rest: Option<&str>, visit: &mut impl FnMut(&'a Groups<S, V>)) {
        let node = &self.nodes[id as usize];
        if !node.below.is_empty() {
            visit(&node.below);
        }
        match rest {
            None if !node.here.is_empty() => visit(&node.here),
            Some(rest) if node.named_children > 0 || node.any_child.is_some() => {
                let (level, rest) = path::split(rest);
                if node.named_children > 0
                    && let Some(child) = self.named_child(id, level)
                {
                    self.walk(child, rest, visit);
                }
                if let Some(child) = node.any_child {
                    self.walk(child, rest, visit);
                }
            }
            _ => {}
        }
    }

    fn child(&self, parent: NodeId, level: &str) -> Option<NodeId> {
        if level == "+" { self.nodes[parent as usize].any_child } else { self.named_child(parent, level) }
    }

    #[inline]
    fn named_child(&self, parent: NodeId, level: &str) -> Option<NodeId> {
        let edge = (parent, level);
        self.edges
            .find(self.hasher.hash_one(edge), |&child| self.nodes[child as usize].edge() == edge)
            .copied()
    }

    fn grow(&mut self, parent: NodeId, level: &str) -> NodeId {
        let child = self.nodes.insert(Node::new(parent, level)) as NodeId;
        if level == "+" {
            self.nodes[parent as usize].any_child = Some(child);
        } else {
            self.nodes[parent as usize].named_children += 1;
            let hash = |node: &NodeId| self.hasher.hash_one(self.nodes[*node as usize].edge());
            self.edges.insert_unique(hash(&child), child, hash);
        }
        child
    }

    fn prune(&mut self, mut id: NodeId) {
        while id != ROOT && self.nodes[id as usize].is_bare() {
            let node = self.nodes.remove(id as usize);
            let parent = &mut self.nodes[node.parent as usize];
            if let Ok(edge) = self.edges.find_entry(self.hasher.hash_one(node.edge()), |&listed| listed == id)
            {
                edge.remove();
                parent.named_children -= 1;
            } else {
                parent.any_child = None;
            }
            id = node.parent;
        }
    }
}

impl<S, V> Default for Trie<S, V> {
    fn default() -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::new(ROOT, ""));
        Self { nodes, edges: HashTable::new(), hasher: DefaultHashBuilder::default(), len: 0 }
    }
}

impl<S, V> Node<S, V> {
    fn new(parent: NodeId, level: &str) -> Self {
        let (here, below) = (Groups::new(), Groups::new());
        Self { parent, level: level.into(), named_children: 0, any_child: None, here, below }
    }

    fn edge(&self) -> (NodeId, &str) {
        (self.parent, &self.level)
    }

    fn groups(&mut self, place: &Place<'_>) -> &mut Groups<S, V> {
        if place.is_open { &mut self.below } else { &mut self.here }
    }

    fn is_bare(&self) -> bool {
        self.named_children == 0 && self.any_child.is_none() && self.here.is_empty() && self.below.is_empty()
    }
}

impl<'a> Place<'a> {
    fn of(filter: &'a str) -> Self {
        let closed = filter.strip_suffix("/#");
        let (group, topic) = path::split(closed.unwrap_or(filter));
        Self { group, topic, is_open: closed.is_some() || filter == "#" }
    }

    fn levels(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.topic.into_iter().flat_map(path::levels)
    }
}

impl<S: Copy + Eq + Hash, V> Groups<S, V> {
    /// Those who hear any group.
    #[inline]
    fn wild(&self) -> &[Subscribers<S, V>] {
        self.wild.as_deref().map_or(&[], |wild| wild)
    }

    fn open(&mut self, group: &str) -> &mut Subscribers<S, V> {
        match group {
            ANY_GROUP | "#" => &mut self.wild.get_or_insert_default()[usize::from(group == "#")],
            _ => self.named.get_or_default(group.into()),
        }
    }

    fn remove(&mut self, group: &str, subscriber: S) -> Option<V> {
        let subscribers = self.open(group);
        let value = subscribers.remove(&subscriber);
        if subscribers.is_empty() {
            self.named.remove(group);
            self.wild.take_if(|wild| wild.iter().all(Subscribers::is_empty));
        }
        value
    }
}

impl<S, V> Groups<S, V> {
    fn new() -> Self {
        Self { named: DenseMap::default(), wild: None }
    }

    fn is_empty(&self) -> bool {
        self.named.is_empty() && self.wild.is_none()
    }
}
