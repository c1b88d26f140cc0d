//! A NATS client's bytes. The first picks whether CONNECT is made for it, and a split.

#![no_main]

use topic16::internals::{
    Filter, Nats,
    nats::{
        decode::{self, Allowance, Operation},
        headers,
        subject::{self, Interest},
    },
};
use topic16_fuzz::{assert_split_makes_no_difference, nats_operations};

const ALLOWANCE: Allowance = Allowance { max_payload: 1 << 20, headers: true };
const CONNECT: &[u8] = b"CONNECT {\"verbose\":false,\"headers\":true,\"no_responders\":true}\r\n";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, operations)) = data.split_first() else { return };
    let mut rest = operations;
    while let Ok(Some((operation, len))) = decode::operation(rest, ALLOWANCE) {
        assert_eq!(decode::operation(&rest[..len - 1], ALLOWANCE), Ok(None));
        assert_eq!(decode::operation(&rest[..len], ALLOWANCE), Ok(Some((operation, len))));
        match operation {
            Operation::Publish(publish) => {
                [publish.subject, publish.reply].into_iter().for_each(check_subject);
                check_headers(publish.headers);
            }
            Operation::Subscribe { subject, queue, .. } => check_interest(subject, queue),
            _ => {}
        }
        rest = &rest[len..];
    }

    let input = [if choice & 1 == 1 { CONNECT } else { b"" }, operations].concat();
    let outputs = assert_split_makes_no_difference::<Nats>(&input, usize::from(choice >> 1) + 1);
    let [at_once, in_pieces] = outputs.each_ref().map(|output| {
        // Which member of a queue group gets a message is open, and so is its place among the answers.
        let is_message = |operation: &&[u8]| operation.starts_with(b"MSG") || operation.starts_with(b"HMSG");
        nats_operations(output).into_iter().filter(|operation| !is_message(operation)).collect::<Vec<_>>()
    });
    assert_eq!(at_once, in_pieces);
});

/// Each topic has exactly one subject, and the reverse.
fn check_subject(written: &[u8]) {
    let (mut scratch, mut back) = (Vec::new(), Vec::new());
    let Ok(path) = subject::to_path(written, &mut scratch) else { return };
    assert!(!path.contains(['+', '#', '\0']));
    subject::from_path(path, &mut back);
    assert_eq!(subject::to_path(&back, &mut Vec::new()), Ok(path));
    if !subject::has_wildcard(written) && !subject::has_empty_token(written) {
        assert_eq!(back, written);
    }
}

fn check_headers(block: &[u8]) {
    let (mut properties, mut back) = (Vec::new(), Vec::new());
    headers::to_properties(block, &mut properties);
    headers::from_properties(&properties, &mut back);
    assert_eq!(back, block);
}

/// A subscription is a valid filter with a level for each token.
fn check_interest(written: &[u8], queue: Option<&[u8]>) {
    let Ok(interest) = Interest::new(written, queue) else { return };
    let Filter { share, pattern, .. } = interest.filter();
    assert_eq!(share.is_some(), queue.is_some());
    assert_eq!(pattern.split('/').count(), written.split(|&byte| byte == b'.').count());
    let shared = format!("$share/{}/{pattern}", share.unwrap_or("none"));
    assert_eq!(Filter::parse(&shared, usize::MAX).map(|filter| filter.pattern), Ok(pattern));
}
