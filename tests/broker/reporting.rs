//! What the broker says of itself: counters, health and `$SYS`.

use crate::support::*;

#[test]
fn counters_start_at_zero_and_follow_the_traffic() {
    let broker = Broker::start();
    let names = [
        "connections",
        "connections_total",
        "sessions",
        "messages_received_total",
        "messages_delivered_total",
    ];
    let counters = || names.map(|name| broker.metric(&format!("topic16_{name}")));
    assert_eq!((counters(), broker.subscriptions()), ([0; 5], [0; 2]));
    assert_eq!(broker.get("/healthz").status, 200);

    let mut subscribers = [("a/b", 0), ("a/#", 1)].map(|(filter, qos)| broker.subscriber("", filter, qos));
    broker.publish_all(Message::series("a/b", 1, 0..10, 0).chain(Message::series("unheard/t", 0, 0..5, 0)));
    subscribers.iter_mut().for_each(|subscriber| subscriber.expect_numbers(0..10));
    eventually("the counters add up", || counters() == [2, 3, 2, 15, 20]);
    assert_eq!(broker.subscriptions(), [1, 1]);
}

#[test]
fn sys_topics_have_mosquittos_names_and_follow_the_broker() {
    let broker = Broker::start();
    let first = |topic: &str| broker.subscriber("reader", &format!("$SYS/broker/{topic}"), 0).message();
    assert!(first("version").text().contains(env!("CARGO_PKG_VERSION")));
    assert!(first("uptime").text().ends_with(" seconds"));
    first("publish/messages/received").number();

    let mut watcher = broker.subscriber("reader", "$SYS/broker/clients/connected", 0);
    let _others = ["a", "b"].map(|id| broker.connect(id));
    while watcher.message().number() != 3 {}
}

#[test]
fn wildcards_do_not_reach_sys_topics() {
    let broker = Broker::start();
    let mut client = broker.connect("client");
    client.subscribe_with(&["#", "+/broker/version", "+/#"], packets::options(0), None);
    broker.subscriber("reader", "$SYS/#", 0).message();
    client.expect_nothing();
}

#[test]
fn clients_cannot_write_sys_topics() {
    let broker = Broker::start();
    let mut reader = broker.subscriber("reader", "$SYS/broker/forged", 0);
    let forgery = Message::new("$SYS/broker/forged", "x").qos(1).retained();
    assert_eq!(broker.connect("forger").try_publish(forgery.clone()), 0x87);
    broker.connect(Login::new("forger").version(Version::V311)).publish(forgery.clone());
    broker.publish(Message::new("*/broker/forged", "x"));
    Client::attempt(broker.socket("mqtt"), Login::new("testator").will(forgery)).reset();
    broker.wait_for_metric("topic16_connections", 1);
    reader.subscribe("$SYS/broker/forged", 0);
    reader.expect_nothing();
}
