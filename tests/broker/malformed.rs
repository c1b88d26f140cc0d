//! A bad packet closes its own connection, says why, and disturbs nobody else.

use crate::support::*;

const MALFORMED: &[u8] = &[0x81];
const PROTOCOL_ERROR: &[u8] = &[0x82];
/// The standard forbids the packet, and does not say under which of the two names.
const EITHER: &[u8] = &[0x81, 0x82];
const BAD_TOPIC: &[u8] = &[0x82, 0x90];
const BAD_FILTER: &[u8] = &[0x81, 0x82, 0x8F];

#[test]
fn a_bad_mqtt_5_packet_gets_its_reason_code_and_a_log_line() {
    let topic = &string("a/b");
    let publish = |topic: &[u8]| frame(0x30, &[&string(topic), &[0]]);
    let with_properties = |properties: &[u8]| frame(0x30, &[topic, &[properties.len() as u8], properties]);
    let subscribe = |filter: &str, options: u8| frame(0x82, &[&[0, 1, 0], &string(filter), &[options]]);
    let cases = [
        ("packet type 0", vec![0x00, 0], MALFORMED),
        ("five length bytes", vec![0x30, 0xFF, 0xFF, 0xFF, 0xFF, 0x01], MALFORMED),
        ("flags on PINGREQ", vec![0xC1, 0], MALFORMED),
        ("body on PINGREQ", vec![0xC0, 1, 0], MALFORMED),
        ("flags on PUBREL", vec![0x60, 2, 0, 1], MALFORMED),
        ("short PUBACK", vec![0x40, 1, 0], MALFORMED),
        ("QoS 3", frame(0x36, &[topic, &[0, 1, 0]]), MALFORMED),
        ("DUP at QoS 0", frame(0x38, &[topic, &[0]]), EITHER),
        ("packet id 0", frame(0x32, &[topic, &[0, 0, 0]]), EITHER),
        ("topic past the end", vec![0x30, 3, 0, 9, b'a'], MALFORMED),
        ("topic not UTF-8", publish(b"a/\xFF"), MALFORMED),
        ("surrogate in topic", publish(b"a/\xED\xA0\x80"), MALFORMED),
        ("NUL in topic", publish(b"a/\0"), MALFORMED),
        ("empty topic", publish(b""), BAD_TOPIC),
        ("hash in topic", publish(b"a/#"), BAD_TOPIC),
        ("plus in second level", publish(b"a/+"), BAD_TOPIC),
        ("lone plus", publish(b"+"), BAD_TOPIC),
        ("plus within group", publish(b"+a/b"), BAD_TOPIC),
        ("wildcard in broadcast", publish(b"+/+"), BAD_TOPIC),
        ("properties past the end", frame(0x30, &[topic, &[9, 0x01, 0]]), MALFORMED),
        ("property runs into payload", frame(0x30, &[topic, &[2, 0x02, 0], b"payload"]), MALFORMED),
        ("unknown property", with_properties(&[0x7F, 0]), MALFORMED),
        ("property of another packet", with_properties(&[0x21, 0, 1]), MALFORMED),
        ("repeated property", with_properties(&[0x01, 0, 0x01, 0]), PROTOCOL_ERROR),
        ("subscription id from a client", with_properties(&[0x0B, 1]), EITHER),
        ("wildcard in response topic", with_properties(&[0x08, 0, 1, b'#']), BAD_TOPIC),
        ("alias 0", with_properties(&[0x23, 0, 0]), &[0x82, 0x94]),
        ("alias over the maximum", with_properties(&[0x23, 0, 65]), &[0x94]),
        ("alias never set", frame(0x30, &[&string(""), &[3, 0x23, 0, 1]]), PROTOCOL_ERROR),
        ("flags on SUBSCRIBE", frame(0x80, &[&[0, 1, 0], topic, &[0]]), MALFORMED),
        ("SUBSCRIBE to nothing", frame(0x82, &[&[0, 1, 0]]), PROTOCOL_ERROR),
        ("UNSUBSCRIBE from nothing", frame(0xA2, &[&[0, 1, 0]]), PROTOCOL_ERROR),
        ("subscription id 0", frame(0x82, &[&[0, 1, 2, 0x0B, 0], topic, &[0]]), PROTOCOL_ERROR),
        ("reserved option bits", subscribe("a/b", 0xC0), MALFORMED),
        ("subscription at QoS 3", subscribe("a/b", 0x03), EITHER),
        ("retain handling 3", subscribe("a/b", 0x30), EITHER),
        ("No Local on a shared filter", subscribe("$share/crew/a", 0x04), PROTOCOL_ERROR),
        ("NUL in filter", subscribe("a/\0", 0), BAD_FILTER),
        ("second CONNECT", encode(Version::V500, Login::new("again").packet()), PROTOCOL_ERROR),
        ("CONNACK from a client", vec![0x20, 3, 0, 0, 0], EITHER),
        ("AUTH with no method", vec![0xF0, 0], PROTOCOL_ERROR),
        ("expiry only at DISCONNECT", frame(0xE0, &[&[0, 5, 0x11, 0, 0, 0, 9]]), PROTOCOL_ERROR),
    ];
    let broker = Broker::start();
    let mut bystander = broker.subscriber("bystander", "#", 0);
    let mut wrong = Vec::new();
    for (name, bytes, codes) in cases {
        let mut client = broker.connect(name);
        client.send_bytes(&[&bytes[..], &client.encode(Packet::Pingreq)].concat());
        match client.receive() {
            Some(Reply::Disconnect { code }) if codes.contains(&code) => {
                client.expect_closed();
                broker.wait_for_log(&[&format!("client \"{name}\" (127.0.0.1:"), "disconnected: "]);
            }
            other => wrong.push(format!("{name}: {other:x?}")),
        }
    }
    assert_eq!(wrong, [""; 0]);
    bystander.expect_nothing();
}

#[test]
fn a_bad_mqtt_3_packet_closes_the_connection_without_a_word() {
    let topic = &string("a/b");
    let cases = [
        ("AUTH", vec![0xF0, 0]),
        ("body on DISCONNECT", vec![0xE0, 1, 0]),
        ("reason code on PUBACK", vec![0x40, 3, 0, 1, 0]),
        ("empty topic", frame(0x30, &[&string("")])),
        ("wildcard in topic", frame(0x30, &[&string("a/#")])),
        ("MQTT 5 options", frame(0x82, &[&[0, 1], topic, &[0x04]])),
    ];
    let broker = Broker::start();
    for (name, bytes) in cases {
        let mut client = broker.connect(Login::new(name).version(Version::V311));
        client.send_bytes(&bytes);
        assert_eq!(client.receive(), None, "{name}");
        broker.wait_for_log(&[&format!("\"{name}\""), "disconnected: "]);
    }
}

#[test]
fn an_invalid_filter_is_never_granted() {
    let broker = Broker::start();
    for filter in ["", "a+", "a/b#", "#/a", "$share/crew", "$share//a", "$share/c+/a", "$share/crew/"] {
        let mut client = broker.connect("client");
        client.send_bytes(&frame(0x82, &[&[0, 1, 0], &string(filter), &[0]]));
        match client.receive() {
            Some(Reply::Suback { codes, .. }) => assert_eq!(codes, [0x8F], "{filter}"),
            Some(Reply::Disconnect { code }) => assert!(BAD_FILTER.contains(&code), "{filter}"),
            other => panic!("{filter}: {other:?}"),
        }
    }
}

#[test]
fn a_bad_first_packet_is_refused_and_logged() {
    let connect = |flags: u8, properties: &[u8], rest: &[u8]| {
        let head = [5, flags, 0, 0, properties.len() as u8];
        frame(0x10, &[&string("MQTT"), &head, properties, &string("id"), rest])
    };
    let will = |topic: &str| [&[0][..], &string(topic), &string("gone")].concat();
    let cases = [
        (
            "HTTP",
            b"GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\nUser-Agent: a web browser\r\n\r\n".to_vec(),
        ),
        ("PINGREQ", vec![0xC0, 0]),
        ("PUBLISH", frame(0x30, &[&string("a/b"), &[0]])),
        ("protocol name", frame(0x10, &[&string("MQTX"), &[5, 2, 0, 0, 0], &string("id")])),
        ("reserved flag", connect(0x03, &[], &[])),
        ("will QoS with no will", connect(0x0A, &[], &[])),
        ("will retain with no will", connect(0x22, &[], &[])),
        ("will QoS 3", connect(0x1E, &[], &will("a/b"))),
        ("wildcard in will", connect(0x06, &[], &will("a/#"))),
        ("missing user name", connect(0x82, &[], &[])),
        ("trailing bytes", connect(0x02, &[], &[0])),
        ("Receive Maximum 0", connect(0x02, &[0x21, 0, 0], &[])),
        ("Maximum Packet Size 0", connect(0x02, &[0x27, 0, 0, 0, 0], &[])),
    ];
    let broker = Broker::start();
    let mut bystander = broker.subscriber("bystander", "#", 0);
    for (earlier, (name, bytes)) in cases.iter().enumerate() {
        let mut client = Client::over(broker.socket("mqtt"), Version::V500);
        client.send_bytes(bytes);
        match client.receive() {
            Some(Reply::Connack(Welcome { code: 0x80.., .. })) => client.expect_closed(),
            other => assert_eq!(other, None, "{name}"),
        }
        broker.wait_for_logs(&["127.0.0.1:", "refused: "], earlier + 1);
    }
    assert_eq!(broker.metric("topic16_connections_refused_total"), cases.len());
    bystander.expect_nothing();
}

#[test]
fn packets_before_a_bad_one_count_and_packets_after_it_do_not() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("subscriber", "#", 0);
    let mut client = broker.connect("client");
    let [before, after] = ["before", "after"].map(|topic| client.encode(Message::new(topic, "x").packet(0)));
    client.send_bytes(&[before, vec![0x00, 0], after].concat());
    client.expect_disconnect(0x81);
    subscriber.expect_topics(&["before"]);
}

#[test]
fn no_damaged_conversation_brings_the_broker_down() {
    let mut random = fastrand::Rng::with_seed(knob("SEED", 16));
    let broker = Broker::start();
    for round in 0..2_000 {
        let version = VERSIONS[round % 3];
        let message = Message::new("a/b", "x").qos(2).with(|properties| properties.topic_alias = Some(1));
        let conversation = [
            Login::new("vandal")
                .version(version)
                .will(Message::new("a/will", "x"))
                .user("ada", "pw")
                .packet(),
            packets::subscribe(1, &["a/+", "$share/crew/#"], packets::options(2), Some(3)),
            message.packet(2),
            packets::pubrel(2),
            packets::pubrec(1),
            packets::pubcomp(1),
            packets::puback(2),
            packets::unsubscribe(3, "a/+"),
        ];
        let mut bytes = conversation.map(|packet| encode(version, packet)).concat();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..bytes.len());
            bytes[place] = if random.bool() { random.u8(..) } else { bytes[place] ^ 1 << random.u8(..8) };
        }
        let mut client = Client::over(broker.socket("mqtt"), version);
        client.send_bytes(&bytes);
        let _ = client.stream.shutdown(std::net::Shutdown::Write);
        let _ = std::io::copy(&mut client.stream, &mut std::io::sink());
    }
    broker.wait_for_metric("topic16_connections", 0);
    broker.connect("survivor").ping();
}
