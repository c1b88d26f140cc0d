//! Retained messages, which every node has.

use super::*;

const RETAINED: &str = "topic16_retained_messages";

fn retain(node: &Broker, path: &str, payload: &str) {
    node.publish(Message::new(path, payload).qos(1).retained());
}

#[track_caller]
fn assert_retained(node: &Broker, expected: &[(&str, &str)]) {
    let messages = node.subscriber("", "#", 0).drain();
    let mut found: Vec<_> = messages.iter().map(|message| (message.topic.as_str(), message.text())).collect();
    found.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn they_go_everywhere_and_to_a_node_that_joins_after_theirs_has_died() {
    let [mut a, b, mut c] = line("");
    a.publish_all((0..2000).map(|n| Message::numbered(format!("house/{n}"), n, 1000).retained()));
    retain(&a, "house/0", "");
    await_mesh(&[&a, &b, &c]);
    c.wait_for_metric(RETAINED, 1999);
    a.stop(Signal::KILL);
    let late = node(&[&b], "");
    late.wait_for_metric(RETAINED, 1999);
    assert_eq!(late.subscriber("reader", "house/7", 0).message().number(), 7);

    drop((b, late));
    c.restart(Signal::KILL);
    assert_eq!(c.metric(RETAINED), 1999);
}

#[test]
fn after_a_partition_the_later_value_or_deletion_prevails() {
    let (a, mut b, cable) = pair("");
    for path in ["x/deleted", "x/same"] {
        retain(&a, path, "old");
    }
    b.wait_for_metric(RETAINED, 2);
    partition(&a, &b, &cable);
    for (node, path, payload) in
        [(&a, "x/1", "a"), (&b, "x/1", "b"), (&b, "x/2", "b"), (&a, "x/2", "a"), (&a, "x/deleted", "")]
    {
        retain(node, path, payload);
    }
    b.restart(Signal::TERM);
    let mut watcher = b.subscriber("watcher", "x/same", 0);
    watcher.expect("x/same", "old");
    heal(&a, &b, &cable);
    eventually("b has a's value", || b.subscriber("", "x/2", 0).message().text() == "a");
    eventually("a has b's value", || a.subscriber("", "x/1", 0).message().text() == "b");
    b.wait_for_metric(RETAINED, 3);
    for node in [&a, &b] {
        assert_retained(node, &[("x/1", "b"), ("x/2", "a"), ("x/same", "old")]);
    }
    watcher.expect_nothing();
}

#[test]
fn deletions_are_remembered_within_the_limits_on_retained_messages() {
    let a = node(&[], "[limits]\nmax_retained_messages = 10");
    retain(&a, "house/t", "kept");
    a.publish_all((0..1000).map(|n| Message::new(format!("gone/{n}"), "").qos(1).retained()));
    a.wait_for_log(&["forgetting the oldest deletions"]);
    retain(&a, "house/u", "last");
    let b = node(&[&a], "");
    assert_retained(&b, &[("house/t", "kept"), ("house/u", "last")]);
}
