//! A node's first moments.

use super::*;
use crate::stages::ONE_STAGE;

#[test]
fn the_first_publish_after_a_restart_reaches_the_other_nodes() {
    let [mut a, b, c] = line("");
    let mut reader = c.subscriber("reader", "house/t", 1);
    await_mesh(&[&a, &b, &c]);
    for signal in [Signal::TERM, Signal::KILL] {
        a.restart(signal);
        assert_eq!(a.connect("").try_publish(Message::new("house/t", "first").qos(1)), 0);
        reader.expect("house/t", "first");
    }
}

#[test]
fn the_first_publish_on_a_new_node_does_not_get_past_a_chain() {
    let a = node(&[], ONE_STAGE);
    let b = node(&[&a], "");
    assert_eq!(b.connect("").try_publish(Message::new("B/t", "unchecked").qos(1).retained()), 0x83);
}

#[test]
fn wills_cross_after_a_crash_unless_their_clients_are_back_on_another_node() {
    let [mut a, b, c] = line("");
    let login = |id: &str| Login::new(id).persistent().will(Message::new("wills/t", id).qos(1));
    let _crashed = ["back", "gone"].map(|id| a.connect(login(id)));
    let mut reader = c.subscriber("reader", "wills/t", 1);
    await_mesh(&[&a, &b, &c]);
    let crashed = id(&a);
    a.stop(Signal::KILL);
    await_state(&b, &crashed, "unreachable");
    let _back = b.connect(login("back"));
    a.start_again();
    a.publish(Message::new("wills/t", "last").qos(1));
    reader.expect("wills/t", "gone");
    reader.expect("wills/t", "last");
}
