//! Declaring chains, and who may hold an endpoint or a stage, for how long.

use super::*;
use crate::support::{Login, Setup, Signal, Version};

#[test]
fn a_name_has_one_holder_and_must_be_declared() {
    let broker = Broker::with(TWO_ENDPOINTS);
    let [mut first, mut second] = ["first", "second"].map(|id| broker.connect(id));
    for filter in ["$endpoint/A", "$stage/b1@B/x", "$stage/b1@B/y"] {
        first.subscribe(filter, 1);
    }
    assert_eq!(first.try_subscribe("$endpoint/B", 0), 0x87);
    for filter in [
        "$endpoint/A",
        "$endpoint/C",
        "$endpoint/+",
        "$stage/b1@B/z",
        "$stage/b3@B/#",
        "$stage/b2@A/#",
        "$stage/b2@B",
        "$stage/#",
        "$stage/+/x",
        "$share/g/$stage/b2@B/#",
    ] {
        assert_eq!(second.try_subscribe(filter, 0), 0x87, "{filter}");
    }
    broker.wait_for_log(&["\"second\"", "$endpoint/A", "another client holds it"]);
    let mut old = broker.connect(Login::new("old").version(Version::V311));
    assert_eq!(old.try_subscribe("$stage/b2@B/#", 0), 0x80);
    old.subscribe("$endpoint/B", 0);

    first.unsubscribe("$stage/b1@B/x");
    assert_eq!(second.try_subscribe("$stage/b1@B/z", 0), 0x87);
    first.unsubscribe("$stage/b1@B/y");
    second.subscribe("$stage/b1@B/z", 0);
    first.disconnect();
    second.subscribe("$endpoint/A", 0);
}

#[test]
fn with_an_acl_binding_takes_a_rule_for_the_name_and_ends_with_it() {
    let rules = "topic readwrite #\npattern read $stage/%c@B/#\n";
    let toml = format!("[auth]\nacl_file = 'acl'\n{TWO_ENDPOINTS}");
    let broker = Setup::new(&toml).file("acl", rules).start();
    let mut other = broker.subscriber("other", "B/t", 0);
    assert_eq!(other.try_subscribe("$stage/b1@B/#", 0), 0x87);
    assert_eq!(other.try_subscribe("$endpoint/A", 0), 0x87);
    let mut stages = ["b2", "b1"].map(|id| broker.subscriber(id, &format!("$stage/{id}@B/#"), 0));
    broker.publish(Message::new("B/t", "x"));
    stages.iter_mut().for_each(|stage| drop(pass(stage, "+")));
    other.expect("B/t", "x++");

    broker.setup.write("acl", "topic readwrite #\n");
    broker.signal(Signal::HUP);
    broker.wait_for_log(&["reloaded"]);
    broker.wait_for_log(&["\"b2\"", "no longer bound", "ACL"]);
    assert_eq!(other.try_publish(Message::new("B/t", "x").qos(1)), 0x83);
}

#[test]
fn a_reload_changes_chains_and_a_bad_one_changes_nothing() {
    let broker = Broker::start();
    let reload = |toml: &str, word, count| {
        broker.setup.configure(toml);
        broker.signal(Signal::HUP);
        broker.wait_for_logs(&[word], count);
    };
    let mut client = broker.subscriber("client", "B/t", 0);
    assert_eq!(client.try_subscribe("$stage/b1@B/#", 0), 0x87);

    reload(ONE_STAGE, "reloaded", 1);
    let mut stage = holder(&broker, "b1@B");
    reload("[endpoints]\nB = 'b2'", "reload failed", 1);
    reload("[endpoints]\nB = ['b1']\nC = []", "reloaded", 2);
    client.publish(Message::new("B/t", "x"));
    pass(&mut stage, "+");
    client.expect("B/t", "x+");

    reload("", "reloaded", 3);
    client.publish(Message::new("B/t", "y"));
    client.expect("B/t", "y");
    assert_eq!(stage.unsubscribe("$stage/b1@B/#"), 0x11);
}

#[test]
fn a_persistent_session_keeps_its_bindings_across_a_crash() {
    let mut broker = Broker::with(ONE_STAGE);
    let stage = broker.absent_subscriber("stage", "$stage/b1@B/#", 1);
    let endpoint = broker.absent_subscriber("b", "$endpoint/B", 1);
    broker.restart(Signal::KILL);
    let mut other = broker.subscriber("other", "C/t", 0);
    assert_eq!(other.try_subscribe("$stage/b1@B/#", 0), 0x87);
    assert_eq!(other.try_publish(Message::new("B/t", "x").qos(1)), 0x83);

    let mut stage = broker.connect(stage);
    broker.connect(endpoint).publish(Message::new("C/t", "y"));
    pass(&mut stage, "+");
    other.expect("C/t", "y+");
}

#[test]
fn a_bad_declaration_is_named() {
    for (table, words) in [
        ("B = 'b1'", "endpoints.B: expected a list of stages"),
        ("B = ['b1', 'b1']", "endpoints.B[2]: \"b1\" stands twice"),
        ("B = ['a@b']", "endpoints.B[1]: a name has"),
        ("B = [1]", "endpoints.B[1]: expected some text"),
        ("'B/x' = []", "endpoints.\"B/x\": a name has"),
        ("'$SYS' = []", "a name has"),
        ("B = ['b\u{FDDC}']", "endpoints.B[1]: a name has"),
        ("'B\u{1FFFF}' = []", "a name has"),
        (&format!("B = ['{}', '{}']", "b".repeat(255), "b".repeat(256)), "endpoints.B[2]: a name has"),
    ] {
        let line = Setup::new(&format!("[endpoints]\n{table}")).refusal();
        assert!(line.contains(words), "{line}");
    }
}
