//! A store that cannot grow, made so by a limit on the size of the broker's files.

use std::collections::BTreeSet;

use crate::support::*;

const SIZE: usize = 64 * KIB;

#[test]
fn nothing_is_acknowledged_that_was_not_stored_and_qos_0_flows_on() {
    let mut broker = Broker::start();
    let sleeper = broker.absent_subscriber("sleeper", "a/b", 1);
    let mut live = broker.subscriber("live", "c/d", 0);
    let acknowledged = fill(&broker, |number| Message::numbered("a/b", number, SIZE).qos(1));

    let mut old = broker.connect(Login::new("old").version(Version::V311));
    old.send(Message::numbered("a/b", 9_999, 8 * MIB).qos(1).packet(1));
    old.expect_closed();
    broker.publish_all(Message::series("c/d", 0, 0..1_000, 0));
    live.expect_numbers(0..1_000);

    broker.restart(Signal::KILL);
    broker.connect(sleeper).expect_numbers(0..acknowledged);
}

#[test]
fn acknowledged_retained_messages_outlast_a_full_disk() {
    let mut broker = Broker::start();
    let acknowledged =
        fill(&broker, |number| Message::numbered(format!("a/{number}"), number, SIZE).qos(2).retained());
    broker.restart(Signal::KILL);
    let mut late = broker.subscriber("late", "a/+", 0);
    let mut missing = BTreeSet::from_iter(0..acknowledged);
    while !missing.is_empty() {
        missing.remove(&late.message().number());
    }
}

#[test]
fn the_store_recovers_by_itself_once_there_is_room() {
    let mut broker = Broker::start();
    let sleeper = broker.absent_subscriber("sleeper", "a/b", 1);
    let acknowledged = fill(&broker, |number| Message::numbered("a/b", number, SIZE).qos(1));

    broker.limit(Resource::Fsize, None);
    eventually("the broker is healthy", || broker.get("/healthz").status == 200);
    broker.publish(Message::new("a/b", "after").qos(1));
    broker.restart(Signal::KILL);

    let mut sleeper = broker.connect(sleeper);
    sleeper.expect_numbers(0..acknowledged);
    // The refused message was promised to nobody, but its publisher may not count on its loss.
    let mut next = sleeper.message();
    if next.payload.len() == SIZE {
        assert_eq!(next.number(), acknowledged);
        next = sleeper.message();
    }
    assert_eq!(next.text(), "after");
}

#[test]
fn with_the_disk_full_a_persistent_session_resumes_and_clean_ones_keep_qos_1() {
    let broker = Broker::start();
    let display = broker.absent_subscriber("display", "c/d", 0);
    broker.absent_subscriber("sleeper", "a/b", 1);
    fill(&broker, |number| Message::numbered("a/b", number, SIZE).qos(1));
    let mut subscribers = [broker.subscriber(display, "c/d", 0), broker.subscriber("clean", "c/d", 2)];
    for qos in 0..3 {
        broker.publish(Message::new("c/d", "x").qos(qos));
        subscribers.iter_mut().for_each(|subscriber| drop(subscriber.expect("c/d", "x")));
    }
}

#[test]
fn a_full_disk_does_not_keep_the_broker_from_stopping() {
    let mut broker = Broker::start();
    broker.absent_subscriber("sleeper", "a/b", 1);
    fill(&broker, |number| Message::numbered("a/b", number, SIZE).qos(1));
    broker.signal(Signal::TERM);
    assert!(broker.wait().code().is_some());
}

/// Caps the store and publishes until it is full. Returns how many messages were acknowledged.
fn fill(broker: &Broker, message: impl Fn(usize) -> Message) -> usize {
    let size = broker.setup.path(Setup::STORE).metadata().unwrap().len();
    broker.limit(Resource::Fsize, Some(size + 4 * MIB as u64));
    let mut publisher = broker.connect("filler");
    let answers = (0..1_000).map(|number| {
        publisher.send(message(number).packet(number as u16 + 1));
        match publisher.receive() {
            Some(Reply::Puback { code, .. } | Reply::Pubrec { code, .. }) => code,
            // A QoS 2 message whose commit failed may be stored yet, so PUBREC cannot refuse it.
            Some(Reply::Disconnect { code }) if message(number).qos == 2 => code,
            other => panic!("expected an acknowledgement, got {other:?}"),
        }
    });
    let (acknowledged, code) = answers.enumerate().find(|&(_, code)| code >= 0x80).expect("a refusal");
    assert!(acknowledged > 0 && code == 0x97, "{code:#x} after {acknowledged} messages");

    eventually("the broker reports ill health", || broker.get("/healthz").status == 503);
    assert!(broker.metric("topic16_store_errors_total") > 0);
    broker.wait_for_log(&["store", "File too large"]);
    acknowledged
}
