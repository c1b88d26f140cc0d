//! CONNECT and its answer, keep-alive, and bytes that arrive in any grouping.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn connack_states_the_limits_and_denies_no_feature() {
    let broker = Broker::start();
    let offer = broker.connect("client").welcome.properties;
    assert_eq!(offer.receive_max, Some(1024));
    assert_eq!(offer.max_packet_size, Some(16 * MIB as u32));
    assert_eq!(offer.topic_alias_max, Some(64));
    assert_eq!((offer.max_qos, offer.server_keep_alive, offer.assigned_client_id), (None, None, None));
    let features = [
        offer.retain_available,
        offer.wildcard_subscription_available,
        offer.subscription_id_available,
        offer.shared_subscription_available,
    ];
    assert!(!features.contains(&Some(false)));
}

#[test]
fn a_client_with_no_id_is_given_one_that_it_can_resume() {
    let broker = Broker::start();
    let clients = [(); 2].map(|()| broker.connect(Login::new("").persistent()));
    let ids = clients.each_ref().map(|client| client.welcome.properties.assigned_client_id.clone().unwrap());
    assert_ne!(ids[0], ids[1]);
    clients.into_iter().for_each(Client::disconnect);
    assert!(broker.connect(Login::new(&ids[0]).persistent()).welcome.session_present);
}

#[test]
fn in_mqtt_3_only_a_clean_session_may_have_no_id() {
    let broker = Broker::start();
    let nameless = Login::new("").version(Version::V311);
    let [mut first, mut second] = [(); 2].map(|()| broker.connect(&nameless));
    first.ping();
    second.ping();
    let mut refused = Client::attempt(broker.socket("mqtt"), nameless.persistent());
    assert_eq!(refused.welcome.code, 2);
    refused.expect_closed();
}

#[test]
fn long_ids_and_binary_passwords_are_accepted() {
    let broker = Broker::start();
    for version in VERSIONS {
        broker.connect(Login::new(&"é".repeat(200)).version(version).user("ada", [0, 0xFF, 0xC0])).ping();
    }
}

#[test]
fn an_unknown_protocol_level_is_refused() {
    let broker = Broker::start();
    let mut client = Client::over(broker.socket("mqtt"), Version::V311);
    client.send_bytes(&frame(0x10, &[&string("MQTT"), &[2, 0x02, 0, 0], &string("relic")]));
    assert_eq!(client.receive(), Some(Reply::Connack(Welcome { code: 1, ..Welcome::default() })));
    client.expect_closed();
    broker.wait_for_log(&["refused"]);
}

#[test]
fn an_unknown_authentication_method_is_refused() {
    let broker = Broker::start();
    let login = Login::new("scram").with(|properties| properties.auth_method = Some("SCRAM-SHA-1".into()));
    let mut client = Client::attempt(broker.socket("mqtt"), login);
    assert_eq!(client.welcome.code, 0x8C);
    client.expect_closed();
    broker.wait_for_log(&["\"scram\"", "refused"]);
}

#[test]
fn a_second_connection_takes_the_id_over() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut old = broker.subscriber(Login::new("lamp").version(version), "old/t", 0);
        let mut new = broker.subscriber("lamp", "new/t", 0);
        old.expect_disconnect(0x8E);
        broker.publish_all(["old/t", "new/t"].map(|path| Message::new(path, "x")));
        new.expect_topics(&["new/t"]);
    }
}

#[test]
fn of_many_racing_for_one_id_exactly_one_remains() {
    let broker = Broker::with("workers = 4");
    for login in [Login::new("lamp"), Login::new("lamp").persistent()] {
        let mut racers: Vec<_> =
            (0..50).map(|_| Client::over(broker.socket("mqtt"), Version::V500)).collect();
        for racer in &mut racers {
            racer.send(login.packet());
        }
        // An answer or the end of the connection shows that the broker has dealt with the CONNECT.
        racers.retain_mut(|racer| racer.receive().is_some());
        eventually("one connection is left", || {
            racers.retain_mut(|racer| {
                racer.send(Packet::Pingreq);
                racer.receive() == Some(Reply::Pingresp)
            });
            racers.len() <= 1
        });
        racers[0].subscribe("a/b", 1);
        broker.publish(Message::new("a/b", "x").qos(1));
        racers[0].expect_topics(&["a/b"]);
    }
}

#[test]
fn silence_ends_a_connection_after_one_and_a_half_keep_alives() {
    let broker = Broker::start();
    let mut unwatched = broker.connect("unwatched");
    let start = Instant::now();
    broker.connect(Login::new("silent").keep_alive(1)).expect_disconnect(0x8D);
    assert!(start.elapsed() >= Duration::from_millis(1_400));
    broker.wait_for_log(&["\"silent\"", "disconnected", "keep"]);
    unwatched.ping();
}

#[test]
fn any_packet_keeps_a_connection_alive() {
    let broker = Broker::start();
    let mut client = broker.connect(Login::new("talker").keep_alive(2));
    for _ in 0..16 {
        client.send(Message::new("a/b", "x").packet(0));
        sleep(Duration::from_millis(250));
    }
    client.ping();
}

#[test]
fn the_server_caps_keep_alive() {
    let broker = Broker::with("[limits]\nmax_keep_alive = 2");
    let mut clients = [0, 600, 1].map(|seconds| broker.connect(Login::new("").keep_alive(seconds)));
    let imposed = clients.each_ref().map(|client| client.welcome.properties.server_keep_alive);
    assert_eq!(imposed, [Some(2), Some(2), None]);
    for client in &mut clients {
        client.expect_disconnect(0x8D);
    }
}

#[test]
fn a_conversation_may_be_split_at_any_byte_or_not_at_all() {
    let broker = Broker::start();
    for version in VERSIONS {
        let message = Message::numbered("a/b", 7, 130).qos(1);
        let conversation = [
            Login::new("splitter").version(version).packet(),
            packets::subscribe(1, &["a/b"], packets::options(0), None),
            message.packet(2),
            Packet::Pingreq,
        ];
        let bytes = conversation.map(|packet| encode(version, packet)).concat();
        let in_two = (0..bytes.len()).map(|cut| vec![&bytes[..cut], &bytes[cut..]]);
        for pieces in in_two.chain([bytes.chunks(1).collect()]) {
            let mut client = Client::over(broker.socket("mqtt"), version);
            for piece in pieces {
                client.send_bytes(piece);
                sleep(Duration::from_millis(1));
            }
            assert!(matches!(client.answer(), Some(Reply::Connack(Welcome { code: 0, .. }))));
            assert_eq!(client.answer(), Some(Reply::Suback { id: 1, codes: vec![0] }));
            let last = [client.answer(), client.answer()];
            assert!(last.contains(&Some(Reply::Puback { id: 2, code: 0 })), "{last:?}");
            assert!(last.contains(&Some(Reply::Pingresp)), "{last:?}");
            assert_eq!(client.message().payload, message.payload);
        }
    }
}

#[test]
fn a_sensor_may_connect_publish_and_hang_up_in_one_write() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber("subscriber", "a/b", 0);
    for (number, login) in [Login::new("sensor"), Login::new("sensor").persistent()].iter().enumerate() {
        let visit = [login.packet(), Message::numbered("a/b", number, 0).packet(0), packets::disconnect()];
        let mut sensor = Client::over(broker.socket("mqtt"), Version::V500);
        sensor.send_bytes(&visit.map(|packet| sensor.encode(packet)).concat());
        drop(sensor);
        subscriber.expect_numbers([number]);
    }
}
