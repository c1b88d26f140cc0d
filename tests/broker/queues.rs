//! QoS 1 and 2 messages that wait for a session: in order, on disk, and within limits.

use crate::support::*;

#[test]
fn all_that_was_acknowledged_reaches_an_absent_session_in_order() {
    let broker = Broker::start();
    for (version, qos) in [(Version::V310, 1), (Version::V311, 2), (Version::V500, 1)] {
        let login = broker.absent_subscriber("sleeper", "a/b", qos).version(version);
        broker.publish_all(Message::series("a/b", qos, 0..1_500, 0));
        assert_eq!(broker.metric("topic16_queued_messages"), 1_500);
        let mut client = broker.connect(login);
        client.expect_numbers(0..1_500);
        client.expect_nothing();
        eventually("every exchange is complete", || {
            client.ping();
            broker.metric("topic16_queued_messages") == 0
        });
        broker.wait_for_metric("topic16_queued_bytes", 0);
    }
}

#[test]
fn new_messages_wait_behind_the_backlog() {
    let broker = Broker::start();
    let login = broker.absent_subscriber("sleeper", "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..5_000, 500));
    std::thread::scope(|scope| {
        scope.spawn(|| broker.publish_all(Message::series("a/b", 1, 5_000..10_000, 500)));
        broker.connect(login).expect_numbers(0..10_000);
    });
}

#[test]
fn a_backlog_lives_on_disk_whether_its_session_is_absent_or_merely_slow() {
    const COUNT: usize = 10_000;
    for is_absent in [true, false] {
        let broker = Broker::start();
        let absent = is_absent.then(|| broker.absent_subscriber("absent", "a/b", 1));
        let slow = (!is_absent).then(|| broker.subscriber("slow", "a/b", 1));
        let mut publisher = broker.connect("publisher");
        let before = broker.rss();
        for first in (0..COUNT).step_by(200) {
            publisher.publish_all(Message::series("a/b", 1, first..first + 200, 15 * KIB));
        }
        assert!(broker.metric("topic16_queued_bytes") > 140 * MIB);
        eventually("the backlog has left memory", || broker.rss() < before + 70 * MIB);
        slow.unwrap_or_else(|| broker.connect(absent.unwrap())).expect_numbers(0..COUNT);
    }
}

#[test]
fn a_full_queue_keeps_its_backlog_and_subscriptions_and_refuses_more() {
    let broker = Broker::with("[limits]\nmax_queue_size = '100KiB'");
    let login = broker.absent_subscriber("sleeper", "a/b", 1);
    let mut publisher = broker.connect("publisher");
    let taken = count_taken(&publisher.try_publish_all(Message::series("a/b", 1, 0..200, KIB)));
    assert!((80..=100).contains(&taken), "{taken}");
    assert_eq!(publisher.try_publish(Message::numbered("a/b", 200, KIB).qos(2)), 0x97);
    assert_eq!(broker.dropped("queue_full"), 201 - taken);
    broker.wait_for_log(&["client \"sleeper\"", "dropping messages", "limits.max_queue_size"]);

    let mut other = broker.subscriber("other", "a/b", 1);
    assert_eq!(publisher.try_publish(Message::numbered("a/b", 201, KIB).qos(1)), 0, "somebody took it");
    other.expect_numbers([201]);

    let mut sleeper = broker.connect(login);
    sleeper.expect_numbers(0..taken);
    sleeper.expect_nothing();
    publisher.publish(Message::numbered("a/b", 202, KIB).qos(1));
    sleeper.expect_numbers([202]);
}

#[test]
fn a_message_that_does_not_fit_takes_none_of_its_burst_with_it() {
    let broker = Broker::with("[limits]\nmax_queue_size = '32KiB'");
    let login = broker.absent_subscriber("sleeper", "a/b", 1);
    let sizes = [20_000, 15_000, 5, 15_000, 5].into_iter().enumerate();
    let burst = sizes.map(|(number, size)| Message::numbered("a/b", number, size).qos(1));
    assert_eq!(broker.connect("publisher").try_publish_all(burst), [0, 0x97, 0, 0x97, 0]);
    broker.connect(login).expect_numbers([0, 2, 4]);
}

#[test]
fn all_queues_share_a_bound_that_holds_across_a_restart() {
    let mut broker = Broker::with("[limits]\nmax_total_queue_size = '100KiB'");
    broker.absent_subscriber("first", "a/first", 1);
    let second = broker.absent_subscriber("second", "a/second", 1);
    broker.publish_all(Message::series("a/first", 1, 0..60, KIB));
    broker.restart(Signal::KILL);

    let mut publisher = broker.connect("publisher");
    let taken = count_taken(&publisher.try_publish_all(Message::series("a/second", 1, 0..60, KIB)));
    assert!((20..=40).contains(&taken), "{taken}");
    assert_eq!(broker.dropped("queue_full"), 60 - taken);
    broker.wait_for_log(&["client \"second\"", "limits.max_total_queue_size"]);

    broker.connect("first").disconnect();
    broker.wait_for_metric("topic16_queued_messages", taken);
    publisher.publish(Message::numbered("a/second", taken, KIB).qos(1));
    broker.connect(second).expect_numbers(0..=taken);
}

#[test]
fn a_subscriber_that_keeps_up_is_served_while_absent_sessions_fill_the_shared_bound() {
    let broker = Broker::with("[limits]\nmax_total_queue_size = '100KiB'");
    broker.absent_subscriber("hog", "a/hog", 1);
    let mut publisher = broker.connect("publisher");
    assert!(publisher.try_publish_all(Message::series("a/hog", 1, 0..200, KIB)).contains(&0x97));
    let mut lively = broker.subscriber("lively", "a/b", 1);
    for number in 0..10 {
        publisher.publish(Message::numbered("a/b", number, 2 * KIB).qos(1));
        lively.expect_numbers([number]);
    }
    publisher.publish_all(Message::series("a/b", 1, 10..20, 100));
    lively.expect_numbers(10..20);
}

#[test]
fn each_message_of_a_mixed_burst_gets_its_own_answer_and_keeps_its_place() {
    let broker = Broker::with("[limits]\nmax_queue_size = '50KiB'");
    broker.absent_subscriber("full", "full/t", 1);
    broker.publish_all([Message::numbered("full/t", 0, 50 * KIB - 100).qos(1)]);
    let mut readers = [0, 1].map(|qos| broker.subscriber(format!("reader{qos}").as_str(), "heard/+", qos));
    let fates = [("heard/a", 0), ("heard/b", 0), ("unheard/t", 0x10), ("full/t", 0x97), ("$SYS/t", 0x87)];
    let mut random = fastrand::Rng::with_seed(1);
    let burst: Vec<_> =
        (0..250).map(|number| (number, fates[random.usize(..fates.len())], random.u8(..6).min(1))).collect();

    let messages = burst.iter().map(|&(number, (path, _), qos)| Message::numbered(path, number, 20).qos(qos));
    let codes: Vec<_> = burst.iter().map(|&(_, (_, code), qos)| if qos > 0 { code } else { 0 }).collect();
    assert_eq!(broker.connect("publisher").try_publish_all(messages), codes);
    for reader in &mut readers {
        reader
            .expect_numbers(burst.iter().filter(|(_, (_, code), _)| *code == 0).map(|(number, ..)| *number));
    }
}

#[test]
fn qos_0_does_not_wait_for_an_absent_session() {
    let broker = Broker::start();
    let login = broker.absent_subscriber("sleeper", "a/b", 1);
    broker.publish_all([Message::new("a/b", "fleeting"), Message::new("a/b", "kept").qos(1)]);
    let mut client = broker.connect(login);
    client.expect("a/b", "kept");
    client.expect_nothing();
}

/// How many messages were accepted before all the rest were refused as over quota.
#[track_caller]
fn count_taken(codes: &[u8]) -> usize {
    let taken = codes.iter().take_while(|&&code| code == 0).count();
    assert!(codes[taken..].iter().all(|&code| code == 0x97), "{codes:x?}");
    taken
}
