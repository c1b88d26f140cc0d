//! Kills the broker at random under QoS 1 and 2 load, with clients that keep their side of the
//! protocol. `KILLS` sets how often, and `SEED` picks other moments.

use std::collections::{HashSet, VecDeque};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use crate::support::*;

const WINDOW: usize = 16;
const SHUTTING_DOWN: u8 = 0x8B;

#[test]
fn kills_lose_double_and_reorder_nothing() {
    interrupt_load(knob("KILLS", 12), Some(Signal::KILL));
}

#[test]
fn clean_stops_lose_double_and_reorder_nothing() {
    interrupt_load(4, Some(Signal::TERM));
}

#[test]
fn cut_connections_lose_double_and_reorder_nothing() {
    interrupt_load(12, None);
}

/// Ends each round of load with `signal`, or else by cutting every connection.
fn interrupt_load(rounds: u64, signal: Option<Signal>) {
    let mut random = fastrand::Rng::with_seed(knob("SEED", 16));
    let mut broker = Broker::start();
    let mut publishers = [0, 1, 2, 3].map(Publisher::new);
    let mut subscribers = [("steady", "load/+"), ("member", "$share/crew/load/+"), ("fitful", "load/+")]
        .map(|(id, filter)| Subscriber::new(broker.absent_subscriber(id, filter, 2)));

    for _ in 0..rounds {
        thread::scope(|scope| {
            let mut sockets = Vec::new();
            let mut join = |login: &Login| {
                let client = resume(&broker, login);
                sockets.push(client.stream.try_clone().unwrap());
                client
            };
            for publisher in &mut publishers {
                let client = join(&publisher.login);
                scope.spawn(|| publisher.run(client, usize::MAX));
            }
            // Some subscribers often stay away, so that there is also a backlog.
            for subscriber in &mut subscribers[..random.usize(1..=3)] {
                let client = join(&subscriber.login);
                scope.spawn(|| subscriber.run(client, [usize::MAX; 4]));
            }
            thread::sleep(Duration::from_millis(random.u64(..300)));
            match signal {
                Some(signal) => broker.stop(signal),
                None => sockets.iter().for_each(|socket| socket.shutdown(Shutdown::Both).unwrap()),
            }
        });
        if signal.is_some() {
            broker.start_again();
            publishers.iter().for_each(|publisher| publisher.check_retained(&broker));
        } else {
            broker.wait_for_metric("topic16_connections", 0);
        }
    }

    let totals = publishers.each_ref().map(|publisher| publisher.sent + WINDOW);
    for (publisher, total) in publishers.iter_mut().zip(totals) {
        publisher.run(resume(&broker, &publisher.login), total);
        assert!(publisher.unfinished.is_empty());
    }
    for subscriber in &mut subscribers {
        subscriber.run(resume(&broker, &subscriber.login), totals);
        assert_eq!(subscriber.received, totals);
    }
    println!("{rounds} rounds; messages from each publisher: {totals:?}");
}

/// Does not wait for the CONNACK, since the kill may come first.
fn resume(broker: &Broker, login: &Login) -> Client {
    let mut client = Client::over(broker.socket("mqtt"), login.protocol());
    client.send(login.packet());
    client
}

/// Sends 0, 1, 2 and so on, retained. It repeats only what was never acknowledged, so a message
/// that is lost after its acknowledgement leaves a gap.
struct Publisher {
    login: Login,
    topic: String,
    qos: u8,
    sent: usize,
    acknowledged: usize,
    unfinished: VecDeque<usize>,
}

impl Publisher {
    fn new(index: u8) -> Self {
        let version = if index < 2 { Version::V500 } else { Version::V311 };
        let login = Login::new(&format!("publisher-{index}")).version(version).persistent();
        let (topic, qos) = (format!("load/{index}"), 1 + index % 2);
        Self { login, topic, qos, sent: 0, acknowledged: 0, unfinished: VecDeque::new() }
    }

    /// Returns when `total` messages are finished or the broker is gone.
    fn run(&mut self, mut client: Client, total: usize) {
        for &number in &self.unfinished {
            let repeat = Message { dup: true, ..self.message(number) }.packet(id_of(number));
            client.send(if number < self.acknowledged { packets::pubrel(id_of(number)) } else { repeat });
        }
        loop {
            while self.unfinished.len() < WINDOW && self.sent < total {
                client.send(self.message(self.sent).packet(id_of(self.sent)));
                self.unfinished.push_back(self.sent);
                self.sent += 1;
            }
            let Some(&oldest) = self.unfinished.front() else { return };
            match client.receive() {
                None | Some(Reply::Disconnect { code: SHUTTING_DOWN }) => return,
                Some(Reply::Connack(_)) => {}
                Some(Reply::Puback { id, code: 0 }) if id == id_of(oldest) => {
                    self.acknowledged += 1;
                    self.unfinished.pop_front();
                }
                Some(Reply::Pubrec { id, code: 0 }) if id == id_of(self.acknowledged) => {
                    self.acknowledged += 1;
                    client.send(packets::pubrel(id));
                }
                Some(Reply::Pubcomp { id, .. }) if id == id_of(oldest) => drop(self.unfinished.pop_front()),
                Some(other) => panic!("{}: {other:?} with {:?} unfinished", self.topic, self.unfinished),
            }
        }
    }

    fn check_retained(&self, broker: &Broker) {
        if self.acknowledged > 0 {
            let retained = broker.subscriber("", &self.topic, 0).message().number();
            // A QoS 1 message that is sent again may be older, but is never an acknowledged one.
            assert!((self.acknowledged - 1..self.sent).contains(&retained), "{}: {retained}", self.topic);
        }
    }

    fn message(&self, number: usize) -> Message {
        Message::numbered(&self.topic, number, number % 300).qos(self.qos).retained()
    }
}

/// Few enough ids that each is soon used again, which would expose any that the broker kept.
fn id_of(number: usize) -> u16 {
    (number % (2 * WINDOW) + 1) as u16
}

struct Subscriber {
    login: Login,
    /// How many messages have arrived from each publisher.
    received: [usize; 4],
    /// QoS 2 packet ids that await their PUBREL.
    unreleased: HashSet<u16>,
}

impl Subscriber {
    fn new(login: Login) -> Self {
        Self { login, received: [0; 4], unreleased: HashSet::new() }
    }

    /// Returns when `totals` have arrived or the broker is gone.
    fn run(&mut self, mut client: Client, totals: [usize; 4]) {
        while self.received != totals {
            match client.receive() {
                None | Some(Reply::Disconnect { code: SHUTTING_DOWN }) => return,
                Some(Reply::Connack(welcome)) => assert!(welcome.session_present || welcome.code != 0),
                Some(Reply::Publish(message)) => {
                    if message.qos == 1 || self.unreleased.insert(message.id) {
                        self.take(&message);
                    }
                    client.acknowledge(&message);
                }
                Some(Reply::Pubrel { id, .. }) => {
                    self.unreleased.remove(&id);
                    client.send(packets::pubcomp(id));
                }
                Some(other) => panic!("a subscriber got {other:?}"),
            }
        }
    }

    fn take(&mut self, message: &Message) {
        let next = &mut self.received[message.topic["load/".len()..].parse::<usize>().unwrap()];
        let is_allowed_repeat = message.qos == 1 && message.number() < *next;
        if !is_allowed_repeat {
            assert_eq!(message.number(), *next, "{} at QoS {}", message.topic, message.qos);
            *next += 1;
        }
    }
}
