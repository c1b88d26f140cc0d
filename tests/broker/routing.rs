//! Which filters hear which paths.

use crate::support::*;

#[test]
fn each_filter_hears_exactly_the_paths_that_it_matches() {
    const PATHS: [&str; 11] =
        ["house", "house/", "house/t", "house/u", "house/hall/t", "barn/t", "/t", "/", "*", "$x/t", "é/t"];
    let cases: [(&str, &[&str]); 18] = [
        ("house", &["house"]),
        ("house/", &["house/"]),
        ("house/t", &["house/t"]),
        ("House/t", &[]),
        ("house/hall/t", &["house/hall/t"]),
        ("+/t", &["house/t", "barn/t", "/t", "é/t"]),
        ("+/hall/t", &["house/hall/t"]),
        ("+/", &["house/", "/"]),
        ("+", &["house", "*"]),
        ("*", &["*"]),
        ("/+", &["/t", "/"]),
        ("house/+", &["house/", "house/t", "house/u"]),
        ("house/+/t", &["house/hall/t"]),
        ("house/#", &["house", "house/", "house/t", "house/u", "house/hall/t"]),
        ("+/t/#", &["house/t", "barn/t", "/t", "é/t"]),
        ("#", &["house", "house/", "house/t", "house/u", "house/hall/t", "barn/t", "/t", "/", "*", "é/t"]),
        ("$x/t", &["$x/t"]),
        ("$x/#", &["$x/t"]),
    ];
    let broker = Broker::start();
    let live = cases.map(|(filter, _)| broker.subscriber("", filter, 0));
    broker.publish_all(PATHS.map(|path| Message::new(path, "x").retained()));
    for (mut subscriber, (filter, paths)) in live.into_iter().zip(cases) {
        subscriber.expect_topics(paths);
        // Retained messages are matched by other code, which must agree.
        broker.subscriber("", filter, 0).expect_topics(paths);
    }
}

#[test]
fn overlapping_filters_give_one_copy_at_the_highest_qos_with_every_identifier() {
    let broker = Broker::start();
    let mut automation = broker.connect("automation");
    for (filter, qos, id) in [("house/t", 0, 1), ("+/t", 2, 2), ("house/#", 1, 300), ("#", 0, 268_435_455)] {
        assert_eq!(automation.subscribe_with(&[filter], packets::options(qos), Some(id)), [qos]);
    }
    for qos in 0..=2 {
        broker.publish(Message::new("house/t", "21").qos(qos));
        let message = automation.expect("house/t", "21");
        assert_eq!((message.qos, message.subscription_ids), (qos, vec![1, 2, 300, 268_435_455]));
        automation.expect_nothing();
    }
}

#[test]
fn subscribing_again_replaces_the_subscription() {
    let broker = Broker::start();
    for filter in ["house/t", "house/+"] {
        let mut client = broker.connect("client");
        client.subscribe_with(&[filter], packets::options(2), Some(7));
        client.subscribe(filter, 1);
        broker.publish(Message::new("house/t", "21").qos(2));
        let message = client.message();
        assert_eq!((message.qos, message.subscription_ids), (1, vec![]));
        client.expect_nothing();
    }
}

#[test]
fn unsubscribing_ends_that_subscription_only() {
    let broker = Broker::start();
    for version in VERSIONS {
        let mut client = broker.connect(Login::new("client").version(version));
        client.subscribe_with(&["a/t", "b/#", "c/t"], packets::options(0), None);
        assert_eq!([client.unsubscribe("a/t"), client.unsubscribe("b/#")], [0, 0]);
        assert_eq!(client.unsubscribe("c/+"), if version == Version::V500 { 0x11 } else { 0 });
        broker.publish_all(["a/t", "b/t", "c/t"].map(|path| Message::new(path, "x")));
        client.expect_topics(&["c/t"]);
    }
}

#[test]
fn no_local_hides_only_a_clients_own_messages() {
    let broker = Broker::start();
    let mut bridge = broker.connect("bridge");
    let no_local = SubscriptionOptions { no_local: true, ..packets::options(1) };
    bridge.subscribe_with(&["a/t", "b/#"], no_local, None);
    bridge.subscribe("b/echo", 0);
    bridge.publish_all(["a/t", "b/t", "*/t", "b/echo"].map(|path| Message::new(path, "own").qos(1)));
    assert_eq!(bridge.expect("b/echo", "own").qos, 0);
    bridge.expect_nothing();
    broker.publish(Message::new("a/t", "other"));
    bridge.expect("a/t", "other");
}

#[test]
fn an_address_takes_any_number_of_subscribers() {
    let broker = Broker::start();
    let subscribers: Vec<_> = (0..300).map(|_| broker.subscriber("", "house/t", 0)).collect();
    assert_eq!(broker.subscriptions(), [300, 0]);
    broker.publish_all(Message::series("house/t", 0, 0..20, 0));
    for mut subscriber in subscribers {
        subscriber.expect_numbers(0..20);
    }
}

#[test]
fn payloads_of_every_size_pass_unchanged_between_versions() {
    let broker = Broker::start();
    let mut subscribers = VERSIONS.map(|version| broker.subscriber(login_as(version), "a/b", 1));
    let mut random = fastrand::Rng::with_seed(16);
    // Around each length at which the fixed header grows by a byte.
    let sizes = (0..2).chain(115..128).chain(16_370..16_384).chain([2 * MIB - 6, 2 * MIB - 5]);
    for (size, qos) in sizes.flat_map(|size| [(size, 0), (size, 1)]) {
        let mut payload = vec![0; size];
        random.fill(&mut payload);
        let mut publisher = broker.connect(Login::new("publisher").version(VERSIONS[size % 3]));
        publisher.publish(Message::new("a/b", payload.clone()).qos(qos));
        for subscriber in &mut subscribers {
            assert!(subscriber.message().payload == payload, "{size} bytes at QoS {qos}");
        }
    }
}

#[test]
fn each_publishers_order_holds_among_many() {
    const EACH: usize = 5_000;
    let broker = &Broker::with("workers = 4");
    let mut subscriber = broker.subscriber("subscriber", "+/data", 2);
    std::thread::scope(|scope| {
        for publisher in 0..6 {
            let topic = format!("{publisher}/data");
            scope.spawn(move || broker.publish_all(Message::series(&topic, publisher % 3, 0..EACH, 0)));
        }
        let mut next = [0; 6];
        for _ in 0..6 * EACH {
            let message = subscriber.message();
            let publisher: usize = message.topic[..1].parse().unwrap();
            assert_eq!(message.number(), next[publisher]);
            next[publisher] += 1;
        }
    });
    subscriber.expect_nothing();
}

fn login_as(version: Version) -> Login {
    Login::new(&version.to_string()).version(version)
}
