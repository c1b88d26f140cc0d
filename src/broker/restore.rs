//! Rebuilding sessions and shared groups from the store.

use std::sync::Arc;

use super::{
    Broker, backlog::Backlog, mailbox::Mailbox, queue::Queue, session::Session, subscribe::subscriber_of,
};
use crate::{
    clock::Timestamp,
    path::Filter,
    store::{Holdings, Owner},
};

impl Broker {
    pub(super) fn restore(&'static self, mut owners: Vec<Holdings>) {
        let mut registry = self.registry.lock();
        let mut routes = self.routes.write();
        // Groups come before their members. What was stored stays, even if a limit is lower now.
        owners.sort_by_key(|holdings| matches!(holdings.owner, Owner::Session(_)));
        let mut shares = Vec::new();
        for Holdings { id, owner, subscriptions, unreleased, queue } in owners {
            let record = match owner {
                Owner::Session(record) => record,
                Owner::Share(text) => {
                    if let Ok(filter) = Filter::parse(&text, usize::MAX) {
                        self.add_share(
                            &mut routes,
                            filter,
                            Backlog::restore(self.services, &text, id, queue),
                        );
                    }
                    shares.push(text);
                    continue;
                }
            };
            let session = Arc::new(Session::new(self.services, record.identity, id, true));
            let mut state = session.lock();
            (state.expiry, state.will) = (record.expiry, record.will.map(Box::new));
            // One that was connected at a crash has been away since now, as far as anyone knows.
            state.left_at = Some(record.left_at.unwrap_or_else(Timestamp::now));
            // Positions past the end of the queue are used again, for messages that were never sent.
            let sent_until = record.sent_until.min(queue.positions.end);
            if queue.messages > 0 || !unreleased.is_empty() {
                let mut mailbox = Mailbox::new(Queue::new(self.services, id, true, queue));
                (mailbox.sent_until, mailbox.unreleased) = (sent_until, unreleased.into_iter().collect());
                state.mailbox = Some(Box::new(mailbox));
            }
            if record.left_at.is_none() || record.sent_until != sent_until {
                session.save(&state);
            }
            registry.insert(session.clone());
            registry.schedule(&session, &state);
            let subscriber = subscriber_of(&session, &mut state, &mut routes);
            drop(state);
            for (text, record) in subscriptions {
                if let Ok(filter) = Filter::parse(&text, usize::MAX) {
                    self.add_subscription(&mut routes, &session, subscriber, filter, record);
                }
            }
        }
        shares.iter().for_each(|filter| routes.prune_share(filter));
    }
}
