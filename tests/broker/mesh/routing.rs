//! Which messages cross, and how they arrive.

use super::*;
use crate::support::{KIB, MIB};

#[test]
fn in_a_line_every_qos_arrives_once_and_in_order() {
    let [a, b, c] = line("");
    let mut readers = [(&b, "middle", "+/t"), (&c, "end", "house/#")]
        .map(|(node, id, filter)| node.subscriber(id, filter, 2));
    await_mesh(&[&a, &b, &c]);
    for qos in 0..3 {
        a.publish_all(Message::series("house/t", qos, 0..1000, 48));
        readers.iter_mut().for_each(|reader| reader.expect_numbers(0..1000));
    }
    let big =
        Message::numbered("house/t", 7, 3 * MIB).qos(1).with(|p| p.content_type = Some("text/plain".into()));
    a.publish(big.clone());
    for reader in &mut readers {
        let message = reader.message();
        assert!(
            (message.payload, message.qos, message.properties)
                == (big.payload.clone(), 1, big.properties.clone())
        );
        reader.expect_nothing();
    }
}

#[test]
fn only_groups_that_are_listened_to_cross_a_link() {
    let (a, b, cable) = pair("");
    let mut reader = b.subscriber("reader", "house/t", 0);
    let _local = a.subscriber("local", "garden/u", 0);
    await_mesh(&[&a, &b]);
    let before = cable.bytes();
    a.publish_all(Message::series("garden/t", 0, 0..1000, KIB));
    assert_eq!(a.connect("asker").try_publish(Message::new("garden/t", "").qos(1)), 0x10);
    a.publish(Message::new("house/t", "last"));
    reader.expect("house/t", "last");
    assert!(cable.bytes() - before < 20 * KIB);

    reader.unsubscribe("house/t");
    await_mesh(&[&a, &b]);
    a.publish(Message::new("house/t", "unheard"));
    assert_eq!(view(&a, &id(&b))["sent"], 1);
}

#[test]
fn any_name_crosses_whatever_number_it_has_and_system_topics_stay_at_home() {
    let (a, b, _cable) = pair("[groups]\ngarden = 1\n[topics]\nu = 1");
    let paths = ["house/t", "/", "a//b", "$x/?", "*", "@/**", "é/ü"];
    let mut reader = b.connect("reader");
    paths.iter().for_each(|path| reader.subscribe(path, 0));
    let _system = b.subscriber("system", "$SYS/#", 0);
    await_mesh(&[&a, &b]);
    a.publish_all(["garden/u"].iter().chain(&paths).map(|path| Message::new(*path, "")));
    reader.expect_topics(&paths);
    let mut clock = a.subscriber("clock", "$SYS/broker/uptime", 0);
    assert_ne!(clock.message().payload, clock.message().payload);
    assert_eq!(view(&a, &id(&b))["sent"], paths.len());
}

#[test]
fn a_broadcast_arrives_in_each_group_that_the_publishers_acl_leaves_open() {
    let b = node(&[], "");
    let acl = "topic readwrite #\ntopic deny vault/secret\n";
    let a = setup(&[b.address("mesh")], "[auth]\nacl_file = 'acl'").file("acl", acl).start();
    let mut readers = ["house/+", "vault/+", "#"].map(|filter| b.subscriber(filter, filter, 1));
    await_mesh(&[&a, &b]);
    a.publish_all(["*/secret", "*/t"].map(|path| Message::new(path, "").qos(1)));
    readers[0].expect_topics(&["house/secret", "house/t"]);
    readers[1].expect_topics(&["vault/t"]);
    readers[2].expect_topics(&["*/t"]);
}

#[test]
fn a_shared_group_gives_each_message_to_one_member_in_the_mesh() {
    let [a, b, c] = line("");
    let filter = "$share/pool/jobs/#";
    let mut members = [(&a, "a"), (&b, "b"), (&c, "c")].map(|(node, id)| node.subscriber(id, filter, 1));
    let mut auditor = c.subscriber("auditor", "jobs/#", 1);
    await_mesh(&[&a, &b, &c]);
    for (path, qos) in [("jobs/t", 0), ("jobs/t", 1), ("*/t", 1)] {
        a.publish_all(Message::series(path, qos, 0..300, 0));
        let mut numbers: Vec<_> =
            members.iter_mut().flat_map(|member| [(); 100].map(|()| member.message().number())).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..300));
        auditor.expect_numbers(0..300);
        members.iter_mut().for_each(Client::expect_nothing);
    }
}

#[test]
fn each_of_many_shared_groups_gets_what_it_matches() {
    let (a, b, _cable) = pair("");
    let mut member = b.connect("member");
    (0..500).for_each(|number| member.subscribe(&format!("$share/pool/jobs/{number}"), 0));
    let mut others =
        ["+/7", "#", "$x/+"].map(|filter| b.subscriber(filter, &format!("$share/q/{filter}"), 0));
    await_mesh(&[&a, &b]);
    a.publish_all(["jobs/499", "$x/7", "*/7", "jobs"].map(|path| Message::new(path, "x")));
    let [any_group, all, hidden] = &mut others;
    for (reader, paths) in [
        (all, &["jobs/499", "*/7", "jobs"][..]),
        (&mut member, &["jobs/499", "jobs/7"]),
        (any_group, &["*/7"]),
        (hidden, &["$x/7"]),
    ] {
        paths.iter().for_each(|path| drop(reader.expect(path, "x")));
        reader.expect_nothing();
    }
    drop((member, others));
    eventually("they are gone", || view(&a, &id(&b))["shared_groups"] == serde_json::json!([]));
}

#[test]
fn a_member_on_another_node_has_turns_only_while_it_is_connected() {
    let (a, b, _cable) = pair("");
    let filter = "$share/pool/jobs/#";
    let (mut near, login) = (a.subscriber("near", filter, 1), b.absent_subscriber("far", filter, 1));
    let mut await_turns = |turns| {
        eventually(&format!("the member here has {turns} turns of 2"), || {
            a.publish_all(Message::series("jobs/t", 1, 0..2, 0));
            near.drain().len() == turns
        });
    };
    let far = b.connect(&login);
    await_turns(1);
    far.disconnect();
    await_turns(2);
    let _far = b.connect(&login);
    await_turns(1);
}

#[test]
fn a_will_crosses_as_its_node_stops() {
    let [mut a, b, c] = line("");
    let mut reader = c.subscriber("reader", "lamp/state", 1);
    let _lamp = a.connect(Login::new("lamp").will(Message::new("lamp/state", "gone").qos(1)));
    await_mesh(&[&a, &b, &c]);
    a.stop(Signal::TERM);
    reader.expect("lamp/state", "gone");
}

#[test]
fn a_shared_group_passes_over_members_here_that_may_not_read_and_counts_those_elsewhere() {
    let a =
        setup(&[], "[auth]\nacl_file = 'acl'").file("acl", "topic write #\ntopic read jobs/open\n").start();
    let b = node(&[&a], "");
    let filter = "$share/pool/jobs/#";
    let (_barred, mut member) = (a.subscriber("barred", filter, 1), b.subscriber("member", filter, 1));
    for (viewer, node) in [(&a, &b), (&b, &a)] {
        eventually("it is known", || view(viewer, &id(node))["shared_groups"].to_string().contains("jobs"));
    }
    a.publish_all(Message::series("jobs/secret", 1, 0..10, 0));
    member.expect_numbers(0..10);
    b.publish_all(Message::series("jobs/secret", 1, 0..10, 0));
    eventually("the other half is counted", || a.dropped("denied") == 5);
}
