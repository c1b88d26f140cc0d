//! What a mesh may do with the broker on its node.

use std::fmt::Display;

use compact_str::CompactString;

use super::{
    Binding, Broker, Losses, Mesh, Origin, Tenure, publish::Batch, retained::is_system, routes::Routes,
    share::Share,
};
use crate::{
    access::Identity,
    message::{Message, OwnedMessage},
    metrics::Loss,
    store::{Store, Ticket},
};

/// The places that one client at a time takes, whichever node it is on: shared groups and bindings.
pub struct Places<'a>(pub(super) &'a Routes);

impl Broker {
    /// Call it once, before any client is served. Returns the sessions that came from the store.
    pub fn join(&self, mesh: &'static dyn Mesh) -> Vec<(Identity, Tenure)> {
        let registry = self.registry.lock();
        self.routes.write().report_to(mesh);
        self.mesh.get_or_init(|| mesh);
        registry
            .iter()
            .map(|session| (session.identity.clone(), Tenure::of(session, &session.lock())))
            .collect()
    }

    pub fn store(&self) -> &'static Store {
        &self.services.store
    }

    /// Publishes a run that another node has admitted. Returns the ticket that covers it.
    pub fn publish_from(&'static self, origin: &Origin, messages: &[Message<'_>]) -> Ticket {
        let mut batch = Batch::from_node(self, origin);
        let mut ticket = Ticket::default();
        for &message in messages {
            match batch.publish(message, Ticket::default()) {
                Ok(receipt) => ticket = ticket.max(receipt.ticket),
                // This node's limits.max_topic_depth is the lower.
                Err(_) => batch.lose(Loss::TooLarge),
            }
        }
        ticket
    }

    /// Calls `read` with a path's retained message, which stays as it is meanwhile.
    pub fn with_retained<T>(&self, path: &str, read: impl FnOnce(Option<&OwnedMessage>) -> T) -> T {
        read(self.retained.read().find(path).map(|(_, kept)| &kept.message))
    }

    /// How many retained messages there are, and their size.
    pub fn retained_totals(&self) -> (usize, usize) {
        let retained = self.retained.read();
        (retained.messages, retained.bytes)
    }

    /// The paths of clients' retained messages.
    pub fn retained_paths(&self) -> Vec<CompactString> {
        self.retained.read().paths().filter(|path| !is_system(path)).map(Into::into).collect()
    }

    /// Calls `read` with the shared groups and bindings, which stay as they are meanwhile.
    pub fn with_places<T>(&self, read: impl FnOnce(Places<'_>) -> T) -> T {
        read(Places(&self.routes.read()))
    }

    /// Counts and logs messages that the mesh has lost.
    pub fn lose(&self, losses: &mut Losses, whose: impl Display, loss: Loss, messages: usize) {
        losses.record(self.services, whose, loss, messages);
    }

    /// Calls `act` between local publishes: each is forwarded wholly before it, or wholly after.
    pub fn between_publishes(&self, act: impl FnOnce()) {
        let _routes = self.routes.write();
        act();
    }
}

impl Places<'_> {
    /// How many members of a shared group are connected here, if it has any members here.
    pub fn attendance(&self, filter: &str) -> Option<usize> {
        self.0.share(filter).map(Share::attendance)
    }

    pub fn bindings(&self) -> Vec<(CompactString, Binding)> {
        self.0.bindings.held()
    }
}
