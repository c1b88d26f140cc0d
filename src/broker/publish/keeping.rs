//! What a batch keeps of a message: whether there is room, and retaining it.

use super::Batch;
use crate::{
    broker::{
        delivery::Parcel,
        retained::Retained,
        routes::{Hit, Receiver},
        session::Named,
    },
    message::{Message, QoS},
    metrics::Loss,
    store::{Change, Ticket},
};

impl Batch<'_> {
    /// Whether it would have to be stored for somebody, and cannot be.
    pub(super) fn lacks_disk(&self, message: &Message<'_>) -> bool {
        let services = self.broker.services;
        if services.can_store(message.size()) {
            return false;
        }
        let is_durable =
            |(id, subscription): &Hit| match self.view.as_ref().map(|view| view.routes.receiver(*id)) {
                Some(Receiver::Session(session)) => session.durable && subscription.qos > QoS::AtMostOnce,
                Some(Receiver::Share(share)) => share.backlog.lock().queue.durable,
                Some(Receiver::Tap(_)) | None => false,
            };
        // Deleting makes room, so it is allowed for as long as it works.
        let retains = message.retain && (!message.payload.is_empty() || services.store.is_failing());
        retains || self.route.hits().iter().any(is_durable)
    }

    pub(super) fn check_retained_room(&self, retained: &Retained, message: &Message<'_>) -> Result<(), Loss> {
        let limits = &self.broker.services.limits;
        let (messages, freed) = match retained.find(message.path) {
            Some((_, kept)) => (retained.messages, kept.message.size()),
            None => (retained.messages + 1, 0),
        };
        let fits = messages <= limits.max_retained_messages
            && retained.bytes + message.size() <= limits.max_retained_size + freed;
        if fits || message.payload.is_empty() || self.is_own() { Ok(()) } else { Err(Loss::RetainedFull) }
    }

    pub(super) fn retain(
        &self,
        retained: &mut Retained,
        message: &Message<'_>,
        parcel: &mut Parcel,
    ) -> Ticket {
        let services = self.broker.services;
        let kept = (!message.payload.is_empty()).then(|| parcel.keep_one(message)); // [MQTT-3.3.1-6]
        match kept.clone() {
            Some(kept) => retained.set(kept),
            None => drop(retained.remove(message.path)),
        }
        services.retained_bytes.set(retained.bytes);
        // The broker's own topics describe one run of it.
        if self.is_own() {
            return Ticket::default();
        }
        let _hold = self.broker.mesh().map(|mesh| {
            let hold = services.store.hold();
            mesh.note_retained(message.path, self.origin.and_then(|origin| origin.stamp));
            hold
        });
        services.store.write(Change::Retained(message.path.into(), kept))
    }

    pub(super) fn warn_of_retained_broadcast(&self) {
        let Some(publisher) = self.publisher else { return };
        let mut state = publisher.lock();
        if !std::mem::replace(&mut state.warned_of_broadcast, true) {
            let named =
                Named(&publisher.identity.client_id, state.link.as_ref().map(|link| link.peer.address));
            tracing::warn!(
                "{named} asked to retain the broadcast {:?}; it is delivered but not retained",
                self.path
            );
        }
    }
}
