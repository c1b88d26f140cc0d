//! Stages that are missing, silent or behind.

use std::time::{Duration, Instant};

use super::*;
use crate::support::{KIB, Login, Reply, Version};

#[test]
fn with_no_holder_a_message_goes_no_further_and_its_publisher_is_told() {
    let broker = Broker::with(ONE_STAGE);
    let mut reader = broker.subscriber("reader", "#", 0);
    let codes = reader.try_publish_all((0..=2).map(|qos| Message::new("B/t", "x").qos(qos).retained()));
    assert_eq!(codes, [0, 0x83, 0x83]);
    let mut old = broker.connect(Login::new("old").version(Version::V311));
    old.send(Message::new("B/t", "x").qos(1).packet(1));
    old.expect_closed();
    reader.expect_nothing();
    assert_eq!(broker.dropped("stage_absent"), 4);
    broker.subscriber("late", "B/t", 0).expect_nothing();
    broker.wait_for_log(&["stage \"b1@B\" dropping messages"]);
}

#[test]
fn silence_ends_a_message_after_five_seconds_and_frees_those_behind_it() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = broker.subscriber("stage", "$stage/b1@B/checked", 0);
    let mut reader = broker.subscriber("reader", "B/#", 0);
    let sent = Instant::now();
    let messages = [Message::new("B/checked", "ignored").qos(1), Message::new("B/free", "behind").qos(1)];
    assert_eq!(broker.connect("publisher").try_publish_all(messages), [0x83, 0]);
    assert!(sent.elapsed() >= Duration::from_secs(5));
    pass(&mut stage, " too late");
    reader.expect("B/free", "behind");
    reader.expect_nothing();
    assert_eq!(broker.dropped("stage_silent"), 1);
    broker.wait_for_log(&["stage \"b1@B\"", "did not answer"]);
}

#[test]
fn a_stage_that_works_through_a_backlog_is_not_silent() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "B/t", 0);
    broker.publish_all(Message::series("B/t", 0, 0..12, 0));
    for _ in 0..12 {
        std::thread::sleep(Duration::from_millis(500));
        pass(&mut stage, "");
    }
    reader.expect_numbers(0..12);
}

#[test]
fn what_a_holder_leaves_unanswered_is_refused_and_its_successor_cannot_answer_it() {
    let broker = Broker::with(ONE_STAGE);
    let mut stage = holder(&broker, "b1@B");
    let mut publisher = broker.subscriber("publisher", "B/t", 0);
    publisher.send(Message::new("B/t", "x").qos(1).packet(1));
    let question = stage.message();
    stage.disconnect();
    holder(&broker, "b1@B").publish(answer(&question, "x"));
    assert_eq!(publisher.answer(), Some(Reply::Puback { id: 1, code: 0x83 }));
    publisher.expect_nothing();
    assert_eq!(broker.dropped("stage_absent"), 1);
}

#[test]
fn the_messages_at_a_stage_are_bounded_and_the_excess_is_counted() {
    let broker = Broker::with(&format!("[limits]\nmax_outbox_size = '64KiB'\n{ONE_STAGE}"));
    let mut stage = holder(&broker, "b1@B");
    let mut reader = broker.subscriber("reader", "B/t", 0);
    broker.publish_all(Message::series("B/t", 0, 0..20, 8 * KIB));
    assert_eq!(broker.connect("other").try_publish(Message::new("B/t", "x").qos(1)), 0x97);
    assert_eq!(broker.dropped("stage_full"), 13);
    for number in 0..8 {
        pass(&mut stage, "");
        reader.expect_numbers([number]);
    }
    stage.expect_nothing();
}
