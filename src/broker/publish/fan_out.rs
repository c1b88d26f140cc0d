//! Handing a batch's run to each of its receivers on this node.

use smallvec::SmallVec;

use super::{
    Batch, View,
    across::{Sieve, is_reached},
};
use crate::{
    broker::{
        Broker,
        delivery::{Outcome, Parcel},
        retained::Retained,
        routes::{Hit, Receiver},
        run::{Encodings, Run},
        spread::deliver_to_queues,
    },
    message::{Message, Terms},
    path,
};

impl Batch<'_> {
    #[inline]
    pub(super) fn deliver_here(
        &mut self,
        messages: &[Message<'_>],
        parcel: &mut Parcel,
        retained: Option<&Retained>,
        sieve: Sieve<'_>,
    ) -> Outcome {
        let Some(view) = &self.view else { return Outcome::default() };
        if !self.route.is_broadcast {
            return view.deliver(
                self.broker,
                (self.route.hits(), sieve),
                messages,
                parcel,
                &mut self.encodings,
                retained,
            );
        }
        let mut outcome = Outcome::default();
        let is_reached = |group| match sieve.groups {
            Some(groups) => groups.binary_search_by_key(&group, |group| group.as_str()).is_ok(),
            None => is_reached(self.arriving, &view.routes, group),
        };
        for (path, hits) in self.route.arrivals().filter(|(path, _)| is_reached(path::split(path).0)) {
            let arriving: Vec<_> = messages.iter().map(|message| Message { path, ..*message }).collect();
            parcel.kept.clear();
            outcome.merge(view.deliver(
                self.broker,
                (hits, sieve),
                &arriving,
                parcel,
                &mut self.encodings,
                retained,
            ));
        }
        outcome
    }
}

impl View {
    #[inline]
    fn deliver(
        &self,
        broker: &Broker,
        (hits, sieve): (&[Hit], Sieve<'_>),
        messages: &[Message<'_>],
        parcel: &mut Parcel,
        encodings: &mut Encodings,
        retained: Option<&Retained>,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        let mut run = Run::new(messages, encodings);
        let mut queues = SmallVec::<[_; 4]>::new();
        for matching in hits.chunk_by(|a, b| a.0 == b.0) {
            outcome.merge(match self.routes.receiver(matching[0].0) {
                receiver if !sieve.passes(&self.routes, receiver) => continue,
                Receiver::Session(session) => {
                    let terms = Terms::of(run.first(), matching.iter().map(|(_, subscription)| subscription));
                    let locked =
                        (session.is_replaying() && retained.is_none()).then(|| broker.retained.read());
                    session.deliver(
                        &mut session.lock(),
                        &mut run,
                        terms,
                        parcel,
                        retained.or(locked.as_deref()),
                    )
                }
                Receiver::Tap(tap) => tap.deliver(&mut tap.session.lock(), &mut run),
                Receiver::Share(share) if share.has_taps() => {
                    queues.push(&**share);
                    continue;
                }
                Receiver::Share(share) => share.deliver(messages, parcel, &self.access, self.publisher),
            });
            broker.shed_if_over_limit(&self.routes);
        }
        if !queues.is_empty() {
            outcome.merge(deliver_to_queues(&mut queues, messages, parcel, &self.access, self.publisher));
            broker.shed_if_over_limit(&self.routes);
        }
        outcome
    }
}
