//! One go at the stages, in which every message that can move goes as far as it can.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use compact_str::CompactString;
use topic16_core::BROADCAST_GROUP;

use super::{
    Promise, Reach, Reply, Stages, Traveller,
    arrival::End,
    detour::{Errand, chained_groups},
    journey::{Journey, Plan},
    question::{self, Answer},
    station::{Connection, Station},
};
use crate::{
    access::Access,
    broker::{
        Broker, NodeId, Verdict,
        link::why_unsent,
        route::Route,
        routes::Routes,
        run::{Encodings, Run},
        services::Services,
        session::Session,
    },
    message::{Message, Terms},
    metrics::Loss,
};

pub(super) struct Tour<'a> {
    stages: &'a mut Stages,
    routes: &'a Routes,
    access: &'a Access,
    services: &'static Services,
    now: Instant,
    moving: VecDeque<Traveller>,
    ends: Vec<End>,
    properties: Vec<u8>,
    encodings: Encodings,
}

/// How a stage takes the messages on one path. It holds only while the routes stay locked.
struct Desk<'a> {
    stage: CompactString,
    path: CompactString,
    path_at_stage: CompactString,
    /// `None` if it has no holder that could answer.
    holder: Option<Holder<'a>>,
    /// `None` if the holder has not subscribed to the path.
    terms: Option<Terms>,
}

#[derive(Clone, Copy)]
enum Holder<'a> {
    Here(&'a Session),
    On(NodeId),
}

impl Broker {
    /// Ends the journeys that wait for a stage that has left or is silent.
    pub(in crate::broker) fn attend_to_stages(&'static self) {
        self.tour(|tour| {
            for stage in tour.stages.stations.keys().cloned().collect::<Vec<_>>() {
                tour.review(&stage, tour.connection_at(&stage));
            }
            tour.stages.stations.values_mut().for_each(Station::shrink);
        });
    }

    /// Moves on all that `start` sets going. No lock may be held.
    pub(super) fn tour(&'static self, start: impl FnOnce(&mut Tour<'_>)) {
        let mut stages = self.stages.lock();
        let (routes, access) = (self.routes.read(), self.services.access.load());
        let (moving, ends, properties, encodings) = Default::default();
        let mut tour = Tour {
            stages: &mut stages,
            routes: &routes,
            access: &access,
            services: self.services,
            now: Instant::now(),
            moving,
            ends,
            properties,
            encodings,
        };
        start(&mut tour);
        tour.move_on();
        let ends = tour.ends;
        self.shed_if_over_limit(&routes);
        drop(routes);
        self.end_journeys(&mut stages, &ends);
    }
}

impl<'a> Tour<'a> {
    pub fn run(&mut self, errand: Errand<'_>, publisher: &Arc<Session>) {
        match errand {
            Errand::Depart(plan, message, promise) => {
                if promise.as_ref().is_none_or(|promise| self.stages.is_first_try(publisher, promise)) {
                    let journey = Journey { plan, passed: 0, message: (&message).into() };
                    self.moving.push_back(Traveller { journey, session: publisher.clone(), promise });
                }
            }
            Errand::Answer(Answer { stage, number, asker: Some(asker), payload }) => {
                let outcome = payload.map(Into::into).ok_or(Loss::StageDropped);
                self.routes.mesh.inspect(|mesh| mesh.reply(asker, Reply { stage, number, outcome }));
            }
            Errand::Answer(Answer { stage, number, asker: None, payload }) => {
                let Some(station) = self.stages.stations.get_mut(stage) else { return };
                if station.asked.is_some_and(|(asked, _, node)| asked == publisher.id && node.is_none())
                    && let Some(dropped) = station.settle(number, payload, Some(self.now), &mut self.moving)
                {
                    self.ends.push(strand(dropped, station, Loss::StageDropped, self.services));
                }
            }
        }
    }

    #[cfg(feature = "mesh")]
    pub fn take_reply(&mut self, from: NodeId, &Reply { stage, number, outcome }: &Reply<'_>) {
        let Some(station) = self.stages.stations.get_mut(stage) else { return };
        let payload = outcome.ok().map(|payload| &payload[..]);
        if station.asked.is_some_and(|(.., node)| node == Some(from))
            && let Some(stopped) = station.settle(number, payload, Some(self.now), &mut self.moving)
            && let Err(loss) = outcome
        {
            self.ends.push(strand(stopped, station, loss, self.services));
        }
    }

    /// The connection that would answer for a stage.
    fn connection_at(&self, stage: &str) -> Option<Connection> {
        let bindings = &self.routes.bindings;
        let abroad = || bindings.abroad.get(stage).and_then(|(node, binding)| binding.connection_on(*node));
        bindings.holder(stage).and_then(|holder| connection_of(holder)).or_else(abroad)
    }

    fn move_on(&mut self) {
        let mut last: Option<Desk<'a>> = None;
        while let Some(traveller) = self.moving.pop_front() {
            let journey = &traveller.journey;
            match journey.next_stage() {
                Some(stage) => {
                    last.take_if(|desk| desk.stage != stage || desk.path != journey.message.path());
                    let desk = last.get_or_insert_with(|| self.desk(stage, journey));
                    self.present(traveller, desk);
                }
                None if journey.plan.reach == Reach::Fork => self.fork(traveller),
                None => self.ends.push(End::arrived(traveller)),
            }
        }
    }

    fn desk(&mut self, stage: &CompactString, journey: &Journey) -> Desk<'a> {
        let path = journey.message.path();
        let path_at_stage = question::path_at(stage, path);
        let connection = self.connection_at(stage);
        self.stages.stations.entry_ref(stage).or_insert_with(|| Station::new(self.now));
        self.review(stage, connection);

        let bindings = &self.routes.bindings;
        let (holder, terms) = match (connection, bindings.holder(stage), bindings.abroad.get(stage)) {
            (Some((.., None)), Some(holder), _) if holder.lock().subscriber.is_some() => {
                let terms = terms_for(self.routes, holder, &path_at_stage);
                let may_ask = terms.is_none() || self.access.may_read(&holder.identity, &path_at_stage);
                (may_ask.then_some(Holder::Here(holder)), terms)
            }
            (Some((.., Some(node))), _, Some((_, binding))) => {
                let terms = binding.matches(&path_at_stage).then(|| Terms::of(&Message::new(path, &[]), []));
                (Some(Holder::On(node)), terms)
            }
            _ => (None, None),
        };
        Desk { stage: stage.clone(), path: path.into(), path_at_stage, holder, terms }
    }

    /// Brings a message to its next stage.
    fn present(&mut self, mut traveller: Traveller, desk: &Desk<'_>) {
        let Some(station) = self.stages.stations.get_mut(&desk.stage) else { return };
        let loss = match (desk.holder, &desk.terms) {
            (None, _) => Loss::StageAbsent,
            (_, None) if !station.is_blocked(&traveller) => {
                traveller.journey.passed += 1;
                return self.moving.push_back(traveller);
            }
            _ if station.bytes() >= self.services.limits.max_outbox_size => Loss::StageFull,
            (_, None) => return station.keep(traveller, None),
            // MQTT cannot carry so long a topic.
            _ if desk.path_at_stage.len() > u16::MAX.into() => Loss::TooLarge,
            (Some(holder), Some(terms)) => {
                let number = station.next_number();
                let mesh = self.routes.mesh.filter(|_| matches!(holder, Holder::On(_)));
                let asked = (number, mesh.map(|mesh| mesh.id()));
                let question =
                    question::ask(&traveller.journey, &desk.path_at_stage, asked, &mut self.properties);
                let sent = match holder {
                    Holder::Here(holder) => put(holder, question, terms.clone(), &mut self.encodings),
                    Holder::On(node) => mesh
                        .map_or(Err(Loss::StageAbsent), |mesh| mesh.ask(node, &desk.stage, number, question)),
                };
                match sent {
                    Ok(()) => return station.keep(traveller, Some(self.now)),
                    Err(loss) => loss,
                }
            }
        };
        self.ends.push(strand(traveller, station, loss, self.services));
    }

    /// Gives up on the messages that a stage will not answer, now that `connection` holds it.
    fn review(&mut self, stage: &str, connection: Option<Connection>) {
        let Some(station) = self.stages.stations.get_mut(stage) else { return };
        let has_left = std::mem::replace(&mut station.asked, connection) != connection;
        let loss = if has_left { Loss::StageAbsent } else { Loss::StageSilent };
        while (has_left || station.is_overdue(self.now))
            && let Some(number) = station.oldest()
            && let Some(traveller) = station.settle(number, None, None, &mut self.moving)
        {
            self.ends.push(strand(traveller, station, loss, self.services));
        }
    }

    /// Parts a broadcast that has passed its sender's stages.
    fn fork(&mut self, Traveller { journey: Journey { plan, message, .. }, session, promise }: Traveller) {
        let mut route = Route::default();
        route.resolve(self.routes, self.access, Some(&session), message.path());
        let branch = |to: &str, reach| {
            let stages = self.routes.bindings.chain(to).iter().rev().cloned().collect();
            let plan = Plan::new(&plan.sender, &plan.from, to, stages, reach);
            let journey = Journey { plan, passed: 0, message: message.clone() };
            Traveller { journey, session: session.clone(), promise: promise.clone() }
        };
        self.ends.push(End::arrived(branch(BROADCAST_GROUP, Reach::Rest)));
        for group in chained_groups(&route, &self.routes.bindings) {
            promise.iter().for_each(Promise::add_journey);
            // In front, so that its sender's later messages to that group stay behind it.
            self.moving.push_front(branch(group, Reach::Group));
        }
    }
}

/// How a holder has subscribed to a path at its stage, if it has.
pub(super) fn terms_for(routes: &Routes, holder: &Session, path_at_stage: &str) -> Option<Terms> {
    let subscriber = holder.lock().subscriber;
    let mut matching = Vec::new();
    routes.visit(path_at_stage, |hits| {
        matching.extend(hits.iter().filter(|(id, _)| Some(*id) == subscriber).map(|(_, matched)| *matched));
    });
    (!matching.is_empty()).then(|| Terms::of(&Message::new(path_at_stage, &[]), &matching))
}

/// Puts a question in a holder's outbox.
pub(super) fn put(
    holder: &Session,
    question: Message<'_>,
    terms: Terms,
    encodings: &mut Encodings,
) -> Result<(), Loss> {
    match &mut holder.lock().link {
        None => Err(Loss::StageAbsent),
        Some(link) if holder.is_full(link) => Err(Loss::StageFull),
        Some(link) => {
            match link.send_run(&mut Run::new(&[question], encodings), terms, false, holder.services) {
                0 => Err(why_unsent(&question)),
                _ => Ok(()),
            }
        }
    }
}

pub(super) fn connection_of(holder: &Session) -> Option<Connection> {
    let state = holder.lock();
    state.link.is_some().then_some((holder.id, state.epoch, None))
}

#[cold]
fn strand(traveller: Traveller, station: &mut Station, loss: Loss, services: &Services) -> End {
    if loss == Loss::StageDropped {
        services.counters.dropped(loss).add(1);
        return End::stopped(traveller, Verdict::Taken);
    }
    let stage = traveller.journey.next_stage().map_or("", |stage| stage);
    station.losses.record(services, format_args!("stage {stage:?}"), loss, 1);
    let verdict = if loss == Loss::StageFull { Verdict::Unstored(loss) } else { Verdict::Stranded(loss) };
    End::stopped(traveller, verdict)
}
