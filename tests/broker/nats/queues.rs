//! Queue groups: one member gets each message, whatever it speaks and whatever its subject.

use super::{raw::Raw, start};
use crate::support::*;

fn burst(subject: &str, count: usize) -> String {
    format!("PUB {subject} 1\r\nx\r\n").repeat(count)
}

#[test]
fn members_of_one_name_merge_across_subjects_and_other_names_do_not() {
    let broker = start();
    let mut members =
        ["a.b", "a.*", ">"].map(|subject| Raw::after(&broker, &format!("SUB {subject} q 1\r\n")));
    let mut others = ["SUB a.b other 1\r\n", "SUB a.b 1\r\n"].map(|line| Raw::after(&broker, line));
    let mut publisher = Raw::after(&broker, "");
    (0..200).for_each(|_| publisher.expect(&burst("a.b", 3), &[]));
    let counts = members.each_mut().map(Raw::count);
    assert!(counts.iter().sum::<usize>() == 600 && counts.iter().all(|&count| count > 100), "{counts:?}");
    assert_eq!(others.each_mut().map(Raw::count), [600; 2]);

    broker.publish_all(Message::series("a/b", 1, 0..300, 0));
    let mut total = 0;
    eventually("each has reached a member", || {
        total += members.iter_mut().map(Raw::count).sum::<usize>();
        total >= 300
    });
    assert_eq!(total, 300);
}

#[test]
fn nats_and_mqtt_members_share_the_load_but_only_mqtt_gets_the_parent() {
    let broker = start();
    let (mut nats, mut mqtt) =
        (Raw::after(&broker, "SUB a.> q 1\r\n"), broker.subscriber("mqtt", "$share/q/a/#", 0));
    Raw::after(&broker, &burst("a.b", 100));
    let counts = [nats.count(), mqtt.drain().len()];
    assert!(counts[0] + counts[1] == 100 && counts[0] > 30 && counts[1] > 30, "{counts:?}");

    Raw::after(&broker, &burst("a", 10));
    broker.publish_all(Message::series("a", 1, 0..10, 0));
    (0..20).for_each(|_| assert_eq!(mqtt.message().topic, "a"));
    assert_eq!(nats.count(), 0);
}

#[test]
fn mqtt_groups_of_one_name_stay_apart_from_a_queue_that_they_do_not_share() {
    let broker = start();
    let (mut nats, mut mqtt) =
        (Raw::after(&broker, "SUB a.* q 1\r\n"), broker.subscriber("mqtt", "$share/q/a/b", 0));
    Raw::after(&broker, &burst("a.b", 10));
    assert_eq!([nats.count(), mqtt.drain().len()], [10, 10]);
}

#[test]
fn what_a_member_does_not_want_goes_to_the_others() {
    let broker = start();
    let mut counted = Raw::after(&broker, "SUB a q 1\r\nUNSUB 1 3\r\n");
    let mut other = Raw::after(&broker, "SUB a q 1\r\n");
    let mut publisher = Raw::after(&broker, "CONNECT {\"echo\":false}\r\nSUB a q 1\r\n");
    publisher.expect(&burst("a", 100), &[]);
    assert_eq!([counted.count(), other.count()], [3, 97]);
}
