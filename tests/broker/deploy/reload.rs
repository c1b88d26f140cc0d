//! SIGHUP: new certificates, users and rules, under clients that stay connected.

use super::fixtures::*;
use super::tls::publish;
use crate::support::{Message, MosquittoSub, Setup};

const OPEN: &str = "pattern #";
const CLOSED: &str = "user root\ntopic #\nuser ann\ntopic house/#";

#[test]
fn only_removed_users_are_disconnected() {
    let broker = guarded(OPEN);
    let [mut ann, mut bob, mut guest] =
        [user("ann"), user("bob"), "guest".into()].map(|login| broker.connect(login));
    run(broker.setup.command("mosquitto_passwd").args(["-D", "passwd", "bob"])).unwrap();
    broker.setup.add_users(&["carol"]);
    reload(&broker, "reloaded");

    bob.expect_disconnect(NOT_AUTHORIZED);
    broker.wait_for_log(&["client \"bob\"", "disconnected: "]);
    assert_eq!(answer_to(&broker, user("bob")), BAD_LOGIN);
    broker.connect(user("carol"));
    ann.ping();
    guest.ping();
}

#[test]
fn new_rules_bind_existing_subscribers_and_publishers() {
    let broker = guarded(OPEN);
    let mut ann = broker.subscriber(user("ann"), "+/t", 0);
    let mut root = broker.connect(user("root"));
    for (acl, is_open) in [(OPEN, true), (CLOSED, false), (OPEN, true)] {
        broker.setup.write("acl", acl);
        reload(&broker, "reloaded");
        root.publish(Message::new("vault/t", "1"));
        assert_eq!(ann.drain().len(), usize::from(is_open));
        assert_eq!(ann.try_publish(Message::new("vault/u", "1").qos(1)) != NOT_AUTHORIZED, is_open);
    }
}

#[test]
fn new_rules_bind_queued_and_unacknowledged_messages() {
    let broker = guarded(OPEN);
    let mut root = broker.connect(user("root"));
    let mut ann = broker.subscriber(user("ann").persistent(), "#", 1);
    root.publish(Message::new("vault/t", "in flight").qos(1));
    ann.unacknowledged_message();
    ann.disconnect();
    root.publish_all(["vault/t", "house/t"].map(|path| Message::new(path, "queued").qos(1)));

    broker.setup.write("acl", CLOSED);
    reload(&broker, "reloaded");
    let mut ann = broker.connect(user("ann").persistent());
    ann.expect("house/t", "queued");
    ann.expect_nothing();
}

#[test]
fn new_rules_bind_a_will_made_under_the_old() {
    let broker = guarded(OPEN);
    let mut root = broker.subscriber(user("root"), "#", 0);
    let ann = broker.connect(user("ann").will(Message::new("vault/t", "gone")));
    broker.setup.write("acl", CLOSED);
    reload(&broker, "reloaded");
    ann.reset();
    broker.wait_for_metric("topic16_messages_dropped_total{reason=\"denied\"}", 1);
    root.expect_nothing();
}

#[test]
fn one_bad_file_keeps_all_of_the_old_state() {
    let broker = guarded(CLOSED);
    let mut ann = broker.connect(user("ann"));
    broker.setup.write("passwd", "");
    broker.setup.write("acl", "pattern #\ntopic raed a");
    assert_mentions(&reload(&broker, "reload failed"), &["acl:2", "raed"]);
    broker.setup.configure("wokers = 1");
    assert_mentions(&reload(&broker, "reload failed"), &["wokers"]);

    assert_eq!(ann.try_publish(Message::new("vault/t", "1").qos(1)), NOT_AUTHORIZED);
    broker.connect(user("bob"));
}

#[test]
fn a_new_certificate_serves_new_connections_and_old_ones_carry_on() {
    let broker = Setup::new(&listener(TLS)).certified().start();
    let arguments = ["--cafile", &broker.setup.argument("ca.pem"), "-t", "a/b"];
    let subscriber = MosquittoSub::start(broker.address("mqtts"), 2, &arguments);

    broker.setup.openssl(&format!("{EC_KEY} -out server.key"));
    assert_mentions(&reload(&broker, "reload failed"), &["server.key"]);
    publish(&broker, "-t a/b -m old").unwrap();

    broker.setup.authority("ca");
    broker.setup.issue("server", "ca", EC_KEY);
    publish(&broker, "-t a/b -m untrusted").unwrap_err();
    reload(&broker, "reloaded");
    publish(&broker, "-t a/b -m new").unwrap();
    assert_eq!(subscriber.messages(), ["old", "new"]);
}

#[test]
fn a_certificate_user_is_not_removed_for_being_absent_from_the_password_file() {
    let setup = Setup::new(&(listener(MUTUAL_TLS) + USERS)).certified().file("passwd", "");
    setup.issue("ann", "ca", EC_KEY);
    let broker = setup.start();
    let [ca, cert, key] = ["ca.pem", "ann.pem", "ann.key"].map(|name| broker.setup.argument(name));
    let arguments = ["--cafile", &ca, "--cert", &cert, "--key", &key, "-i", "stays", "-t", "a/b"];
    let subscriber = MosquittoSub::start(broker.address("mqtts"), 1, &arguments);
    reload(&broker, "reloaded");
    publish(&broker, "--cert ann.pem --key ann.key -t a/b -m after").unwrap();
    assert_eq!(subscriber.messages(), ["after"]);
}
