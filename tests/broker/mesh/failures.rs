//! Partitions, and nodes that die or freeze.

use super::*;
use crate::support::KIB;

/// A - B - C - D - A, with a reader on C.
fn ring() -> ([Broker; 4], Client) {
    let a = node(&[], "");
    let (b, d) = (node(&[&a], ""), node(&[&a], ""));
    let c = node(&[&b, &d], "");
    let reader = c.subscriber("reader", "house/#", 2);
    await_mesh(&[&a, &b, &c, &d]);
    ([a, b, c, d], reader)
}

#[test]
fn a_ring_carries_on_past_a_frozen_node_and_then_a_killed_one() {
    let ([a, b, _c, mut d], mut reader) = ring();
    let mut publisher = a.connect("publisher");
    let mut send = |numbers| publisher.publish_all(Message::series("house/t", 2, numbers, KIB));
    let (frozen, killed) = (id(&b), id(&d));
    send(0..500);
    b.signal(Signal::STOP);
    send(500..1000);
    reader.expect_numbers(0..1000);
    await_state(&a, &frozen, "unreachable");

    b.signal(Signal::CONT);
    await_state(&a, &frozen, "up");
    send(1000..1500);
    d.stop(Signal::KILL);
    send(1500..2000);
    reader.expect_numbers(1000..2000);
    await_state(&a, &killed, "unreachable");
    reader.expect_nothing();
}

#[test]
fn a_frozen_node_stalls_no_local_traffic_and_gets_its_messages_when_it_thaws() {
    let (a, b, _cable) = pair("");
    let (mut near, mut far) = (a.subscriber("near", "house/#", 1), b.subscriber("far", "house/#", 1));
    await_mesh(&[&a, &b]);
    let frozen = id(&b);
    b.signal(Signal::STOP);
    a.publish_all(Message::series("house/t", 1, 0..1000, 10 * KIB));
    near.expect_numbers(0..1000);
    a.connect(Login::new("newcomer").persistent()).ping();
    await_state(&a, &frozen, "unreachable");
    b.signal(Signal::CONT);
    far.expect_numbers(0..1000);
    far.expect_nothing();
}

#[test]
fn in_a_partition_qos_1_waits_in_a_bounded_queue_and_every_loss_is_counted() {
    let (a, b, cable) = pair("max_queue_size = '100KiB'");
    let mut reader = b.subscriber("reader", "house/#", 1);
    await_mesh(&[&a, &b]);
    partition(&a, &b, &cable);
    a.publish_all(Message::series("house/t", 0, 0..10, 0));
    let codes = a.connect("publisher").try_publish_all(Message::series("house/t", 1, 0..200, KIB));
    let taken = codes.iter().take_while(|code| **code == 0).count();
    assert!((80..=100).contains(&taken) && codes[taken..].iter().all(|code| *code == 0x97), "{codes:?}");
    assert_eq!([a.dropped("node_unreachable"), a.dropped("node_queue_full")], [10, 200 - taken]);
    a.wait_for_log(&[&id(&b), "dropping messages", "mesh.max_queue_size"]);

    heal(&a, &b, &cable);
    reader.expect_numbers(0..taken);
    reader.expect_nothing();
}

#[test]
fn a_link_that_keeps_breaking_loses_and_doubles_nothing() {
    let (a, b, cable) = pair("");
    let mut reader = b.subscriber("reader", "house/#", 2);
    await_mesh(&[&a, &b]);
    let mut publisher = a.connect("publisher");
    for round in 0..4 {
        publisher.publish_all(Message::series("house/t", 2, round * 300..(round + 1) * 300, 4 * KIB));
        cable.cut();
        cable.mend();
        reader.expect_numbers(round * 300..(round + 1) * 300);
    }
    heal(&a, &b, &cable);
    reader.expect_nothing();
}

#[test]
fn a_node_that_crashes_gets_what_it_had_not_stored_and_nothing_twice() {
    let [a, b, mut c] = line("");
    let login = c.absent_subscriber("reader", "house/#", 1);
    await_mesh(&[&a, &b, &c]);
    let before = id(&c);
    a.publish_all(Message::series("house/t", 1, 0..2000, KIB));
    c.stop(Signal::KILL);
    a.publish_all(Message::series("house/t", 1, 2000..2500, KIB));
    c.start_again();
    assert_eq!(id(&c), before);
    let mut reader = c.connect(login);
    reader.expect_numbers(0..2500);
    await_mesh(&[&a, &c]);
    reader.expect_nothing();
}

#[test]
fn a_node_that_stays_away_is_forgotten_and_its_messages_are_counted() {
    let (a, b, cable) = pair("forget_after = 3");
    let mut reader = b.subscriber("reader", "house/#", 1);
    let mut publisher = a.connect("publisher");
    await_mesh(&[&a, &b]);
    cable.cut();
    publisher.publish_all(Message::series("house/t", 1, 0..5, 0));
    a.wait_for_log(&[&id(&b), "forgotten"]);
    eventually("they are counted", || a.dropped("node_unreachable") == 5);
    assert_eq!(view(&a, &id(&b)), Value::Null);

    heal(&a, &b, &cable);
    publisher.publish(Message::new("house/t", "back").qos(1));
    reader.expect("house/t", "back");
}
