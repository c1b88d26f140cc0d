//! The decoder at every split, and the escape in both directions.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{
    Violation,
    decode::{self, Allowance, Operation, Publish},
    headers,
    subject::{self, Interest},
};
use crate::{
    path,
    wire::mqtt::properties::{self, Value},
};

const ALLOWANCE: Allowance = Allowance { max_payload: 100, headers: true };

/// Whatever could be mistaken for something else, on either side.
const PIECES: &[&str] = &[
    "%", "%", "25", "2E", "2F", "2A", "3E", "20", "2B", "0D", "00", "2e", "2", "_", "=", "*", ">", ".", "/",
    " ", "\t", "\r\n", "+", "#", "\0", "a", "é", "$",
];

const BLOCK_PIECES: &[&[u8]] = &[
    b"NATS/1.0\r\n",
    b"a: b\r\n",
    b"\r\n",
    b"a",
    b":",
    b" ",
    b"\n",
    b"%41",
    b"\0",
    b"\xFF",
    b"Nats-Header-Block: x\r\n",
];

fn text() -> impl Strategy<Value = String> {
    vec(select(PIECES), 1..7).prop_map(|pieces| pieces.concat())
}

fn subject_of(path: &str) -> String {
    let mut out = Vec::new();
    subject::from_path(path, &mut out);
    String::from_utf8(out).unwrap()
}

fn path_of(subject: &str) -> Option<String> {
    subject::to_path(subject.as_bytes(), &mut Vec::new()).ok().map(Into::into)
}

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 10_000,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_path_has_a_subject_that_leads_back_to_it(path in text()) {
        let path = path.replace(['+', '#', '\0'], "b");
        let subject = subject_of(&path);
        prop_assert!(!subject.contains([' ', '\t', '\r', '\n']));
        prop_assert!(!subject::has_empty_token(subject.as_bytes()));
        prop_assert!(subject::split_correlation(subject.as_bytes()).1.is_none());
        prop_assert_eq!(path_of(&subject), Some(path.clone()));
        if path::broadcast_topic(&path).is_none() {
            let interest = Interest::new(subject.as_bytes(), None).unwrap();
            prop_assert_eq!(interest.filter().pattern, path);
        }
    }

    #[test]
    fn every_subject_has_a_path_that_leads_back_to_it(subject in text()) {
        let bytes = subject.as_bytes();
        let is_literal = !subject::has_wildcard(bytes) && !subject::has_empty_token(bytes);
        if let Some(path) = path_of(&subject).filter(|_| is_literal) {
            prop_assert!(!path.contains(['+', '#', '\0']) && path::broadcast_topic(&path).is_none());
            prop_assert_eq!(subject_of(&path), subject);
        }
    }

    #[test]
    fn any_header_block_comes_back_byte_for_byte(parts in vec(select(BLOCK_PIECES), 0..6)) {
        for block in [parts.concat(), [b"NATS/1.0\r\n", &parts.concat()[..], b"\r\n"].concat()] {
            let (mut properties, mut back) = (Vec::new(), Vec::new());
            headers::to_properties(&block, &mut properties);
            headers::from_properties(&properties, &mut back);
            prop_assert_eq!(back, block);
        }
    }
}

#[test]
fn the_escape_is_as_documented() {
    for (path, subject) in [
        ("house/temperature", "house.temperature"),
        ("v1.2/living room", "v1%2E2.living%20room"),
        ("/a//", "%_.a.%_.%_"),
        ("a/*/>", "a.%2A.%3E"),
        ("a%2Fb/c%2B%2B/%231", "a/b.c++.#1"),
        ("a%2Eb", "a%252Eb"),
        ("a%252Fb", "a%2Fb"),
        ("100%/a*/é", "100%.a*.é"),
        ("*/t", "*.t"),
        ("*", "%2A"),
        ("%", "%"),
    ] {
        assert_eq!(subject_of(path), subject);
        assert_eq!(path_of(subject).as_deref(), Some(path));
    }
    assert_eq!(path_of("%_"), None);
    assert!(Interest::new(b"%_", None).is_err());
}

#[test]
fn a_header_that_an_mqtt_client_may_refuse_crosses_only_in_escaped_form() {
    for character in ['\t', '\x1B', '\x7F', '\u{85}', '\u{FDD0}', '\u{FFFE}', '\u{1FFFF}'] {
        let block = format!("NATS/1.0\r\nOdd: a{character}b\r\nPlain: é\r\n\r\n");
        let (mut encoded, mut back) = (Vec::new(), Vec::new());
        headers::to_properties(block.as_bytes(), &mut encoded);
        let names = properties::iter(&encoded).map(|property| match property.value {
            Value::Pair(name, value) if !value.as_str().contains(character) => name.as_str(),
            _ => panic!("{character:?} crossed"),
        });
        assert_eq!(names.collect::<Vec<_>>(), ["Plain", "Nats-Header-Block"]);
        headers::from_properties(&encoded, &mut back);
        assert_eq!(back, block.as_bytes());
    }
}

#[test]
fn an_operation_is_whole_only_with_its_last_byte() {
    let publish =
        |reply, headers, payload| Operation::Publish(Publish { subject: b"a.b", reply, headers, payload });
    for (input, operation) in [
        (&b"PUB a.b 4\r\n\r\n\r\n\r\n"[..], publish(b"", b"", b"\r\n\r\n")),
        (b"pub\t a.b \tr  0 \n\r\n", publish(b"r", b"", b"")),
        (b"HPub a.b r 2 5\r\nhhppp\r\n", publish(b"r", b"hh", b"ppp")),
        (b"sub a.* q 7\r\n", Operation::Subscribe { subject: b"a.*", queue: Some(b"q"), sid: b"7" }),
        (b"SUB a q\r7\r\r\n", Operation::Subscribe { subject: b"a", queue: Some(b"q"), sid: b"7" }),
        (b"UNSUB 7 12\r\n", Operation::Unsubscribe { sid: b"7", limit: 12 }),
        (b"connect{}\r\n", Operation::Connect(b"{}")),
        (b"pInG\r\n", Operation::Ping),
        (b"PONG\r\n", Operation::Presence),
    ] {
        for len in 0..input.len() {
            assert_eq!(decode::operation(&input[..len], ALLOWANCE), Ok(None));
        }
        let followed = [input, b"PING\r\n"].concat();
        assert_eq!(decode::operation(&followed, ALLOWANCE), Ok(Some((operation, input.len()))));
    }
}

#[test]
fn a_fault_is_found_without_waiting_for_more() {
    assert_eq!(decode::operation(b"PUX", ALLOWANCE), Err(Violation::UnknownOperation));
    assert_eq!(decode::operation(b"PUB a 101\r\n", ALLOWANCE), Err(Violation::LargePayload(101, 100)));
    assert_eq!(decode::operation(b"PUB a 1\r\nxy", ALLOWANCE), Err(Violation::WrongLength));
    assert_eq!(
        decode::operation(&[&b"SUB "[..], &[b'a'; 4097]].concat(), ALLOWANCE),
        Err(Violation::LongLine)
    );
}
