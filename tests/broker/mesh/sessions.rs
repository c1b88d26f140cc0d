//! Client ids, and sessions that follow their clients.

use std::thread;

use serde_json::json;

use super::*;
use crate::support::KIB;

const UNAVAILABLE: u8 = 0x88;
const TAKEN_OVER: u8 = 0x8E;

#[test]
fn a_client_id_is_live_on_one_node() {
    let [a, b, c] = line("");
    let mut mourner = b.subscriber("mourner", "lamp/state", 0);
    let mut first = a.connect(Login::new("lamp").will(Message::new("lamp/state", "gone")));
    await_mesh(&[&a, &b, &c]);
    let mut second = c.connect("lamp");
    first.expect_disconnect(TAKEN_OVER);
    mourner.expect("lamp/state", "gone");
    second.ping();
}

#[test]
fn a_move_that_is_cut_short_goes_on_where_it_stopped() {
    let (a, mut b, cable) = pair("");
    let login = a.absent_subscriber("roamer", "house/#", 2);
    a.publish_all(Message::series("house/t", 2, 0..600, 5 * KIB));
    await_mesh(&[&a, &b]);
    cable.jam_after(1500 * KIB);
    let stalled = b.connect(&login);
    partition(&a, &b, &cable);
    let copied = b.metric("topic16_queued_messages");
    assert!((1..600).contains(&copied), "{copied}");

    drop(stalled);
    b.restart(Signal::TERM);
    heal(&a, &b, &cable);
    a.wait_for_metric("topic16_sessions", 0);
    assert_eq!(b.metric("topic16_queued_messages"), 600);
    b.connect(&login).expect_numbers(0..600);
}

#[test]
fn a_session_follows_its_client_with_its_queue_and_what_was_in_flight() {
    let [a, b, mut c] = line("");
    let login = Login::new("roamer").persistent().receive_maximum(1);
    let mut first = a.subscriber(&login, "house/#", 1);
    await_mesh(&[&a, &b, &c]);
    b.publish_all(Message::series("house/t", 1, 0..600, 5 * KIB));
    let unacknowledged = first.unacknowledged_message();

    let mut second = c.connect(&login);
    assert!(second.welcome.session_present);
    first.expect_disconnect(TAKEN_OVER);
    let again = second.message();
    assert_eq!((again.number(), again.id, again.dup), (0, unacknowledged.id, true));
    second.expect_numbers(1..600);
    second.disconnect();
    assert_eq!(view(&a, &id(&a))["clients"], json!([]));
    assert_eq!([a.metric("topic16_queued_messages"), a.dropped("disconnected")], [0, 0]);

    c.restart(Signal::TERM);
    await_mesh(&[&a, &b, &c]);
    a.publish(Message::new("house/t", "later").qos(1));
    b.connect(&login).expect("house/t", "later");
}

#[test]
fn a_client_that_roams_under_load_gets_every_message_once_and_in_order() {
    const EACH: usize = 400;
    let nodes = line("");
    let login = nodes[0].absent_subscriber("roamer", "house/#", 2).receive_maximum(5);
    await_mesh(&nodes.each_ref());
    thread::scope(|scope| {
        for (at, node) in nodes.iter().enumerate() {
            let mut publisher = node.connect("");
            let path = format!("house/{at}");
            scope.spawn(move || {
                Message::series(&path, 1, 0..EACH, 0).for_each(|message| publisher.publish(message))
            });
        }
        let mut next = [0; 3];
        for node in nodes.iter().cycle().skip(1).take(12) {
            let mut roamer = node.connect(&login);
            for _ in 0..3 * EACH / 12 {
                let message = roamer.message();
                let next = &mut next[message.topic["house/".len()..].parse::<usize>().unwrap()];
                assert_eq!(message.number(), std::mem::replace(next, *next + 1), "on {}", message.topic);
            }
            roamer.disconnect();
        }
    });
    nodes[2].connect(&login).expect_nothing();
}

#[test]
fn a_client_that_gives_up_waiting_finds_its_session_on_the_next_node() {
    let nodes = line("");
    let login = nodes[0].absent_subscriber("roamer", "house/#", 1);
    for (home, first, second) in [(0, 1, 2), (2, 0, 0), (0, 2, 1)] {
        nodes[home].publish(Message::new("house/t", "queued").qos(1));
        await_mesh(&nodes.each_ref());
        nodes[home].signal(Signal::STOP);
        thread::scope(|scope| {
            let abandoned = scope.spawn(|| Client::attempt(nodes[first].socket("mqtt"), &login).welcome.code);
            let waiting = id(&nodes[first]);
            eventually("it waits", || view(&nodes[second], &waiting)["clients"] == json!(["roamer"]));
            let next = scope.spawn(|| nodes[second].connect(&login));
            assert_eq!(abandoned.join().unwrap(), UNAVAILABLE);
            nodes[home].signal(Signal::CONT);
            let mut roamer = next.join().unwrap();
            assert!(roamer.welcome.session_present);
            roamer.expect("house/t", "queued");
            roamer.disconnect();
        });
    }
}

#[test]
fn the_last_member_of_a_shared_group_takes_its_backlog_along() {
    let (a, b, _cable) = pair("");
    let login = a.absent_subscriber("worker", "$share/pool/jobs/#", 1);
    a.publish_all(Message::series("jobs/t", 1, 0..50, 0));
    await_mesh(&[&a, &b]);
    b.connect(login).expect_numbers(0..50);
}

#[test]
fn a_clean_start_ends_the_session_on_another_node() {
    let (a, b, _cable) = pair("");
    let login = a.absent_subscriber("roamer", "house/#", 1);
    a.publish(Message::new("house/t", "stale").qos(1));
    let mut fresh = b.connect(login.clean_start());
    a.wait_for_metric("topic16_sessions", 0);
    assert!(!fresh.welcome.session_present);
    fresh.expect_nothing();
}

#[test]
fn after_a_partition_the_newest_connection_keeps_the_id_and_gets_the_old_queue() {
    let (a, b, cable) = pair("");
    let login = a.absent_subscriber("roamer", "house/#", 1);
    a.publish(Message::new("house/t", "queued").qos(1));
    partition(&a, &b, &cable);
    let (mut older, mut newer) = (b.connect("twin"), a.connect("twin"));
    let mut roamer = b.connect(login);
    assert!(!roamer.welcome.session_present);
    older.ping();

    heal(&a, &b, &cable);
    older.expect_disconnect(TAKEN_OVER);
    newer.ping();
    roamer.expect("house/t", "queued");
    a.wait_for_log(&["\"roamer\" moved"]);
    a.publish(Message::new("house/t", "live").qos(1));
    roamer.expect("house/t", "live");
}

#[test]
fn a_node_that_comes_back_from_a_crash_does_not_take_the_id_back() {
    let [mut a, _b, c] = line("");
    let login = Login::new("roamer").persistent();
    let _first = a.subscriber(&login, "house/#", 1);
    a.stop(Signal::KILL);
    let mut second = c.connect(&login);
    a.start_again();
    a.wait_for_log(&["\"roamer\" moved"]);
    a.publish(Message::new("house/t", "found").qos(1));
    second.expect("house/t", "found");
}

#[test]
fn a_will_comes_before_what_its_client_says_on_the_next_node() {
    let (a, b, _cable) = pair("");
    let state = |text| Message::new("lamp/state", text).retained();
    let mut readers = [(&a, "a"), (&b, "b")].map(|(node, id)| node.subscriber(id, "lamp/state", 0));
    let login = Login::new("lamp").will(state("offline"));
    let mut connections = vec![a.connect(login.clone())];
    for (node, reader) in [(&b, 1), (&a, 0)].repeat(5) {
        await_mesh(&[&a, &b]);
        let mut lamp = node.connect(login.clone());
        lamp.publish(state("online"));
        connections.push(lamp);
        for at in [reader, 1 - reader] {
            readers[at].expect("lamp/state", "offline");
            readers[at].expect("lamp/state", "online");
        }
    }
}
