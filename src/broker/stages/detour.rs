//! What a batch does with messages that must not go straight to their subscribers.

use std::sync::Arc;

use compact_str::CompactString;
use topic16_core::BROADCAST_GROUP;

use super::{Bindings, ENDPOINT_GROUP, Promise, Reach, STAGE_GROUP, journey::Plan, question::Answer};
use crate::{
    broker::{Broker, Verdict, route::Route, session::Session},
    message::{Message, QoS},
    path,
};

/// What is set aside is dealt with when it reaches this size.
const ERRANDS_SIZE: usize = 128 << 10;

/// Where a publisher's messages on one path go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Straight,
    Stages,
    /// They are the answers of a stage that it holds.
    Answer,
    /// The path is kept for bindings.
    Closed,
}

#[derive(Default)]
pub struct Detour<'a> {
    /// The plan for the batch's path, if its way is `Stages`.
    plan: Option<Arc<Plan>>,
    errands: Vec<Errand<'a>>,
    size: usize,
    /// That of the last QoS 1 or 2 message to set out.
    pub promise: Option<Promise>,
}

pub(super) enum Errand<'a> {
    Depart(Arc<Plan>, Message<'a>, Option<Promise>),
    Answer(Answer<'a>),
}

impl<'a> Detour<'a> {
    /// Finds the way for a path whose route has been resolved.
    #[inline]
    pub fn turn_to(&mut self, path: &str, route: &Route, bindings: &Bindings, publisher: &Session) -> Way {
        if bindings.is_empty() && !path::is_hidden(path) {
            return Way::Straight;
        }
        let to = match path::split(path) {
            (STAGE_GROUP, Some(stage)) if stage.contains('@') => {
                let is_holder = bindings.holder(stage).is_some_and(|holder| holder.id == publisher.id);
                return if is_holder { Way::Answer } else { Way::Closed };
            }
            (STAGE_GROUP | ENDPOINT_GROUP, _) => return Way::Closed,
            _ if route.is_broadcast => BROADCAST_GROUP,
            (group, _) => group,
        };
        let from = bindings.endpoint_of(publisher);
        let (outward, inward) = (from.map_or(&[][..], |from| bindings.chain(from)), bindings.chain(to));
        let forks = || route.is_broadcast && chained_groups(route, bindings).next().is_some();
        if !route.is_allowed || (outward.is_empty() && inward.is_empty() && !forks()) {
            return Way::Straight;
        }
        let reach = if route.is_broadcast { Reach::Fork } else { Reach::Group };
        if self.plan.as_ref().is_none_or(|plan| plan.to != to || plan.reach != reach) {
            let stages: Vec<CompactString> = outward.iter().chain(inward.iter().rev()).cloned().collect();
            self.plan = Some(Plan::new(&publisher.identity, from.unwrap_or(""), to, stages, reach));
        }
        Way::Stages
    }

    /// Sets aside a message whose way is `Stages`. `once` is its packet identifier at QoS 2.
    pub fn depart(&mut self, message: Message<'a>, once: Option<u16>) -> Verdict {
        let Some(plan) = self.plan.clone() else { return Verdict::Denied };
        self.promise = (message.qos > QoS::AtMostOnce).then(|| Promise::new(once));
        self.size += message.size();
        self.errands.push(Errand::Depart(plan, message, self.promise.clone()));
        Verdict::Travelling
    }

    /// Sets aside a message whose way is `Answer`.
    pub fn answer(&mut self, message: Message<'a>) -> Verdict {
        let Some(answer) = Answer::read(message) else { return Verdict::NoReceivers };
        self.size += message.size();
        self.errands.push(Errand::Answer(answer));
        Verdict::Taken
    }

    pub fn is_full(&self) -> bool {
        self.size >= ERRANDS_SIZE
    }

    /// Deals with all that is set aside. The routes are unlocked, so they may change from here on.
    #[inline]
    pub fn finish(&mut self, broker: &'static Broker, publisher: &Arc<Session>) {
        (self.plan, self.size) = (None, 0);
        if !self.errands.is_empty() {
            broker.tour(|tour| self.errands.drain(..).for_each(|errand| tour.run(errand, publisher)));
        }
    }
}

/// The groups with a chain in which a broadcast has subscribers.
pub(super) fn chained_groups<'a>(route: &'a Route, bindings: &Bindings) -> impl Iterator<Item = &'a str> {
    let heard =
        route.arrivals().filter(|(path, hits)| !hits.is_empty() || route.goes_abroad(path::split(path).0));
    heard.map(|(path, _)| path::split(path).0).filter(|group| !bindings.chain(group).is_empty())
}
