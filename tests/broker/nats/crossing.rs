//! Messages that go from one protocol to the other.

use serde_json::json;

use super::{both, raw::Raw, start};
use crate::stages::{holder, pass};
use crate::support::*;

#[test]
fn each_subscription_gets_its_own_copy_at_any_qos_and_nothing_retained() {
    let broker = start();
    broker.publish(Message::new("house/temperature", "old").qos(1).retained());
    let mut nats = Raw::after(&broker, "SUB house.temperature a\r\nSUB house.temperature b\r\nSUB *.> c\r\n");
    for qos in 0..3 {
        broker.publish(Message::new("house/temperature", "21").qos(qos));
        let mut copies = nats.exchange("");
        copies.sort();
        assert_eq!(copies, ["a", "b", "c"].map(|sid| format!("MSG house.temperature {sid} 2\r\n21")));
    }
}

#[test]
fn a_broadcast_crosses_both_ways() {
    let broker = start();
    let mut mqtt = broker.subscriber("mqtt", "shed/t", 0);
    let (mut one, mut all) = (Raw::after(&broker, "SUB house.t 1\r\n"), Raw::after(&broker, "SUB *.t 1\r\n"));
    Raw::after(&broker, "PUB *.t 1\r\nx\r\n");
    broker.publish(Message::new("*/t", "y").qos(1));
    mqtt.expect_topics(&["shed/t", "shed/t"]);
    one.expect("", &["MSG house.t 1 1\r\nx", "MSG house.t 1 1\r\ny"]);
    all.expect("", &["MSG *.t 1 1\r\nx", "MSG *.t 1 1\r\ny"]);
}

#[test]
fn a_broadcast_does_not_offend_a_pedantic_client() {
    let broker = start();
    let mut nats = Raw::after(&broker, "CONNECT {\"pedantic\":true}\r\n");
    nats.expect("PUB *.t 0\r\n\r\n", &[]);
    nats.expect("PUB *.* 0\r\n\r\n", &["-ERR 'Invalid Publish Subject'"]);
}

#[test]
fn no_topic_breaks_a_line_and_a_leading_wildcard_passes_dollar_topics_by() {
    let broker = start();
    let (mut nats, mut mqtt) = (Raw::after(&broker, "SUB > 1\r\n"), broker.subscriber("mqtt", "#", 0));
    for (topic, subject) in
        [("/v1.2/a b/>", "%_.v1%2E2.a%20b.%3E"), ("a 1 0\r\n\r\nPING", "a%201%200%0D%0A%0D%0APING")]
    {
        broker.publish(Message::new(topic, "").qos(1));
        nats.expect(&format!("PUB {subject} 0\r\n\r\n"), &[format!("MSG {subject} 1 0\r\n").as_str(); 2]);
    }
    mqtt.expect_topics(&["/v1.2/a b/>"; 2]);
    assert_eq!(broker.dropped("unprintable"), 2);
    nats.expect("PUB $x.y 0\r\n\r\n", &[]);
    broker.publish(Message::new("a".repeat(5000), "").qos(1));
    nats.expect("", &[]);
    assert_eq!(broker.dropped("too_large"), 1);
    nats.send(b"PUB \xFF 0\r\n\r\nSUB \xFF 2\r\n");
    nats.expect("", &["-ERR 'Invalid Publish Subject'", "-ERR 'Invalid Subject'"]);
}

#[test]
fn an_mqtt_request_gets_its_correlation_data_back() {
    let broker = start();
    let (mut service, mut asker) =
        (Raw::after(&broker, "SUB ask 1\r\n"), broker.subscriber("asker", "my/inbox", 0));
    asker.publish(Message::new("ask", "?").qos(1).with(|properties| {
        properties.response_topic = Some("my/inbox".try_into().unwrap());
        properties.correlation_data = Some(b"\0\xFF"[..].into());
    }));
    service.expect("", &["MSG ask 1 my.inbox.%=00FF 1\r\n?"]);
    service.expect("PUB my.inbox.%=00FF 1\r\n!\r\n", &[]);
    assert_eq!(asker.expect("my/inbox", "!").properties.correlation_data.as_deref(), Some(&b"\0\xFF"[..]));
}

#[test]
fn user_properties_become_safe_headers_for_those_who_take_them() {
    let broker = start();
    let mut modern = Raw::after(&broker, "SUB a 1\r\n");
    let mut plain = Raw::dial(broker.address("nats"));
    plain.expect("SUB a 1\r\n", &["+OK"]);
    mosquitto_pub(
        broker.address("mqtt"),
        &["-V", "5", "-q", "1", "-t", "a", "-m", "x", "-D", "publish", "user-property", "k", "v"],
    );
    broker.publish(Message::new("a", "y").qos(1).with(|properties| {
        let (name, value) = ("a b:".to_string().into(), "c\r\nd: e".to_string().into());
        properties.user_properties.push(mqtt_proto::v5::UserProperty { name, value });
    }));
    modern.expect(
        "",
        &[
            "HMSG a 1 18 19\r\nNATS/1.0\r\nk: v\r\n\r\nx",
            "HMSG a 1 35 36\r\nNATS/1.0\r\na%20b%3A: c%0D%0Ad: e\r\n\r\ny",
        ],
    );
    plain.expect("", &["MSG a 1 1\r\nx", "MSG a 1 1\r\ny"]);
}

#[test]
fn a_nats_message_passes_the_stages_of_its_endpoint() {
    let broker = Broker::with(&both("[endpoints]\nB = ['b1']"));
    let mut stage = holder(&broker, "b1@B");
    let mut nats = Raw::after(&broker, "SUB B.t 1\r\nPUB B.t r 1\r\nx\r\n");
    pass(&mut stage, "y");
    assert_eq!(nats.next().unwrap(), "MSG B.t 1 r 2\r\nxy");
}

#[test]
fn an_absent_mqtt_session_is_no_responder() {
    let broker = start();
    broker.absent_subscriber("away", "ask", 1);
    Raw::after(&broker, "SUB r 1\r\n")
        .expect("PUB ask r 0\r\n\r\n", &["HMSG r 1 16 16\r\nNATS/1.0 503\r\n\r\n"]);
}

#[test]
fn reports_show_nats_clients_until_they_fail() {
    let broker = Broker::with(&both("[groups]\nhouse = 1\n[topics]\nt = 0x3F"));
    let mut nats = Raw::dial(broker.address("nats"));
    assert_eq!((&nats.info["headers"], nats.info.get("jetstream")), (&json!(true), None));
    nats.expect(
        "CONNECT {\"name\":\"billing\"}\r\nSUB house.t 1\r\nSUB house.t 2\r\nSUB a.> q 3\r\n",
        &["+OK"; 4],
    );
    let client = &broker.json("/clients")[0];
    assert!(client["id"].as_str().unwrap().starts_with("billing-"));
    assert_eq!(client["protocol"], "NATS");
    let last = json!({"filter": "$share/q/a/#", "qos": 0, "address": null, "sid": "3"});
    assert_eq!(client["subscriptions"][2], last);
    let route = json!({"filter": "house/t", "address": "0x013F", "table": "topic16", "subscribers": 2});
    assert_eq!(broker.json("/routes")[1], route);

    nats.expect("UNSUB 1 1\r\n", &["+OK"]);
    broker.publish(Message::new("house/t", "").qos(1));
    eventually("the spent subscription is gone", || broker.subscriptions() == [1, 1]);
    assert_eq!(nats.exchange("NONSENSE\r\n")[2..], ["-ERR 'Unknown Protocol Operation'", "closed"]);
    broker
        .wait_for_log(&["client \"billing-", "disconnected: it sent something that is not a NATS operation"]);
    assert_eq!((broker.subscriptions(), broker.json("/routes")), ([0, 0], json!([])));
}
