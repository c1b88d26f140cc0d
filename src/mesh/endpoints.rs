//! Chains, which bind every node wherever they are declared, and who holds their names.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{holdings::Holding, node::Node, notes::Key, own::Own, peer::Peer, record::Record};
use crate::{
    broker::{Binding, NodeId, Stamp},
    config::Endpoints,
};

/// One node's `[endpoints]`. Every node stores it and shows it to newcomers, so it outlasts its node.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Declaration {
    pub version: Stamp,
    /// Each with the time at which it last changed.
    pub chains: BTreeMap<String, (Stamp, Vec<String>)>,
}

pub type Declarations = HashMap<NodeId, Declaration>;

/// Where nodes declare different chains for one endpoint, the newest is in force.
pub fn in_force(declarations: &Declarations) -> Endpoints {
    let mut chains: Vec<_> = declarations.values().flat_map(|declaration| &declaration.chains).collect();
    chains.sort_unstable_by_key(|(_, (since, _))| *since);
    chains.into_iter().map(|(endpoint, (_, stages))| (endpoint.clone(), stages.clone())).collect()
}

impl Node {
    pub fn declare_own(&self, endpoints: &Endpoints) {
        let version = self.stamp();
        let before = self.declarations.lock().get(&self.id).cloned().unwrap_or_default();
        let chain = |(endpoint, stages): (&String, &Vec<String>)| {
            let unchanged = before.chains.get(endpoint).filter(|(_, old)| old == stages);
            (endpoint.clone(), unchanged.cloned().unwrap_or((version, stages.clone())))
        };
        let declaration = Declaration { version, chains: endpoints.iter().map(chain).collect() };
        if declaration.chains != before.chains {
            self.take_declaration(declaration.clone());
            let record = Record::Declaration(Cow::Owned(declaration));
            self.reachable().iter().for_each(|peer| peer.send(&record));
        }
    }

    pub fn take_declaration(&self, declaration: Declaration) {
        let Stamp { node, .. } = declaration.version;
        self.observe(declaration.version);
        let mut declarations = self.declarations.lock();
        if declarations.get(&node).is_some_and(|known| known.version >= declaration.version) {
            return;
        }
        self.note(&Key::Declaration(node), Some(&declaration));
        declarations.insert(node, declaration);
        let endpoints = in_force(&declarations);
        self.broker.set_endpoints(&endpoints);
        for (endpoint, (_, stages)) in declarations.get(&self.id).into_iter().flat_map(|own| &own.chains) {
            if let Some(newer) = endpoints.get(endpoint).filter(|newer| *newer != stages) {
                tracing::warn!(
                    "endpoint {endpoint:?} has the stages {newer:?}, which another node declared later"
                );
            }
        }
    }

    pub fn show_declarations(&self, peer: &Peer) {
        self.declarations
            .lock()
            .values()
            .for_each(|known| peer.send(&Record::Declaration(Cow::Borrowed(known))));
    }

    /// Announces how the bindings here differ from what was last said of them. Returns whether they do.
    pub fn announce_bindings(&self, own: &mut Own, bindings: Vec<(CompactString, Binding)>) -> bool {
        let mut said = own.holdings.bindings.clone();
        let mut changes = Vec::new();
        for (name, binding) in bindings {
            let before = said.remove(&name).filter(|(_, old)| old.holder == binding.holder);
            if before.as_ref().is_none_or(|(_, old)| *old != binding) {
                let since = before.map_or_else(|| self.stamp(), |(since, _)| since);
                changes.push(Holding::Binding(name, Some((since, binding))));
            }
        }
        changes.extend(said.into_keys().map(|name| Holding::Binding(name, None)));
        let differ = !changes.is_empty();
        changes.into_iter().for_each(|change| self.announce(own, change));
        differ
    }

    /// Tells the broker which names are held on other nodes within reach. The oldest binding prevails;
    /// of one client's two, which it has while its session moves, the connected one.
    pub fn settle_bindings(&'static self) {
        let _in_turn = self.declarations.lock();
        let mut held: Vec<_> = self.own.lock().holdings.bindings.clone().into_iter().collect();
        for peer in self.reachable() {
            held.extend(peer.holdings.read().bindings.clone());
        }
        held.sort_unstable_by_key(|(_, (since, _))| *since);
        let mut prevailing = HashMap::<_, (NodeId, Binding)>::new();
        for (name, (since, binding)) in held {
            self.observe(since);
            let replaces =
                |(_, older): &(_, Binding)| older.holder == binding.holder && older.connection.is_none();
            if prevailing.get(&name).is_none_or(replaces) {
                prevailing.insert(name, (since.node, binding));
            }
        }
        self.broker
            .set_bindings_abroad(prevailing.into_iter().filter(|(_, (node, _))| *node != self.id).collect());
    }
}
