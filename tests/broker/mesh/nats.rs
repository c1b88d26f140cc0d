//! NATS clients on different nodes.

use super::*;
use crate::nats::{both, raw::Raw};

#[test]
fn subjects_queues_and_replies_cross() {
    let a = node(&[], &both(""));
    let b = node(&[&a], &both(""));
    let mut responder = Raw::after(&b, "SUB ask.> 1\r\n");
    let mut members = [&a, &b].map(|node| Raw::after(node, "SUB jobs.* q 1\r\n"));
    eventually("the queue is known", || view(&a, &id(&b))["shared_groups"].to_string().contains("jobs"));
    await_mesh(&[&a, &b]);

    let mut asker = Raw::after(&a, "SUB _INBOX.x 7\r\nPUB ask.time _INBOX.x 1\r\n?\r\n");
    assert_eq!(responder.next().unwrap(), "MSG ask.time 1 _INBOX.x 1\r\n?");
    responder.expect("PUB _INBOX.x 1\r\n!\r\n", &[]);
    assert_eq!(asker.next().unwrap(), "MSG _INBOX.x 7 1\r\n!");

    asker.expect(&"PUB jobs.t 1\r\nx\r\n".repeat(100), &[]);
    a.publish_all(Message::series("jobs/t", 1, 0..100, 0));
    let mut counts = [0; 2];
    eventually("each has reached a member", || {
        counts = [0, 1].map(|at| counts[at] + members[at].count());
        counts[0] + counts[1] >= 200
    });
    assert_eq!(counts, [100; 2]);
}
