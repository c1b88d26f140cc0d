//! Publishing to group 0.

use crate::support::*;

#[test]
fn a_broadcast_arrives_as_a_topic_that_the_filter_matches() {
    let cases: [(&str, &[&str]); 12] = [
        ("house/t", &["house/t"]),
        ("house/+", &["house/t"]),
        ("house/#", &["house/t"]),
        ("+/t", &["*/t"]),
        ("+/+", &["*/t"]),
        ("#", &["*/t"]),
        ("*/t", &["*/t"]),
        ("house/u", &[]),
        ("t", &[]),
        ("a/b/t", &[]),
        ("$x/t", &[]),
        ("$x/#", &[]),
    ];
    let broker = Broker::start();
    let mut subscribers = cases.map(|(filter, _)| broker.subscriber("", filter, 0));
    let mut publisher = broker.connect("publisher");
    for spelling in ["*/t", "+/t"] {
        publisher.send_bytes(&frame(0x30, &[&string(spelling), &[0], b"x"]));
        publisher.ping();
        for (subscriber, (_, topics)) in subscribers.iter_mut().zip(cases) {
            subscriber.expect_topics(topics);
        }
    }
}

#[test]
fn a_broadcast_topic_may_have_many_levels() {
    let broker = Broker::start();
    let mut client = broker.connect("client");
    client.subscribe_with(&["a/hall/t", "b/+/t", "+/hall/t", "c/t", "d/hall"], packets::options(0), None);
    broker.publish(Message::new("*/hall/t", "x"));
    client.expect_topics(&["a/hall/t", "b/hall/t", "*/hall/t"]);
}

#[test]
fn a_client_gets_one_copy_for_each_arriving_topic() {
    let broker = Broker::start();
    let mut client = broker.connect("client");
    client.subscribe_with(&["house/t", "house/#", "barn/+", "+/t", "#", "*/t"], packets::options(1), None);
    for qos in 0..=1 {
        broker.publish(Message::new("*/t", "x").qos(qos));
        client.expect_topics(&["house/t", "barn/t", "*/t"]);
    }
}

#[test]
fn a_broadcast_reaches_groups_that_have_no_number() {
    let broker = Broker::start();
    let paths: Vec<_> = (0..600).map(|group| format!("g{group}/t")).collect();
    let mut client = broker.connect("client");
    client.subscribe_with(&paths, packets::options(0), None);
    broker.publish(Message::new("*/t", "x"));
    client.expect_topics(&paths.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_publish_from_a_group_with_no_number_is_no_broadcast() {
    let broker = Broker::start();
    let mut house = broker.subscriber("house", "house/t", 0);
    let mut everywhere = broker.subscriber("everywhere", "+/t", 0);
    broker.publish(Message::new("unheard-of/t", "x"));
    everywhere.expect_topics(&["unheard-of/t"]);
    house.expect_nothing();
}

#[test]
fn a_broadcast_waits_on_disk_for_absent_sessions() {
    let mut broker = Broker::start();
    let house = broker.absent_subscriber("house", "house/t", 1);
    let everywhere = broker.absent_subscriber("everywhere", "+/t", 2);
    broker.publish(Message::new("*/t", "x").qos(2));
    broker.restart(Signal::KILL);
    broker.connect(house).expect_topics(&["house/t"]);
    broker.connect(everywhere).expect_topics(&["*/t"]);
}

#[test]
fn a_broadcast_is_delivered_but_not_retained() {
    let broker = Broker::start();
    let mut early = broker.subscriber("early", "house/t", 0);
    broker.connect("siren").publish(Message::new("*/t", "x").qos(1).retained());
    early.expect_topics(&["house/t"]);
    broker.wait_for_log(&["\"siren\"", "retain"]);
    broker.subscriber("late", "#", 0).expect_nothing();
}

#[test]
fn a_shared_group_gets_one_copy_of_a_broadcast() {
    let broker = Broker::start();
    let mut members = ["a", "b"].map(|id| broker.subscriber(id, "$share/crew/house/t", 0));
    broker.publish(Message::new("*/t", "x"));
    let topics: Vec<_> = members.iter_mut().flat_map(Client::drain).map(|message| message.topic).collect();
    assert_eq!(topics, ["house/t"]);
}
