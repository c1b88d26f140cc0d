//! The broker's limits and timers, as a NATS client meets them.

use std::io::Write;
use std::thread::{self, sleep};
use std::time::Duration;

use super::{both, raw::Raw};
use crate::support::*;

#[test]
fn a_stopped_or_vanished_reader_never_touches_the_publisher_and_its_losses_are_counted() {
    const SENT: usize = 2000;
    let broker = Broker::with(&both("[limits]\nmax_outbox_size = '1MiB'"));
    let [mut stopped, mut lively] = [(); 2].map(|()| Raw::after(&broker, "SUB a 1\r\n"));
    let mut publisher = Raw::after(&broker, "");
    let portion = format!("PUB a 16384\r\n{}\r\n", "x".repeat(16 * KIB)).repeat(20);
    for _ in 0..SENT / 20 {
        publisher.expect(&portion, &[]);
        assert_eq!(lively.count(), 20);
    }
    broker.wait_for_log(&["client \"nats-", "dropping messages"]);
    let dropped = broker.dropped("outbox_full");
    assert!(dropped > 0);
    assert_eq!(stopped.count() + dropped, SENT);

    publisher.expect(&portion, &[]);
    drop(stopped);
    publisher.expect(&portion, &[]);
    assert_eq!(lively.count(), 40);
    eventually("its subscription is gone", || broker.subscriptions().iter().sum::<usize>() == 1);
}

#[test]
fn an_idle_client_is_pinged_and_closed_only_if_it_never_answers() {
    let broker = Broker::with(&both("[limits]\nmax_keep_alive = 1"));
    let mut client = Raw::after(&broker, "");
    assert_eq!(client.next().unwrap(), "PING");
    client.expect("PONG\r\n", &[]);
    let rest: Vec<_> = std::iter::from_fn(|| client.next()).collect();
    assert_eq!(rest, ["PING", "PING", "-ERR 'Stale Connection'"]);
}

#[test]
fn a_silent_stranger_and_one_connection_too_many_are_told_why() {
    let broker = Broker::with(&both("[limits]\nconnect_timeout = 2\nmax_connections = 1"));
    assert_eq!(Raw::dial(broker.address("nats")).until_pong(), ["-ERR 'Authentication Timeout'", "closed"]);
    broker.wait_for_metric("topic16_connections", 0);
    let _seated = Raw::after(&broker, "");
    assert_eq!(
        Raw::dial(broker.address("nats")).until_pong(),
        ["-ERR 'maximum connections exceeded'", "closed"]
    );
}

#[test]
fn a_subject_that_is_too_deep_is_refused_and_the_connection_stays() {
    let broker = Broker::with(&both("[limits]\nmax_topic_depth = 2"));
    Raw::after(&broker, "").expect(
        "SUB a.b.c 1\r\nPUB a.b.c 0\r\n\r\n",
        &[
            "-ERR 'Permissions Violation for Subscription to \"a.b.c\", too many tokens'",
            "-ERR 'Permissions Violation for Publish to \"a.b.c\", too many tokens'",
        ],
    );
    broker.wait_for_log(&["refused", "limits.max_topic_depth"]);
}

/// The bound is the same for MQTT, which has no reply as long as these.
#[test]
fn a_client_is_not_read_from_while_it_leaves_32_mebibytes_of_replies_unread() {
    const REQUESTS: usize = 24_000;
    let broker = Broker::with(&both(""));
    let mut hoarder = Raw::after(&broker, "");
    let before = broker.rss();
    let (mut socket, denied) = (hoarder.socket(), format!("PUB $SYS.{} 0\r\n\r\n", "x".repeat(4000)));
    let writer = thread::spawn(move || (0..REQUESTS).try_for_each(|_| socket.write_all(denied.as_bytes())));

    eventually("the replies pile up", || broker.metric("topic16_outbox_bytes") > 31 * MIB);
    sleep(Duration::from_millis(500));
    assert!(broker.metric("topic16_outbox_bytes") < 33 * MIB && !writer.is_finished());
    Raw::after(&broker, "");

    for _ in 0..REQUESTS {
        assert!(hoarder.next().unwrap().starts_with("-ERR 'Permissions Violation"));
    }
    writer.join().unwrap().unwrap();
    hoarder.expect("", &[]);
    assert!(broker.peak_rss() < before + 64 * MIB, "grew from {before} to {}", broker.peak_rss());
}
