//! What one client, or a crowd, may ask of the broker.

use std::thread::sleep;
use std::time::Duration;

use mqtt_proto::v5::UserProperty;

use crate::support::*;

#[test]
fn a_packet_may_be_as_large_as_the_limit_and_no_larger() {
    let broker = Broker::with("[limits]\nmax_packet_size = '1KiB'");
    let mut client = broker.connect("bulky");
    assert_eq!(client.welcome.properties.max_packet_size, Some(1024));
    let largest = Message::numbered("a/b", 0, KIB - 9);
    assert_eq!(client.encode(largest.packet(0)).len(), KIB);
    client.publish(largest);
    client.send(Message::numbered("a/b", 0, KIB - 8).packet(0));
    client.expect_disconnect(0x95);
    broker.wait_for_log(&["\"bulky\"", "1025 bytes is over limits.max_packet_size (1024)"]);
}

#[test]
fn the_largest_packet_passes_by_default_even_through_the_store() {
    let mut broker = Broker::start();
    let sleeper = broker.absent_subscriber("sleeper", "a/b", 1);
    let largest = Message::numbered("a/b", 7, 16 * MIB - 13).qos(1);
    assert_eq!(encode(Version::V500, largest.packet(1)).len(), 16 * MIB);
    broker.publish(largest.clone());
    broker.restart(Signal::KILL);
    assert!(broker.connect(sleeper).message().payload == largest.payload);
}

#[test]
fn an_oversized_packet_is_refused_on_its_header_alone() {
    let broker = Broker::start();
    let mut client = broker.connect("bulky");
    client.send_bytes(&[0x30, 0xFF, 0xFF, 0xFF, 0x7F]);
    client.expect_disconnect(0x95);
}

#[test]
fn a_crowd_may_send_the_largest_packet_at_once_in_memory_that_follows_its_size() {
    let broker = Broker::with("[limits]\nmax_packet_size = '1MiB'");
    let mut reader = broker.subscriber("reader", "a/b", 0);
    let mut crowd: Vec<_> = (0..32).map(|_| broker.connect("")).collect();
    let before = broker.rss();
    let largest = reader.encode(Message::numbered("a/b", 7, MIB - 10).packet(0));
    assert_eq!(largest.len(), MIB);
    crowd.iter_mut().for_each(|client| client.send_bytes(&largest[..MIB - 1]));
    crowd.iter_mut().for_each(|client| client.send_bytes(&largest[MIB - 1..]));
    reader.expect_numbers([7; 32]);
    assert!(broker.peak_rss() < before + 96 * MIB, "grew from {before} to {}", broker.peak_rss());
}

#[test]
fn connect_may_have_one_mebibyte_and_no_more() {
    let broker = Broker::start();
    let login = |padding: usize| {
        let property = |size| UserProperty { name: "".into(), value: "x".repeat(size).into() };
        let sizes = [60_000; 17].into_iter().chain([padding]);
        Login::new("wordy").with(|properties| properties.user_properties = sizes.map(property).collect())
    };
    let room = MIB - encode(Version::V500, login(0).packet()).len();
    broker.connect(login(room));
    let mut client = Client::over(broker.socket("mqtt"), Version::V500);
    client.send(login(room + 1).packet());
    client.expect_closed();
    broker.wait_for_log(&["refused", "CONNECT is over 1 MiB"]);
}

#[test]
fn a_client_has_four_mebibytes_unacknowledged_at_most() {
    let broker = Broker::start();
    let mut client = broker.subscriber("client", "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..12, MIB / 2));
    let first: Vec<_> = (0..8).map(|_| client.unacknowledged_message()).collect();
    client.expect_nothing();
    first.iter().for_each(|message| client.acknowledge(message));
    client.expect_numbers(8..12);
}

#[test]
fn a_claimed_length_reserves_no_memory() {
    let broker = Broker::start();
    let mut clients: Vec<_> = (0..200).map(|_| broker.connect("")).collect();
    let (rss, address_space) = (broker.rss(), broker.virtual_size());
    let start_of_14_mib = [0x30, 0x80, 0x80, 0x80, 0x07, 0, 1, b'a', 0];
    for client in &mut clients {
        client.send_bytes(&[&client.encode(Packet::Pingreq)[..], &start_of_14_mib].concat());
        assert_eq!(client.receive(), Some(Reply::Pingresp));
        client.send_bytes(b"a little more");
    }
    broker.connect("last").ping();
    assert!(broker.rss() < rss + 16 * MIB);
    assert!(broker.virtual_size() < address_space + 700 * MIB);
}

#[test]
fn topics_and_filters_have_a_greatest_depth() {
    let broker = Broker::with("[limits]\nmax_topic_depth = 3");
    let mut client = broker.subscriber("diver", "a/b/c", 0);
    client.publish(Message::new("a/b/c", "x"));
    client.expect_topics(&["a/b/c"]);
    assert_eq!(client.try_subscribe("a/b/c/d", 0), 0x8F);
    client.send(Message::new("a/b/c/d", "x").packet(0));
    client.expect_disconnect(0x90);
    broker.wait_for_log(&["\"diver\"", "limits.max_topic_depth"]);
}

#[test]
fn a_client_has_a_greatest_number_of_subscriptions() {
    let broker = Broker::with("[limits]\nmax_subscriptions = 2");
    for (version, refusal) in [(Version::V500, 0x97), (Version::V311, 0x80)] {
        let mut client = broker.connect(Login::new("greedy").version(version));
        assert_eq!(client.subscribe_with(&["a/b", "b/#", "c/d"], packets::options(0), None), [0, 0, refusal]);
        client.subscribe("a/b", 1);
        client.unsubscribe("b/#");
        client.subscribe("c/d", 0);
    }
    broker.wait_for_log(&["\"greedy\"", "limits.max_subscriptions"]);
}

#[test]
fn a_deep_or_long_filter_counts_as_several_subscriptions() {
    let broker = Broker::with("[limits]\nmax_subscriptions = 3");
    for bulky in ["+/".repeat(16) + "t", "x".repeat(2048)] {
        let mut client = broker.connect("greedy");
        assert_eq!(client.subscribe_with(&[&bulky, "a/b"], packets::options(0), None), [0, 0x97]);
        client.unsubscribe(&bulky);
        assert_eq!(
            client.subscribe_with(&["a/b", "b/#", "c/d", "e"], packets::options(0), None),
            [0, 0, 0, 0x97]
        );
    }
}

#[test]
fn connections_beyond_the_limit_are_refused_until_one_leaves() {
    let broker = Broker::with("[limits]\nmax_connections = 2");
    let [first, mut second] = ["first", "second"].map(|id| broker.connect(id));
    let is_admitted = || {
        let mut client = Client::over(broker.socket("mqtt"), Version::V500);
        client.send(Login::new("third").packet());
        matches!(client.receive(), Some(Reply::Connack(Welcome { code: 0, .. })))
    };
    assert!(!is_admitted());
    broker.wait_for_log(&["refused", "limits.max_connections"]);
    assert_eq!(broker.metric("topic16_connections_refused_total"), 1);
    second.ping();
    first.disconnect();
    eventually("there is room again", is_admitted);
}

#[test]
fn persistent_sessions_beyond_the_limit_are_refused() {
    let broker = Broker::with("[limits]\nmax_sessions = 1");
    let first = broker.absent_subscriber("first", "a/b", 1);
    let second = Login::new("second").persistent();
    assert_eq!(Client::attempt(broker.socket("mqtt"), &second).welcome.code, 0x97);
    broker.wait_for_log(&["\"second\"", "limits.max_sessions"]);
    assert!(broker.connect(first).welcome.session_present);
    broker.connect("first").disconnect();
    broker.connect(second);
}

#[test]
fn connect_must_be_whole_in_time_however_it_trickles() {
    let broker = Broker::with("[limits]\nconnect_timeout = 1");
    let mut prompt = broker.connect("prompt");
    let [mut mute, mut trickler] = [(); 2].map(|()| Client::over(broker.socket("mqtt"), Version::V500));
    let connect = trickler.encode(Login::new(&"x".repeat(5_000)).packet());
    let mut bytes = connect.chunks(1);
    eventually("both are timed out", || {
        trickler.send_bytes(bytes.next().unwrap());
        broker.log_lines(&["limits.connect_timeout"]).len() == 2
    });
    mute.expect_closed();
    trickler.expect_closed();
    prompt.ping();
}

#[test]
fn out_of_descriptors_the_broker_serves_on_idles_and_recovers() {
    let broker = Broker::start();
    let mut resident = broker.subscriber("resident", "a/b", 1);
    broker.limit(Resource::Nofile, Some(broker.open_descriptors() as u64 + 5));
    let crowd: Vec<_> = (0..40).map(|_| broker.socket("mqtt")).collect();
    let scraper = broker.socket("http");
    broker.wait_for_log(&["open files"]);

    let (cpu, lines) = (broker.cpu_time(), broker.log().len());
    sleep(Duration::from_secs(1));
    assert!(broker.cpu_time() - cpu < Duration::from_millis(150), "the broker spins");
    assert!(broker.log().len() - lines < 5, "the broker floods its log");
    resident.publish(Message::new("a/b", "x").qos(1).retained());
    resident.expect("a/b", "x");

    drop((crowd, scraper));
    broker.connect("newcomer").ping();
    assert_eq!(broker.get("/healthz").status, 200);
}
