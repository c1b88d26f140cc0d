//! The road that a message takes, and what it keeps on the way.

use super::*;
use crate::support::{Login, Reply, Signal, SubscriptionOptions, packets};

#[test]
fn a_message_passes_its_senders_stages_and_then_its_destinations() {
    let broker = Broker::with(TWO_ENDPOINTS);
    let names = ["a1@A", "a2@A", "a3@A", "b2@B", "b1@B"];
    let mut stages = names.map(|name| holder(&broker, name));
    let mut readers = ["B/ping", "#"].map(|filter| broker.subscriber(filter, filter, 0));
    let mut a = broker.subscriber("a", "$endpoint/A", 0);

    a.publish(Message::new("B/ping", "x"));
    for (name, stage) in names.iter().zip(&mut stages) {
        readers.iter_mut().for_each(Client::expect_nothing);
        let question = pass(stage, &name[..2]);
        assert_eq!(question.topic, format!("$stage/{name}/ping"));
        assert_eq!(user_properties(&question), [("from", "A"), ("to", "B")]);
    }
    for reader in &mut readers {
        reader.expect("B/ping", "xa1a2a3b2b1");
    }

    broker.publish(Message::new("B/ping", "y"));
    assert_eq!(user_properties(&pass(&mut stages[3], "b2")), [("from", ""), ("to", "B")]);
    pass(&mut stages[4], "b1");
    readers[0].expect("B/ping", "yb2b1");
    stages.iter_mut().for_each(Client::expect_nothing);
}

#[test]
fn a_group_with_no_chain_is_behind_only_the_senders_stages() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "C/#", 0);
    broker.publish(Message::new("C/t", "plain"));
    reader.expect("C/t", "plain");
    broker.subscriber("b", "$endpoint/B", 0).publish(Message::new("C", "bound"));
    assert_eq!(pass(&mut stage, "!").topic, "$stage/b1@B");
    reader.expect("C", "bound!");
}

#[test]
fn properties_and_flags_carry_through_and_a_stage_changes_only_the_payload() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.connect("reader");
    let as_published = SubscriptionOptions { retain_as_published: true, ..packets::options(2) };
    reader.subscribe_with(&["#"], as_published, None);
    let sent = Message::new("B/t", "old").qos(1).retained().with(|properties| {
        properties.response_topic = Some("replies".try_into().unwrap());
        properties.correlation_data = Some("mine".into());
        properties.content_type = Some("text/plain".into());
    });
    let sent = with_property(with_property(sent, "from", "A"), "unit", "K");
    let mut publisher = broker.connect("publisher");
    publisher.send(sent.packet(1));

    let question = stage.message();
    assert_eq!(user_properties(&question), [("from", ""), ("to", "B"), ("unit", "K")]);
    assert_eq!(question.properties.content_type, sent.properties.content_type);
    broker.subscriber("early", "B/t", 0).expect_nothing();
    stage.publish(with_property(answer(&question, "new").qos(2).retained(), "to", "C"));

    assert_eq!(publisher.answer(), Some(Reply::Puback { id: 1, code: 0 }));
    let received = reader.expect("B/t", "new");
    assert_eq!((received.qos, received.retain, received.properties), (1, true, sent.properties));
    reader.expect_nothing();
    broker.subscriber("late", "B/t", 0).expect("B/t", "new");
}

#[test]
fn no_local_hides_a_message_from_its_publisher_and_not_from_the_stage() {
    let broker = Broker::with(ONE_STAGE);
    let no_local = SubscriptionOptions { no_local: true, ..packets::options(0) };
    let [mut stage, mut publisher] = ["stage", "publisher"].map(|id| broker.connect(id));
    stage.subscribe_with(&["$stage/b1@B/#", "B/t"], no_local, None);
    publisher.subscribe_with(&["B/t"], no_local, None);
    publisher.publish(Message::new("B/t", "x"));
    pass(&mut stage, "");
    stage.expect("B/t", "x");
    publisher.expect_nothing();
}

#[test]
fn each_senders_order_is_kept_and_one_sender_does_not_hold_up_another() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = broker.subscriber("stage", "$stage/b1@B/checked", 0);
    let mut reader = broker.subscriber("reader", "B/#", 0);
    let mut first = broker.connect("first");
    let topics = ["B/checked", "B/free", "B/checked", "B/checked"];
    first.publish_all(topics.iter().enumerate().map(|(number, topic)| Message::numbered(*topic, number, 0)));
    let questions = stage.drain();
    assert_eq!(questions.iter().map(Message::number).collect::<Vec<_>>(), [0, 2, 3]);

    broker.publish(Message::new("B/free", "other"));
    reader.expect("B/free", "other");
    for question in questions.iter().rev() {
        reader.expect_nothing();
        stage.publish(answer(question, question.text()));
    }
    reader.expect_numbers(0..4);
}

#[test]
fn a_burst_crosses_two_stages_whole_and_in_order() {
    const COUNT: usize = 20_000;
    let broker = Broker::with(TWO_ENDPOINTS);
    let mut stages = ["b2@B", "b1@B"].map(|name| holder(&broker, name));
    let mut reader = broker.subscriber("reader", "B/t", 0);
    broker.publish_all(Message::series("B/t", 0, 0..COUNT, 48));
    for stage in &mut stages {
        let questions: Vec<_> = (0..COUNT).map(|_| stage.message()).collect();
        stage.publish_all(questions.iter().map(|question| answer(question, question.text())));
    }
    reader.expect_numbers(0..COUNT);
}

#[test]
fn drop_ends_a_message_and_its_publisher_is_acknowledged() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "B/t", 1);
    let mut publisher = broker.connect("publisher");
    publisher.send(Message::new("B/t", "bad").qos(1).retained().packet(7));
    let question = stage.message();
    stage.publish(with_property(answer(&question, ""), "drop", "out of range"));
    assert_eq!(publisher.answer(), Some(Reply::Puback { id: 7, code: 0 }));
    reader.expect_nothing();
    assert_eq!(broker.dropped("stage_dropped"), 1);
}

#[test]
fn only_the_holder_answers_and_only_once() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "B/t", 0);
    let mut other = broker.connect("other");
    other.publish(Message::new("B/t", "x"));
    let question = stage.message();
    assert_eq!(other.try_publish(answer(&question, "forged").qos(1)), 0x87);
    assert_eq!(other.try_publish(Message::new("$stage/b1@B/t", "forged").qos(1).retained()), 0x87);
    assert_eq!(stage.try_publish(Message::new("$stage/b1@B", "no correlation").qos(1)), 0x10);
    stage.publish_all([answer(&question, "once"), answer(&question, "twice")]);
    reader.expect("B/t", "once");
    reader.expect_nothing();
    stage.expect_nothing();
}

#[test]
fn a_will_passes_its_stages_as_the_broker_stops() {
    let mut broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let lamp = broker.connect(Login::new("lamp").will(Message::new("B/state", "gone").qos(1).retained()));
    broker.signal(Signal::TERM);
    pass(&mut stage, "!");
    stage.expect_disconnect(0x8B);
    drop((lamp, stage));
    broker.wait();
    broker.start_again();
    broker.subscriber("reader", "B/state", 0).expect("B/state", "gone!");
}

#[test]
fn an_endpoints_will_takes_the_whole_road() {
    let broker = Broker::with("[endpoints]\nA = ['a1']\nB = ['b1']");
    let mut stages = ["a1@A", "b1@B"].map(|name| holder(&broker, name));
    let mut reader = broker.subscriber("reader", "B/gone", 1);
    broker.subscriber(Login::new("a").will(Message::new("B/gone", "a").qos(1)), "$endpoint/A", 0).reset();
    for stage in &mut stages {
        assert_eq!(user_properties(&pass(stage, "+")), [("from", "A"), ("to", "B")]);
    }
    assert_eq!(reader.expect("B/gone", "a++").qos, 1);
}
