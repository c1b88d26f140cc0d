//! The declared chains, and who holds each endpoint and stage. A binding is a subscription, so it
//! lasts, is stored and is listed like any other.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use compact_str::{CompactString, format_compact};
use hashbrown::{HashMap, HashSet};

use super::{Binding, ENDPOINT_GROUP, STAGE_GROUP};
use crate::{
    access::Access,
    broker::{
        Broker, NodeId,
        session::{Named, Session},
    },
    config::Endpoints,
    path::{self, Filter},
    store::Change,
    wire::Dialect,
};

/// Part of the routes. A name is an endpoint's, or `stage@endpoint`.
#[derive(Default)]
pub struct Bindings {
    /// Each endpoint's stages, nearest it first.
    chains: HashMap<CompactString, Vec<CompactString>>,
    holders: HashMap<CompactString, Holder>,
    /// The names that are held on other nodes.
    pub(super) abroad: HashMap<CompactString, (NodeId, Binding)>,
    /// Every endpoint that has been held, so that a role can name one by its place here.
    numbered: Vec<CompactString>,
}

struct Holder {
    session: Arc<Session>,
    filters: HashSet<CompactString>,
}

/// What a session holds, in a word that fits its padding. It changes only while the routes are
/// locked for writing, and outlasts the session, whose will still comes from its endpoint.
#[derive(Default)]
pub struct Role(AtomicU32);

/// Why a client is not bound.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unbound {
    #[error("a binding is written $endpoint/NAME or $stage/STAGE@NAME/FILTER, and cannot be shared")]
    Malformed,
    #[error("binding takes an ACL rule that lets it read that name")]
    Denied,
    #[error("[endpoints] does not declare that name")]
    Undeclared,
    #[error("another client holds it")]
    Held,
    #[error("the client holds another endpoint")]
    SecondEndpoint,
    #[error("a stage has to speak MQTT 5")]
    CannotAnswer,
    #[error("only MQTT clients can bind")]
    NotMqtt,
}

impl Bindings {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.chains.is_empty()
    }

    /// A group's stages, nearest it first.
    #[inline]
    pub fn chain(&self, group: &str) -> &[CompactString] {
        self.chains.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn holder(&self, name: &str) -> Option<&Arc<Session>> {
        self.holders.get(name).map(|holder| &holder.session)
    }

    #[inline]
    pub fn endpoint_of(&self, session: &Session) -> Option<&str> {
        session.role.endpoint().map(|number| self.numbered[number].as_str())
    }

    /// Whether a session may have a subscription, as far as binding goes.
    pub fn check(&self, session: &Session, filter: Filter<'_>, access: &Access) -> Result<(), Unbound> {
        if !is_binding(filter) {
            return Ok(());
        }
        let name = name_in(filter.text).ok_or(Unbound::Malformed)?;
        let (is_declared, is_second) = match name.split_once('@') {
            Some((_, endpoint)) => (self.chain(endpoint).iter().any(|stage| stage == name), false),
            None => {
                (self.chains.contains_key(name), self.endpoint_of(session).is_some_and(|held| held != name))
            }
        };
        match () {
            () if !access.may_read(&session.identity, filter.text) => Err(Unbound::Denied),
            () if !is_declared => Err(Unbound::Undeclared),
            () if self.holder(name).is_some_and(|holder| holder.id != session.id) => Err(Unbound::Held),
            () if self.abroad.get(name).is_some_and(|(_, other)| other.holder != session.identity) => {
                Err(Unbound::Held)
            }
            () if is_stage(name) && !can_answer(session) => Err(Unbound::CannotAnswer),
            () if is_second => Err(Unbound::SecondEndpoint),
            () => Ok(()),
        }
    }

    /// The names that are held here.
    #[cfg(feature = "mesh")]
    pub fn held(&self) -> Vec<(CompactString, Binding)> {
        let binding = |Holder { session, filters }: &Holder| {
            let mut filters: Vec<_> = filters.iter().cloned().collect();
            filters.sort_unstable();
            let connection = super::tour::connection_of(session).map(|(owner, epoch, _)| (owner.0, epoch));
            Binding { holder: session.identity.clone(), filters, connection }
        };
        self.holders.iter().map(|(name, holder)| (name.clone(), binding(holder))).collect()
    }

    /// Notes a subscription that has been made.
    pub fn bind(&mut self, session: &Arc<Session>, filter: &str) {
        let Some(name) = name_in(filter) else { return };
        let holder = || Holder { session: session.clone(), filters: HashSet::new() };
        self.holders.entry(name.into()).or_insert_with(holder).filters.insert(filter.into());
        if is_stage(name) {
            return session.role.set_holds_stage(true);
        }
        let number = self.numbered.iter().position(|known| known == name).unwrap_or_else(|| {
            self.numbered.push(name.into());
            self.numbered.len() - 1
        });
        session.role.set_endpoint(Some(number));
    }

    /// Notes a subscription that has been removed.
    pub fn unbind(&mut self, session: &Session, filter: &str) {
        let Some(name) = name_in(filter) else { return };
        let Some(holder) = self.holders.get_mut(name) else { return };
        holder.filters.remove(filter);
        if !holder.filters.is_empty() {
            return;
        }
        self.holders.remove(name);
        if is_stage(name) {
            let mut holders = self.holders.iter();
            let holds_more = holders.any(|(name, holder)| holder.session.id == session.id && is_stage(name));
            session.role.set_holds_stage(holds_more);
        } else {
            session.role.set_endpoint(None);
        }
    }

    /// Frees all that a session held, as it has ended.
    pub fn release(&mut self, session: &Session) {
        if session.role.holds_stage() || session.role.endpoint().is_some() {
            self.holders.retain(|_, holder| holder.session.id != session.id);
        }
    }
}

impl Broker {
    /// Puts new chains in force for the messages that set out from now on.
    pub fn set_endpoints(&self, endpoints: &Endpoints) {
        let chain = |(endpoint, stages): (&String, &Vec<String>)| {
            (endpoint.into(), stages.iter().map(|stage| format_compact!("{stage}@{endpoint}")).collect())
        };
        self.routes.write().bindings.chains = endpoints.iter().map(chain).collect();
        self.review_bindings();
    }

    /// Ends the bindings that the chains or the ACL no longer allow.
    pub(in crate::broker) fn review_bindings(&self) {
        let mut routes = self.routes.write();
        let (bindings, access) = (&routes.bindings, self.services.access.load());
        let mut lapsed = Vec::new();
        for Holder { session, filters } in bindings.holders.values() {
            for text in filters {
                let filter = Filter { text, share: None, pattern: text };
                let refusal = bindings.check(session, filter, &access).err();
                lapsed.extend(refusal.map(|why| (session.clone(), text.clone(), why)));
            }
        }
        for (session, filter, why) in lapsed {
            let state = session.lock();
            let named = Named(&session.identity.client_id, state.link.as_ref().map(|link| link.peer.address));
            tracing::warn!("{named} is no longer bound to {filter:?}: {why}");
            let subscriber = state.subscriber;
            drop(state);
            routes.bindings.unbind(&session, &filter);
            // Without one, the session is ending.
            if subscriber.is_some_and(|id| routes.unsubscribe(id, &filter)) {
                session.store(|owner| Change::Subscription(owner, filter, None));
            }
        }
    }
}

impl Role {
    /// The bits above it hold the endpoint's number plus one.
    const STAGE: u32 = 1;

    pub fn holds_stage(&self) -> bool {
        self.0.load(Relaxed) & Self::STAGE != 0
    }

    #[inline]
    fn endpoint(&self) -> Option<usize> {
        (self.0.load(Relaxed) as usize >> 1).checked_sub(1)
    }

    fn set_holds_stage(&self, holds: bool) {
        self.0.store(self.0.load(Relaxed) & !Self::STAGE | u32::from(holds), Relaxed);
    }

    fn set_endpoint(&self, number: Option<usize>) {
        let endpoint = number.map_or(0, |number| number as u32 + 1);
        self.0.store(endpoint << 1 | u32::from(self.holds_stage()), Relaxed);
    }
}

/// Whether a filter lies in one of the groups that are kept for binding.
pub fn is_binding(filter: Filter<'_>) -> bool {
    path::is_hidden(filter.pattern) && [ENDPOINT_GROUP, STAGE_GROUP].contains(&path::split(filter.pattern).0)
}

/// The name that a filter binds, if it is written as a binding.
fn name_in(filter: &str) -> Option<&str> {
    let (group, rest) = path::split(path::is_hidden(filter).then_some(filter)?);
    match (group, path::split(rest?)) {
        (ENDPOINT_GROUP, (name, None)) if !is_stage(name) => Some(name),
        (STAGE_GROUP, (name, Some(_))) if is_stage(name) => Some(name),
        _ => None,
    }
}

fn can_answer(session: &Session) -> bool {
    session.lock().link.as_ref().is_none_or(|link| link.peer.dialect == Dialect::Mqtt5)
}

fn is_stage(name: &str) -> bool {
    name.contains('@')
}
