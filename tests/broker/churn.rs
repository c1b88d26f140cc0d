//! Routing while subscriptions come and go, held against a plain model. `SEED` picks another run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;

use crate::addresses::diagonal;
use crate::support::*;

#[test]
fn routing_agrees_with_a_plain_model() {
    let mut random = Rng::with_seed(knob("SEED", 16));
    let broker = Broker::with("[groups]\na = 1\n[topics]\nb = 2");
    let mut actors: Vec<_> = (0..5).map(|index| Actor::join(&broker, index)).collect();
    let mut hog = broker.connect("hog");

    for step in 1..=8_000 {
        let index = random.usize(..actors.len());
        let actor = &mut actors[index];
        match random.u8(..100) {
            0 => *actor = Actor::join(&broker, index),
            // Leaves only a few numbers free, or frees them all, so that names land in both tables.
            1 => {
                drop(hog.subscribe_with(&diagonal("hog", random.usize(251..256)), packets::options(0), None))
            }
            2 => hog = broker.connect("hog"),
            3..35 => actor.subscribe(&mut random, step),
            35..55 => actor.unsubscribe(&mut random),
            _ => {
                let path =
                    random_path(&mut random, &["a", "b", "c", "d", "", "*", "$x"], &["a", "b", "c", ""]);
                let message = Message::new(path, step.to_string()).qos(random.u8(..3));
                actor.client.publish(message.clone());
                for (receiver, actor) in actors.iter_mut().enumerate() {
                    actor.check(&message, receiver == index);
                }
            }
        }
    }
    for actor in &mut actors {
        actor.client.expect_nothing();
    }
}

#[test]
fn churn_on_other_threads_neither_loses_nor_misdirects_a_message() {
    const MESSAGES: usize = 60_000;
    let broker = &Broker::with("workers = 4");
    let mut steady = broker.subscriber("steady", "+/t", 0);
    let done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for group in 0..3 {
            scope.spawn(move || {
                let (mut client, path) = (broker.connect(""), format!("g{group}/t"));
                while !done.load(Relaxed) {
                    client.subscribe(&path, 0);
                    client.unsubscribe(&path);
                    assert!(client.drain().iter().all(|message| message.number() % 3 == group));
                }
            });
        }
        let messages = (0..MESSAGES).map(|number| Message::numbered(format!("g{}/t", number % 3), number, 0));
        let published = scope.spawn(|| broker.publish_all(messages)).join();
        done.store(true, Relaxed);
        published.unwrap();
    });
    steady.expect_numbers(0..MESSAGES);
}

/// A client, and what the model knows of it.
struct Actor {
    client: Client,
    subscriptions: BTreeMap<String, (SubscriptionOptions, u32)>,
}

impl Actor {
    fn join(broker: &Broker, index: usize) -> Self {
        Self { client: broker.connect(Login::new(&format!("actor-{index}"))), subscriptions: BTreeMap::new() }
    }

    fn subscribe(&mut self, random: &mut Rng, id: u32) {
        let mut filter = random_path(random, &["a", "b", "c", "", "*", "$x", "+", "+"], &["a", "b", "", "+"]);
        match random.u8(..30) {
            0 => filter = "#".into(),
            1..5 => filter += "/#",
            _ => {}
        }
        let qos = random.u8(..3);
        let options = SubscriptionOptions { no_local: random.u8(..4) == 0, ..packets::options(qos) };
        assert_eq!(self.client.subscribe_with(&[&filter], options, Some(id)), [qos]);
        self.subscriptions.insert(filter, (options, id));
    }

    fn unsubscribe(&mut self, random: &mut Rng) {
        if let Some(filter) = random.choice(self.subscriptions.keys()).cloned() {
            assert_eq!(self.client.unsubscribe(&filter), 0);
            self.subscriptions.remove(&filter);
        }
    }

    /// Reads what the model says is due. A message too many fails the check after this one.
    fn check(&mut self, sent: &Message, is_own: bool) {
        let mut due = BTreeMap::<String, (u8, Vec<u32>)>::new();
        for (filter, (options, id)) in &self.subscriptions {
            let topic = arriving_topic(&sent.topic, filter);
            if matches(filter, &topic) && !(is_own && options.no_local) {
                let (qos, ids) = due.entry(topic).or_default();
                *qos = sent.qos.min(options.max_qos as u8).max(*qos);
                ids.push(*id);
                ids.sort_unstable();
            }
        }
        let mut arrived = BTreeMap::new();
        for _ in 0..due.len() {
            let message = self.client.message();
            assert_eq!(message.payload, sent.payload, "{message:?} is left over from an earlier step");
            arrived.insert(message.topic, (message.qos, message.subscription_ids));
        }
        assert_eq!(arrived, due, "{} to {:?}", sent.topic, self.subscriptions.keys());
    }
}

fn random_path(random: &mut Rng, groups: &[&str], levels: &[&str]) -> String {
    let mut path = vec![*random.choice(groups).unwrap()];
    let depth = random.choice([0, 1, 1, 1, 2]).unwrap();
    path.extend((0..depth).map(|_| *random.choice(levels).unwrap()));
    if path == [""] { "a".into() } else { path.join("/") }
}

/// A broadcast takes the group that the filter names, if it names an ordinary one.
fn arriving_topic(published: &str, filter: &str) -> String {
    let group = filter.split('/').next().unwrap();
    match published.strip_prefix("*/") {
        Some(topic) if !group.starts_with(['+', '#', '$']) => format!("{group}/{topic}"),
        _ => published.into(),
    }
}

fn matches(filter: &str, path: &str) -> bool {
    if path.starts_with('$') && filter.starts_with(['+', '#']) {
        return false;
    }
    let mut levels = path.split('/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if !levels.next().is_some_and(|level| wanted == "+" || wanted == level) {
            return false;
        }
    }
    levels.next().is_none()
}
