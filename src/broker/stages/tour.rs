//! One go at the stages, in which every message that can move goes as far as it can.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use compact_str::CompactString;
use topic16_core::BROADCAST_GROUP;

use super::{
    Promise, Reach, Stages, Traveller,
    arrival::End,
    detour::{Errand, chained_groups},
    journey::{Journey, Plan},
    question::{self, Answer},
    station::{Connection, Station},
};
use crate::{
    access::Access,
    broker::{
        Broker, Verdict,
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
    holder: Option<&'a Session>,
    /// `None` if the holder has not subscribed to the path.
    terms: Option<Terms>,
}

impl Broker {
    /// Ends the journeys that wait for a stage that has left or is silent.
    pub(in crate::broker) fn attend_to_stages(&'static self) {
        self.tour(|tour| {
            for stage in tour.stages.stations.keys().cloned().collect::<Vec<_>>() {
                let connection = tour.routes.bindings.holder(&stage).and_then(|holder| connection_of(holder));
                tour.review(&stage, connection);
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
            Errand::Answer(Answer { stage, number, payload }) => {
                let Some(station) = self.stages.stations.get_mut(stage) else { return };
                if station.asked.is_some_and(|(asked, _)| asked == publisher.id)
                    && let Some(dropped) = station.settle(number, payload, Some(self.now), &mut self.moving)
                {
                    self.services.counters.dropped(Loss::StageDropped).add(1);
                    self.ends.push(End::stopped(dropped, Verdict::Taken));
                }
            }
        }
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
        let holder = self.routes.bindings.holder(stage).map(|holder| &**holder);
        let connection = holder.and_then(connection_of);
        self.stages.stations.entry_ref(stage).or_insert_with(|| Station::new(self.now));
        self.review(stage, connection);

        let subscriber = holder.and_then(|holder| holder.lock().subscriber);
        let mut matching = Vec::new();
        self.routes.visit(&path_at_stage, |hits| {
            matching
                .extend(hits.iter().filter(|(id, _)| Some(*id) == subscriber).map(|(_, matched)| *matched));
        });
        let question = Message::new(&path_at_stage, &[]);
        let terms = (!matching.is_empty()).then(|| Terms::of(&question, &matching));
        let holder = holder.filter(|holder| {
            connection.is_some()
                && subscriber.is_some()
                && (terms.is_none() || self.access.may_read(&holder.identity, &path_at_stage))
        });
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
                let question =
                    question::ask(&traveller.journey, &desk.path_at_stage, number, &mut self.properties);
                let question = [question];
                let mut run = Run::new(&question, &mut self.encodings);
                match &mut holder.lock().link {
                    None => Loss::StageAbsent,
                    Some(link) if holder.is_full(link) => Loss::StageFull,
                    Some(link) => match link.send_run(&mut run, terms.clone(), false, self.services) {
                        0 => why_unsent(&question[0]),
                        _ => return station.keep(traveller, Some(self.now)),
                    },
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

fn connection_of(holder: &Session) -> Option<Connection> {
    let state = holder.lock();
    state.link.is_some().then_some((holder.id, state.epoch))
}

#[cold]
fn strand(traveller: Traveller, station: &mut Station, loss: Loss, services: &Services) -> End {
    let stage = traveller.journey.next_stage().map_or("", |stage| stage);
    station.losses.record(services, format_args!("stage {stage:?}"), loss, 1);
    let verdict = if loss == Loss::StageFull { Verdict::Unstored(loss) } else { Verdict::Stranded(loss) };
    End::stopped(traveller, verdict)
}
