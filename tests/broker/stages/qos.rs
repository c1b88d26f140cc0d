//! Acknowledgements, and QoS 2 across lost connections and crashes.

use super::*;
use crate::support::{Login, Reply, Signal, Version, packets};

#[test]
fn acknowledgements_wait_for_the_chain_and_keep_their_order() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut publisher = broker.connect("publisher");
    publisher.send(Message::new("B/t", "x").qos(1).packet(1));
    publisher.send(Message::new("C/t", "x").qos(1).packet(2));
    publisher.ping();
    publisher.subscribe("B/t", 0);
    pass(&mut stage, "");
    assert_eq!(publisher.answer(), Some(Reply::Puback { id: 1, code: 0 }));
    assert_eq!(publisher.answer(), Some(Reply::Puback { id: 2, code: 0x10 }));
}

#[test]
fn a_client_that_holds_the_stages_of_its_own_messages_is_never_stuck() {
    let broker = Broker::with(TWO_ENDPOINTS);
    let mut client = holder(&broker, "b2@B");
    client.subscribe("$stage/b1@B/#", 2);
    client.send(Message::new("B/t", "x").qos(1).packet(999));
    let question = client.message();
    client.publish(answer(&question, "x").qos(2));
    let question = client.message();
    client.publish(Message::new("audit/log", "x").qos(1));
    client.send(answer(&question, "x").packet(0));
    assert_eq!(client.answer(), Some(Reply::Puback { id: 999, code: 0x10 }));
}

#[test]
fn a_holder_is_read_however_many_of_its_messages_wait() {
    const COUNT: u16 = 9000;
    let broker = Broker::with(ONE_STAGE);
    let mut client = holder(&broker, "b1@B");
    let packets = (1..=COUNT).flat_map(|id| client.encode(Message::new("B/t", "x").qos(1).packet(id)));
    client.send_bytes(&packets.collect::<Vec<_>>());
    for _ in 0..COUNT {
        let question = client.message();
        client.send(answer(&question, "x").packet(0));
        assert!(matches!(client.answer(), Some(Reply::Puback { code: 0x10, .. })));
    }
}

#[test]
fn qos_2_sent_again_while_at_a_stage_sets_out_once() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "B/t", 2);
    let login = Login::new("publisher").persistent();
    let message = Message::new("B/t", "x").qos(2);
    let _first = sent_by(&broker, &login, &message);
    let mut publisher = sent_by(&broker, &login, &message);
    pass(&mut stage, "");
    assert_eq!(publisher.answer(), Some(Reply::Pubrec { id: 1, code: 0 }));
    complete(&mut publisher, &message);
    stage.expect_nothing();
    reader.expect("B/t", "x");
    reader.expect_nothing();
}

#[test]
fn qos_2_arrives_once_whether_a_crash_comes_before_or_after_the_chains_end() {
    let mut broker = Broker::with(ONE_STAGE);
    let reader = broker.absent_subscriber("reader", "B/t", 2);
    let login = Login::new("publisher").version(Version::V311).persistent();
    let message = Message::new("B/t", "x").qos(2);

    let mut stage = holder(&broker, "b1@B");
    let mut publisher = sent_by(&broker, &login, &message);
    stage.message();
    // Its SUBACK waits for a commit, which would hold the identifier had it been stored.
    publisher.subscribe("other", 1);
    broker.restart(Signal::KILL);

    let mut stage = holder(&broker, "b1@B");
    let mut publisher = sent_by(&broker, &login, &message);
    pass(&mut stage, "+");
    assert_eq!(publisher.answer(), Some(Reply::Pubrec { id: 1, code: 0 }));
    broker.restart(Signal::KILL);

    complete(&mut broker.connect(login), &message);
    let mut reader = broker.connect(reader);
    reader.expect("B/t", "x+");
    reader.expect_nothing();
}

#[test]
fn a_refused_qos_2_identifier_is_free_again() {
    let broker = Broker::with(ONE_STAGE);
    let mut publisher = broker.subscriber("publisher", "B/t", 0);
    publisher.send(Message::new("B/t", "refused").qos(2).packet(1));
    assert_eq!(publisher.answer(), Some(Reply::Pubrec { id: 1, code: 0x83 }));
    let mut stage = holder(&broker, "b1@B");
    publisher.send(Message::new("B/t", "taken").qos(2).packet(1));
    pass(&mut stage, "");
    assert_eq!(publisher.answer(), Some(Reply::Pubrec { id: 1, code: 0 }));
    publisher.expect("B/t", "taken");
}

/// A connection that has sent `message` as packet 1, and has had no acknowledgement.
fn sent_by(broker: &Broker, login: &Login, message: &Message) -> Client {
    let mut publisher = broker.connect(login);
    publisher.send(message.packet(1));
    publisher.ping();
    publisher
}

/// Sends packet 1 once more, and releases it.
fn complete(publisher: &mut Client, message: &Message) {
    publisher.send(Message { dup: true, ..message.clone() }.packet(1));
    assert_eq!(publisher.answer(), Some(Reply::Pubrec { id: 1, code: 0 }));
    publisher.send(packets::pubrel(1));
    assert_eq!(publisher.answer(), Some(Reply::Pubcomp { id: 1, code: 0 }));
}
