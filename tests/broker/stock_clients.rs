//! The broker as `mosquitto_pub` and `mosquitto_sub` meet it.

use crate::support::*;

const VERSION_FLAGS: [&str; 3] = ["mqttv31", "mqttv311", "mqttv5"];

#[test]
fn a_group_0_subscriber_hears_a_group() {
    let broker = Broker::start();
    let address = broker.address("mqtt");
    let subscriber = MosquittoSub::start(address, 1, &["-t", "+/temperature", "-v"]);
    mosquitto_pub(address, &["-t", "house/temperature", "-m", "21"]);
    assert_eq!(subscriber.messages(), ["house/temperature 21"]);
}

#[test]
fn a_star_broadcasts() {
    let broker = Broker::start();
    let address = broker.address("mqtt");
    let subscriber = MosquittoSub::start(address, 1, &["-t", "house/alarm", "-v"]);
    mosquitto_pub(address, &["-t", "*/alarm", "-m", "fire"]);
    assert_eq!(subscriber.messages(), ["house/alarm fire"]);
}

#[test]
fn every_version_reaches_every_version_at_every_qos() {
    let broker = Broker::start();
    let address = broker.address("mqtt");
    let subscribers = VERSION_FLAGS.map(|version| {
        MosquittoSub::start(address, 9, &["-V", version, "-t", "a/#", "-q", "2", "-F", "%q %p"])
    });
    let mut sent = Vec::new();
    for qos in ["0", "1", "2"] {
        for version in VERSION_FLAGS {
            mosquitto_pub(address, &["-V", version, "-t", "a/b", "-q", qos, "-m", version]);
            sent.push(format!("{qos} {version}"));
        }
    }
    for subscriber in subscribers {
        let mut messages = subscriber.messages();
        messages.sort();
        assert_eq!(messages, sent);
    }
}

#[test]
fn a_retained_message_greets_a_later_subscriber() {
    let broker = Broker::start();
    let address = broker.address("mqtt");
    mosquitto_pub(address, &["-t", "lamp/state", "-m", "on", "-r", "-q", "1"]);
    let subscriber = MosquittoSub::start(address, 1, &["-t", "lamp/#", "-F", "%r %t %p"]);
    assert_eq!(subscriber.messages(), ["1 lamp/state on"]);
}

#[test]
fn a_burst_of_a_million_messages_arrives_whole() {
    const BURST: usize = 1_000_000;
    let broker = Broker::start();
    let subscriber = MosquittoSub::start(broker.address("mqtt"), BURST, &["-t", "burst/data"]);
    broker.publish_all(Message::series("burst/data", 0, 0..BURST, 0));
    assert!(subscriber.messages().iter().map(|line| line.parse::<usize>().unwrap()).eq(0..BURST));
}
