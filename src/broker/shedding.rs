//! Keeping all outboxes together within their bound.

use std::cmp::Reverse;

use super::{
    Broker,
    link::{Eviction, Link},
    routes::{Receiver, Routes},
};
use crate::metrics::Loss;

impl Broker {
    #[inline]
    pub(super) fn shed_if_over_limit(&self, routes: &Routes) {
        if self.services.outbox_bytes.get() > self.services.limits.max_total_outbox_size {
            self.shed(routes);
        }
    }

    /// Empties the largest outboxes until an eighth of the bound is free, so that the search is rare.
    #[cold]
    fn shed(&self, routes: &Routes) {
        let Some(_alone) = self.shedding.try_lock() else { return };
        let limit = self.services.limits.max_total_outbox_size;
        let weight = |link: &Link| link.outbox.len() + link.sending as usize;
        let mut by_size: Vec<_> = routes
            .sessions()
            .filter_map(|id| match routes.receiver(id) {
                Receiver::Session(session) => Some((weight(session.lock().link.as_ref()?), session)),
                Receiver::Share(_) | Receiver::Tap(_) => None,
            })
            .collect();
        by_size.sort_unstable_by_key(|(size, _)| Reverse(*size));

        // What an evicted connection holds comes free only when it has closed.
        let mut promised = 0;
        for (_, session) in by_size {
            if self.services.outbox_bytes.get() <= limit - limit / 8 + promised {
                return;
            }
            let mut state = session.lock();
            let Some(link) = &mut state.link else { continue };
            let messages = link.outbox.shed();
            if messages == 0 && weight(link) > 0 {
                link.evict(Eviction::NotReading);
                promised += weight(link);
            }
            session.lose(&mut state, Loss::OutboxesFull, messages);
        }
    }
}
