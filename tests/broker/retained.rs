//! Retained messages: kept, replaced, replayed in full and in order, expired, and limited.

use std::collections::{HashMap, HashSet};
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

#[test]
fn the_last_value_is_replayed_and_an_empty_one_clears_it() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut live = broker.subscriber(Login::new("live").version(version), "a/b", 2);
        live.publish_all(["old", "new"].map(|text| Message::new("a/b", text).qos(1).retained()));
        live.publish(Message::new("a/b", "not retained").qos(1));
        for text in ["old", "new", "not retained"] {
            assert!(!live.expect("a/b", text).retain);
        }
        for granted in 0..3 {
            let replayed = broker.subscriber(Login::new("late").version(version), "a/b", granted).message();
            assert_eq!((replayed.text(), replayed.retain, replayed.qos), ("new", true, granted.min(1)));
        }
        live.publish(Message::new("a/b", "").retained());
        live.expect("a/b", "");
        broker.subscriber("late", "#", 0).expect_nothing();
    }
}

#[test]
fn retain_handling_decides_when_to_replay() {
    let broker = Broker::start();
    broker.publish(Message::new("a/b", "x").retained());
    let (replay, none): (&[&str], &[&str]) = (&["a/b"], &[]);
    for (retain_handling, first_and_second) in [
        (RetainHandling::SendAtSubscribe, [replay, replay]),
        (RetainHandling::SendAtSubscribeIfNotExist, [replay, none]),
        (RetainHandling::DoNotSend, [none, none]),
    ] {
        let mut client = broker.connect("client");
        for topics in first_and_second {
            client.subscribe_with(
                &["a/+"],
                SubscriptionOptions { retain_handling, ..packets::options(0) },
                None,
            );
            client.expect_topics(topics);
        }
    }
}

#[test]
fn retain_as_published_keeps_the_flag_on_live_messages() {
    let broker = Broker::start();
    let mut bridge = broker.connect("bridge");
    bridge.subscribe_with(
        &["a/b"],
        SubscriptionOptions { retain_as_published: true, ..packets::options(1) },
        None,
    );
    for (qos, retain) in [(0, true), (0, false), (1, true), (1, false)] {
        broker.publish(Message { retain, ..Message::new("a/b", "x").qos(qos) });
        assert_eq!(bridge.message().retain, retain);
    }
}

#[test]
fn a_replay_follows_the_suback_and_carries_the_subscription_identifier() {
    let broker = Broker::start();
    broker.publish(Message::new("a/b", "x").retained());
    let mut client = broker.connect(Login::new("client").persistent());
    client.send(packets::subscribe(1, &["a/#"], packets::options(0), Some(42)));
    assert_eq!(client.receive(), Some(Reply::Suback { id: 1, codes: vec![0] }));
    assert_eq!(client.message().subscription_ids, [42]);
}

#[test]
fn all_of_12_500_qos_1_messages_are_replayed() {
    let broker = Broker::start();
    broker.publish_all(states(12_500, 1, 0));
    for login in [Login::new("clean").version(Version::V311), Login::new("durable").persistent()] {
        expect_states(&mut broker.subscriber(login, "state/#", 1), 12_500);
    }
}

#[test]
fn a_replay_far_larger_than_the_outbox_waits_for_a_reader_that_pauses() {
    let broker = Broker::with("[limits]\nmax_outbox_size = '1MiB'\nmax_queue_size = '1MiB'");
    broker.publish_all(states(20_000, 1, 1_000));
    let readers = [0, 1].map(|qos| broker.subscriber("", "state/#", qos));
    sleep(Duration::from_millis(500));
    for mut reader in readers {
        expect_states(&mut reader, 20_000);
    }
}

#[test]
fn a_replay_never_delivers_an_older_value_after_a_newer_one() {
    const TOPICS: usize = 3_000;
    let value = |topic, number, qos| Message::numbered(format!("state/{topic}"), number, 4 * KIB).qos(qos);
    // Retained or not, and at either QoS, the live message is the newer.
    for (stored_qos, live_qos, retain) in
        [(0, 0, true), (1, 0, true), (0, 1, true), (1, 1, false), (0, 0, false)]
    {
        let broker = Broker::start();
        broker.publish_all((0..TOPICS).map(|topic| value(topic, 0, stored_qos).retained()));
        let mut reader = broker.subscriber("reader", "state/#", 1);
        broker.publish_all(
            (0..TOPICS).step_by(10).map(|topic| Message { retain, ..value(topic, 1, live_qos) }),
        );

        let mut latest = HashMap::new();
        let mut note = |message: Message| {
            let earlier = latest.insert(message.topic.clone(), message.number());
            assert!(
                earlier <= Some(message.number()),
                "{} in {:?}",
                message.topic,
                (stored_qos, live_qos, retain)
            );
            latest.len()
        };
        while note(reader.message()) < TOPICS {}
        for message in reader.drain() {
            note(message);
        }
        while latest.values().sum::<usize>() < TOPICS / 10 {
            let message = reader.message();
            assert_eq!(latest.insert(message.topic.clone(), message.number()), Some(0));
        }
    }
}

#[test]
fn subscribing_while_a_value_changes_ends_on_its_last_value() {
    let broker = Broker::with("workers = 4");
    let mut publisher = broker.connect("publisher");
    for round in 0..200 {
        let mut reader = broker.connect("reader");
        let values = Message::series("a/b", 0, round * 50..round * 50 + 50, 0);
        publisher.send_bytes(
            &values.flat_map(|value| publisher.encode(value.retained().packet(0))).collect::<Vec<_>>(),
        );
        reader.subscribe("a/b", 0);
        publisher.ping();
        let mut seen = vec![reader.message().number()];
        seen.extend(reader.drain().iter().map(Message::number));
        assert!(seen.is_sorted() && seen.last() == Some(&(round * 50 + 49)), "{seen:?}");
    }
}

#[test]
fn a_replay_to_a_persistent_session_is_not_cut_short_by_a_reconnection() {
    let broker = Broker::start();
    broker.publish_all(states(2_000, 1, 0));
    let login = Login::new("flaky").persistent().receive_maximum(10);
    broker.subscriber(&login, "state/#", 1).reset();
    expect_states(&mut broker.connect(login), 2_000);
}

#[test]
fn a_replay_to_a_persistent_session_is_not_cut_short_by_a_crash() {
    let mut broker = Broker::start();
    broker.publish_all(states(2_000, 1, 0));
    let login = Login::new("flaky").persistent().receive_maximum(10);
    let _flaky = broker.subscriber(&login, "state/#", 1);
    broker.restart(Signal::KILL);
    let mut client = broker.connect(login);
    let mut missing: HashSet<_> = (0..2_000).collect();
    while !missing.is_empty() {
        missing.remove(&client.message().number());
    }
}

#[test]
fn a_replay_brings_the_topics_that_changed_while_its_session_was_away() {
    let broker = Broker::start();
    broker.publish_all(states(100, 1, 0));
    let login = Login::new("flaky").persistent().receive_maximum(10);
    broker.subscriber(&login, "state/#", 1).disconnect();
    broker.publish_all(states(100, 0, 0));
    let mut client = broker.connect(login);
    let mut missing: HashSet<_> = (0..100).collect();
    while !missing.is_empty() {
        missing.remove(&client.message().number());
    }
}

#[test]
fn a_replay_that_waits_for_room_in_the_queues_goes_on_when_there_is_some() {
    let broker = Broker::with("[limits]\nmax_total_queue_size = '100KiB'");
    broker.publish_all(states(20, 1, 10 * KIB));
    broker.absent_subscriber("hog", "a/b", 1);
    broker.publish(Message::numbered("a/b", 0, 95 * KIB).qos(1));
    let mut reader = broker.subscriber("reader", "state/#", 1);
    reader.ping();
    broker.connect("hog");
    expect_states(&mut reader, 20);
}

#[test]
fn a_subscription_that_changes_during_its_replay_stays_changed() {
    let mut broker = Broker::start();
    broker.publish_all(states(3, 1, 0));
    let login = Login::new("client").persistent().receive_maximum(1);
    let mut client = broker.subscriber(&login, "state/#", 1);
    let options = SubscriptionOptions { retain_handling: RetainHandling::DoNotSend, ..packets::options(2) };
    client.subscribe_with(&["state/#"], options, None);
    expect_states(&mut client, 3);
    client.disconnect();
    broker.restart(Signal::TERM);
    broker.publish(Message::new("state/new", "x").qos(2));
    assert_eq!(broker.connect(login).expect("state/new", "x").qos, 2);
}

#[test]
fn tens_of_thousands_of_filters_may_be_subscribed_to_again_at_once() {
    const FILTERS: usize = 60_000;
    let broker = Broker::start();
    broker.publish_all(states(FILTERS, 0, 0));
    let filters: Vec<_> = (0..FILTERS).map(|number| format!("state/{number}")).collect();
    let mut client = broker.connect("client");
    for retain_handling in [RetainHandling::DoNotSend, RetainHandling::SendAtSubscribe] {
        client.subscribe_with(&filters, SubscriptionOptions { retain_handling, ..packets::options(0) }, None);
    }
    client.expect_numbers(0..FILTERS);
}

#[test]
fn a_replay_goes_on_behind_a_backlog_that_has_expired() {
    let broker = Broker::start();
    broker.publish_all(states(1, 1, 0));
    let login = broker.absent_subscriber("client", "a/b", 1);
    let expiring = |message: Message| message.with(|properties| properties.message_expiry_interval = Some(0));
    broker.publish_all(Message::series("a/b", 1, 0..40, 512 * KIB).map(expiring));
    broker.subscriber(login, "state/#", 1).expect_numbers([0]);
}

#[test]
fn expired_messages_are_freed_with_no_subscriber_to_prompt_it() {
    let mut broker = Broker::start();
    let expiring = |message: Message| message.with(|properties| properties.message_expiry_interval = Some(1));
    broker.publish_all(states(100, 1, 100).map(expiring));
    broker.publish(Message::new("state/7", "replaced by one that lasts").qos(1).retained());
    broker.wait_for_metric("topic16_retained_messages", 1);
    assert!(broker.metric("topic16_retained_bytes") < 1_000);

    broker.publish(expiring(Message::new("state/8", "expires after the restart").qos(1).retained()));
    broker.restart(Signal::KILL);
    broker.wait_for_metric("topic16_retained_messages", 1);
    broker.subscriber("late", "#", 0).expect_topics(&["state/7"]);
}

#[test]
fn at_a_limit_new_topics_are_refused_while_old_ones_may_change() {
    for (key, value) in [("max_retained_messages", "3"), ("max_retained_size", "35000")] {
        let broker = Broker::with(&format!("[limits]\n{key} = {value}"));
        let mut publisher = broker.connect("hoarder");
        assert_eq!(publisher.try_publish_all(states(4, 1, 10_000))[3], 0x97);
        assert_eq!((broker.metric("topic16_retained_messages"), broker.dropped("retained_full")), (3, 1));
        broker.wait_for_log(&["\"hoarder\"", &format!("limits.{key}")]);

        publisher.publish_all(states(3, 1, 10_000));
        publisher.publish(Message::new("state/0", "").qos(1).retained());
        publisher.publish_all(states(4, 1, 10_000).skip(3));
        broker.subscriber("late", "#", 0).expect_topics(&["state/1", "state/2", "state/3"]);
    }
}

/// A retained message on each of `count` topics.
pub fn states(count: usize, qos: u8, size: usize) -> impl Iterator<Item = Message> {
    (0..count)
        .map(move |number| Message::numbered(format!("state/{number}"), number, size).qos(qos).retained())
}

/// Expects each of `count` [`states`] once.
#[track_caller]
pub fn expect_states(client: &mut Client, count: usize) {
    let mut missing: HashSet<_> = (0..count).collect();
    while !missing.is_empty() {
        let message = client.message();
        assert_eq!(message.topic, format!("state/{}", message.number()));
        assert!(message.retain && missing.remove(&message.number()), "{}", message.topic);
    }
    client.expect_nothing();
}
