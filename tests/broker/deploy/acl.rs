//! Every way that a message can travel, under an ACL.

use super::fixtures::*;
use crate::support::{Broker, Login, Message, Setup, Version};

const ACL: &str = "user root\ntopic #\n\
                   user ann\ntopic #\ntopic deny vault/#\n\
                   user bob\ntopic house/#\ntopic read news/#\n";

fn publish_to_both(broker: &Broker, message: impl Fn(Message) -> Message) {
    let messages = ["vault/t", "house/t"].map(|path| message(Message::new(path, "1")));
    broker.connect(user("root")).try_publish_all(messages);
}

#[test]
fn a_denied_publish_is_refused_counted_and_not_retained() {
    let broker = guarded(ACL);
    let mut root = broker.subscriber(user("root"), "#", 0);
    for (version, code) in [(Version::V500, NOT_AUTHORIZED), (Version::V311, 0)] {
        let mut bob = broker.connect(user("bob").version(version));
        let messages = [0, 1, 2].map(|qos| Message::new("news/t", "1").qos(qos).retained());
        assert_eq!(messages.map(|message| bob.try_publish(message)), [0, code, code]);
    }
    root.subscribe("news/t", 0);
    root.expect_nothing();
    broker.wait_for_metric("topic16_messages_dropped_total{reason=\"denied\"}", 6);
    broker.wait_for_log(&["client \"bob\"", "dropping messages"]);
}

#[test]
fn only_a_filter_wholly_under_a_deny_is_refused() {
    let broker = guarded(ACL);
    let mut ann = broker.connect(user("ann").version(Version::V311));
    let filters = ["vault/t", "vault/#", "$share/s/vault/+", "#", "+/t"];
    assert_eq!(filters.map(|filter| ann.try_subscribe(filter, 0)), [0x80, 0x80, 0x80, 0, 0]);
    assert_eq!(broker.connect(user("bob")).try_subscribe("vault/t", 0), 0);
}

#[test]
fn delivery_and_retained_replay_skip_what_may_not_be_read() {
    let broker = guarded(ACL);
    let mut live = broker.subscriber(user("ann"), "+/t", 0);
    publish_to_both(&broker, Message::retained);
    for client in [&mut live, &mut broker.subscriber(user("bob"), "#", 0)] {
        client.expect("house/t", "1");
        client.expect_nothing();
    }
}

#[test]
fn an_offline_session_queues_only_what_it_may_read() {
    let broker = guarded(ACL);
    broker.subscriber(user("ann").persistent(), "#", 1).disconnect();
    publish_to_both(&broker, |message| message.qos(1));
    let mut ann = broker.connect(user("ann").persistent());
    ann.expect("house/t", "1");
    ann.expect_nothing();
}

#[test]
fn a_will_needs_the_right_to_write() {
    let broker = guarded(ACL);
    let mut root = broker.subscriber(user("root"), "#", 0);
    for (name, path) in [("ann", "vault/t"), ("bob", "house/t")] {
        // The broker may refuse the connection, or drop the will when it is due.
        answer_to(&broker, user(name).will(Message::new(path, "gone")));
        broker.wait_for_log(&[&format!("client \"{name}\"")]);
    }
    root.expect("house/t", "gone");
    broker.wait_for_metric("topic16_connections", 1);
    root.expect_nothing();
}

#[test]
fn a_shared_subscription_passes_over_a_member_that_may_not_read() {
    let broker = guarded(ACL);
    let mut ann = broker.subscriber(user("ann"), "$share/s/+/t", 1);
    let mut root = broker.subscriber(user("root"), "$share/s/+/t", 1);
    root.publish_all((0..10).map(|number| Message::numbered("vault/t", number, 0).qos(1)));
    root.expect_numbers(0..10);
    ann.expect_nothing();
}

#[test]
fn a_broadcast_arrives_only_where_its_publisher_could_write() {
    let broker = guarded(ACL);
    let listen = |filter| broker.subscriber(Login::new(filter).user("root", PASSWORD), filter, 0);
    let [mut house, mut vault, mut everywhere] = ["house/t", "vault/t", "+/t"].map(listen);
    for name in ["ann", "bob"] {
        broker.connect(user(name)).try_publish(Message::new("*/t", name).qos(1));
        house.expect("house/t", name);
    }
    broker.connect(user("root")).publish(Message::new("*/t", "root"));
    vault.expect("vault/t", "root");
    everywhere.expect("*/t", "root");
}

#[test]
fn a_broadcast_arrives_only_where_its_subscriber_may_read() {
    let broker = guarded(ACL);
    let mut bob = broker.connect(user("bob"));
    for filter in ["vault/t", "+/t", "house/t"] {
        bob.subscribe(filter, 0);
    }
    broker.connect(user("root")).publish(Message::new("*/t", "1"));
    bob.expect("house/t", "1");
    bob.expect_nothing();
}

#[test]
fn a_client_id_that_looks_like_syntax_gains_nothing_from_a_pattern() {
    let broker = guarded("pattern %c/#\nuser root\ntopic #");
    broker.connect(user("root")).publish(Message::new("lamp/x/t", "1").retained());
    broker.subscriber("lamp", "#", 0).expect("lamp/x/t", "1");
    let mut root = broker.subscriber(user("root"), "lamp/t", 0);
    for (id, path) in [("+", "lamp/t"), ("#", "lamp/t"), ("lamp/x", "lamp/x/t"), ("*", "*/t"), ("$x", "$x/t")]
    {
        let mut client = broker.subscriber(id, "#", 0);
        assert_ne!(client.try_publish(Message::new(path, "2").qos(1)), 0, "{id}");
        client.expect_nothing();
    }
    root.expect_nothing();
}

#[test]
fn a_bad_line_stops_start_up_with_its_file_and_number() {
    let cases: [(&[u8], &str); 6] = [
        (b"topics read a", "user, topic, pattern"),
        (b"topic raed a", "raed"),
        (b"topic read a/#/b", "a/#/b"),
        (b"pattern", "no topic"),
        (b"user", "user name"),
        (b"topic deny caf\xE9", "UTF-8"),
    ];
    for (line, problem) in cases {
        let setup = Setup::new("[auth]\nacl_file = 'acl'").file("acl", [b"# Rules\n\n", line].concat());
        assert_mentions(&setup.refusal(), &["acl:3", problem]);
    }
}
