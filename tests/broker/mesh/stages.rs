//! Endpoints and stages whose holders are on different nodes.

use serde_json::json;

use super::*;
use crate::deploy::fixtures::reload;
use crate::stages::{ONE_STAGE, TWO_ENDPOINTS, answer, holder, pass, user_properties, with_property};

const STRANDED: u8 = 0x83;

#[track_caller]
fn await_bindings(viewer: &Broker, node: &Broker, names: &[&str]) {
    eventually(&format!("{names:?} are known"), || view(viewer, &id(node))["bindings"] == json!(names));
}

#[test]
fn a_chain_declared_on_one_node_runs_over_three() {
    let [a, b, c] = line(TWO_ENDPOINTS);
    let places = [("a1@A", &a), ("a2@A", &b), ("a3@A", &c), ("b2@B", &a), ("b1@B", &b)];
    let mut stages = places.map(|(name, node)| holder(node, name));
    let mut sender = c.subscriber("sender", "$endpoint/A", 0);
    let mut reader = a.subscriber("reader", "B/ping", 1);
    await_bindings(&c, &a, &["a1@A", "b2@B"]);
    await_bindings(&c, &b, &["a2@A", "b1@B"]);
    await_bindings(&a, &c, &["A", "a3@A"]);
    assert!(a.connect("rival").try_subscribe("$endpoint/A", 0) >= 0x80);
    await_mesh(&[&a, &b, &c]);

    std::thread::scope(|scope| {
        scope.spawn(|| sender.publish_all(["x", "y"].map(|payload| Message::new("B/ping", payload).qos(1))));
        for ((name, _), stage) in places.iter().zip(&mut stages) {
            reader.expect_nothing();
            for _ in 0..2 {
                assert_eq!(user_properties(&pass(stage, &name[..2])), [("from", "A"), ("to", "B")]);
            }
        }
    });
    reader.expect("B/ping", "xa1a2a3b2b1");
    reader.expect("B/ping", "ya1a2a3b2b1");
    reader.expect_nothing();
}

#[test]
fn a_stage_on_another_node_drops_passes_over_and_checks_broadcasts() {
    let [a, b, c] = line(ONE_STAGE);
    let mut stage = b.subscriber("stage", "$stage/b1@B/checked", 0);
    let mut readers = ["B/#", "C/#"].map(|filter| c.subscriber(filter, filter, 0));
    await_bindings(&a, &b, &["b1@B"]);
    await_mesh(&[&a, &b, &c]);
    a.publish_all(["B/checked", "B/other", "*/checked"].map(|path| Message::new(path, "x")));
    readers[1].expect("C/checked", "x");
    let question = stage.message();
    stage.publish(with_property(answer(&question, ""), "drop", ""));
    pass(&mut stage, "!");
    readers[0].expect("B/other", "x");
    readers[0].expect("B/checked", "x!");
    readers.iter_mut().for_each(Client::expect_nothing);
    assert_eq!(a.dropped("stage_dropped"), 1);
}

#[test]
fn a_dead_nodes_bindings_vanish_and_its_chain_stays() {
    let [mut a, b, mut c] = line(ONE_STAGE);
    let _stage = holder(&a, "b1@B");
    await_bindings(&c, &a, &["b1@B"]);
    let dead = id(&a);
    a.stop(Signal::KILL);
    await_state(&c, &dead, "unreachable");
    c.restart(Signal::TERM);
    let late = node(&[&b], "");
    await_mesh(&[&b, &c, &late]);
    for node in [&b, &c, &late] {
        assert_eq!(node.connect("").try_publish(Message::new("B/t", "").qos(1)), STRANDED);
    }
    let (mut stage, mut reader) = (holder(&b, "b1@B"), late.subscriber("reader", "B/t", 0));
    await_bindings(&late, &b, &["b1@B"]);
    late.publish(Message::new("B/t", "x"));
    pass(&mut stage, "!");
    reader.expect("B/t", "x!");
}

#[test]
fn after_a_partition_the_oldest_binding_is_kept() {
    let (a, b, cable) = pair(ONE_STAGE);
    let mut oldest = b.subscriber("oldest", "$stage/b1@B/#", 0);
    await_bindings(&a, &b, &["b1@B"]);
    partition(&a, &b, &cable);
    let mut newest = a.subscriber("newest", "$stage/b1@B/#", 0);
    heal(&a, &b, &cable);
    a.wait_for_log(&["\"newest\"", "no longer bound"]);
    a.publish(Message::new("B/t", "x"));
    assert_eq!(oldest.message().text(), "x");
    newest.expect_nothing();
}

#[test]
fn a_binding_follows_its_session_and_a_reload_reaches_every_node() {
    let (a, b, _cable) = pair(ONE_STAGE);
    let login = a.absent_subscriber("stage", "$stage/b1@B/#", 0);
    await_mesh(&[&a, &b]);
    let mut stage = b.connect(login);
    await_bindings(&a, &b, &["b1@B"]);
    eventually("the stage is asked", || {
        a.publish(Message::new("B/t", "x"));
        !stage.drain().is_empty()
    });

    a.setup.configure("[mesh]\nlisten = '127.0.0.1:0'");
    reload(&a, "reloaded");
    b.wait_for_log(&["\"stage\"", "no longer bound"]);
}

#[test]
fn qos_2_arrives_once_if_its_publisher_moves_while_it_is_at_a_stage() {
    let (a, b, _cable) = pair(ONE_STAGE);
    let (mut stage, mut reader) = (holder(&a, "b1@B"), a.subscriber("reader", "B/t", 2));
    let (login, message) = (Login::new("roamer").persistent(), Message::new("B/t", "x").qos(2));
    let mut before = a.connect(login.clone());
    before.send(message.packet(1));
    let first_try = stage.message();
    await_bindings(&b, &a, &["b1@B"]);
    await_mesh(&[&a, &b]);

    let mut after = b.connect(login);
    after.send(message.packet(1));
    stage.publish(answer(&first_try, "x!"));
    pass(&mut stage, "!");
    reader.expect("B/t", "x!");
    after.receive();
    b.publish(Message::new("B/t", "last"));
    pass(&mut stage, "");
    reader.expect("B/t", "last");
}
