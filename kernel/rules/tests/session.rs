//! The link's MQTT session, as transcripts in virtual time.

use std::iter;

use mqtt_proto::v5::Packet;
use xinu_rules::{
    BadSetting, Event, Settings,
    link::{Broken, Heard, Loss, Session},
};

const SETTINGS: &str = "client k\ngroup 0x01 h\ntopic 0x3F t\n";
/// Success, with a Receive Maximum of 2 and a Server Keep Alive of 4 seconds.
const CONNACK: &[u8] = b"\x20\x09\0\0\x06\x21\0\x02\x13\0\x04";
const SUBACK: &[u8] = b"\x90\x04\0\x02\0\0";

fn session(settings: &'static str) -> Session<'static> {
    let mut session = Session::new(Box::leak(Box::new(Settings::parse(settings).unwrap())));
    session.connect(0);
    session
}

fn come_up(session: &mut Session) {
    assert_eq!(hear(session, &[CONNACK, SUBACK].concat()), [Heard::Up]);
    session.output().clear();
}

fn hear(session: &mut Session, bytes: &[u8]) -> Vec<Heard> {
    session.handle_input(bytes);
    iter::from_fn(|| session.poll().unwrap()).collect()
}

fn event(data: u32) -> Event {
    Event { address: 0x013F.into(), data }
}

fn message(payload: &[u8]) -> Vec<u8> {
    let path = "h/t".try_into().unwrap();
    let publish = mqtt_proto::v5::Publish::new(mqtt_proto::QosPid::Level0, path, payload.to_vec().into());
    Packet::from(publish).encode().unwrap().as_ref().to_vec()
}

#[test]
fn it_subscribes_with_no_local_and_no_replay() {
    let mut session = session(SETTINGS);
    assert_eq!(session.output().split_off(0), b"\x10\x0E\0\x04MQTT\x05\x02\0\x1E\0\0\x01k");
    assert_eq!(hear(&mut session, CONNACK), []);
    assert_eq!(session.output(), b"\x82\x09\0\x02\0\0\x03+/t\x24");
    let refusal = b"\x90\x04\0\x02\0\x87";
    assert_eq!(hear(&mut session, refusal), [Heard::Lost(Loss::SubscriptionRefused, 1), Heard::Up]);
}

#[test]
fn with_no_pinned_topic_it_is_up_at_once() {
    assert_eq!(hear(&mut session(""), CONNACK), [Heard::Up]);
}

#[test]
fn input_may_be_split_anywhere() {
    let stream = [CONNACK, SUBACK, &message(b"+1"), &message(&[b'1'; 200_000]), &message(b"007")].concat();
    let skipped = || Heard::Lost(Loss::NotDecimal, 1);
    for size in [1, 2, 3, 7, 1460, stream.len()] {
        let mut session = session(SETTINGS);
        let heard: Vec<_> = stream.chunks(size).flat_map(|chunk| hear(&mut session, chunk)).collect();
        assert_eq!(heard, [Heard::Up, skipped(), skipped(), Heard::Event(event(7))]);
    }
}

#[test]
fn unacknowledged_events_go_out_first_on_the_next_connection() {
    let mut session = session(SETTINGS);
    let mut outbox = (1..=3).map(event);
    session.send_from(|| panic!("not up yet"));
    come_up(&mut session);
    session.send_from(|| outbox.next());
    assert_eq!(session.output(), b"\x32\x09\0\x03h/t\0\x03\x001\x32\x09\0\x03h/t\0\x04\x002");
    assert_eq!(hear(&mut session, b"\x40\x02\0\x03"), []);

    session.connect(0);
    come_up(&mut session);
    assert!(!session.is_settled());
    session.send_from(|| outbox.next());
    assert_eq!(session.output(), b"\x32\x09\0\x03h/t\0\x03\x002\x32\x09\0\x03h/t\0\x04\x003");
    assert_eq!(hear(&mut session, b"\x40\x03\0\x03\x10\x40\x03\0\x04\x97"), [Heard::Lost(Loss::Refused, 1)]);
    assert!(session.is_settled());
}

#[test]
fn a_silent_broker_is_given_up() {
    assert_eq!(session(SETTINGS).handle_time(10_000), Err(Broken::Silent));

    let mut session = session(SETTINGS);
    come_up(&mut session);
    session.handle_time(2_000).unwrap();
    assert_eq!(session.output(), b"\xC0\0");
    hear(&mut session, b"\xD0\0");
    let outcomes = [12_000, 21_999, 22_000].map(|now| session.handle_time(now));
    assert_eq!(outcomes, [Ok(()), Ok(()), Err(Broken::Silent)]);
}

#[test]
fn another_protocol_breaks_the_connection() {
    let mut session = session(SETTINGS);
    session.handle_input(&b"HTTP/1.1 400 Bad Request\r\n".repeat(9));
    assert_eq!(session.poll(), Err(Broken::Malformed));
}

#[test]
fn a_bad_setting_is_named() {
    for line in ["colour blue", "group 0x00 zero", "topic 63 t", "broker nowhere"] {
        assert_eq!(Settings::parse(line).err(), Some(BadSetting(line)));
    }
}
