//! The operations that the broker sends.

use std::{net::IpAddr, ops::Range};

use serde::Serialize;

use super::{MAX_LINE, Recipient, headers, subject};
use crate::{
    message::Message,
    wire::mqtt::properties::{self, CORRELATION_DATA, RESPONSE_TOPIC, Value},
};

pub const OK: &[u8] = b"+OK\r\n";
pub const PING: &[u8] = b"PING\r\n";
pub const PONG: &[u8] = b"PONG\r\n";
/// What follows a payload.
pub const END: &[u8] = b"\r\n";

/// A longer reply subject would leave no room for the sizes in the line of the answer.
const MAX_REPLY: usize = MAX_LINE - 20;

#[derive(Serialize)]
pub struct Info<'a> {
    pub server_id: &'a str,
    pub server_name: &'a str,
    pub version: &'a str,
    pub proto: u8,
    pub host: IpAddr,
    pub port: u16,
    pub headers: bool,
    pub max_payload: usize,
    pub client_id: u64,
    pub client_ip: IpAddr,
    pub auth_required: bool,
    pub tls_required: bool,
}

impl Info<'_> {
    pub fn line(&self) -> Vec<u8> {
        format!("INFO {}\r\n", serde_json::json!(self)).into()
    }
}

/// `text` holds no line break.
pub fn error(text: &str) -> Vec<u8> {
    format!("-ERR '{text}'\r\n").into()
}

/// Tells a subscription that a request with this reply subject reached nobody.
pub fn no_responders(reply: &[u8], sid: &[u8]) -> Vec<u8> {
    [b"HMSG ", reply, b" ", sid, b" 16 16\r\nNATS/1.0 503\r\n\r\n\r\n"].concat()
}

/// Appends MSG or HMSG for messages that share a path, leaving out any whose subject or reply subject
/// is too long for a line. Returns how many it wrote.
pub fn messages(recipient: &Recipient, messages: &[Message<'_>], out: &mut Vec<u8>) -> usize {
    let Some(first) = messages.first() else { return 0 };
    let start = out.len();
    if !put_opening(recipient, first.path, out) {
        return 0;
    }
    if messages.iter().all(|message| message.properties.is_empty()) {
        put_plain(start..out.len(), messages, out);
        return messages.len();
    }
    let (opening, mut block) = (out.split_off(start), Vec::new());
    let mut written = 0;
    for message in messages {
        if put_head(recipient, &opening, message, &mut block, out) {
            [message.payload, END].iter().for_each(|part| out.extend_from_slice(part));
            written += 1;
        }
    }
    written
}

/// All that comes before a message's payload, unless a subject is too long for a line.
pub fn message_head(recipient: &Recipient, message: &Message<'_>) -> Option<Vec<u8>> {
    let (mut opening, mut block, mut head) = Default::default();
    let fits = put_opening(recipient, message.path, &mut opening)
        && put_head(recipient, &opening, message, &mut block, &mut head);
    fits.then_some(head)
}

/// Appends a line up to its reply subject, if the subject fits.
#[inline]
fn put_opening(recipient: &Recipient, path: &str, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    out.extend_from_slice(b"MSG ");
    subject::from_path(path, out);
    if out.len() - start - 4 > MAX_LINE {
        out.truncate(start);
        return false;
    }
    out.push(b' ');
    out.extend_from_slice(&recipient.sid);
    out.push(b' ');
    true
}

/// `out` ends with `opening`: the first message's line up to its size.
fn put_plain(opening: Range<usize>, messages: &[Message<'_>], out: &mut Vec<u8>) {
    // A whole line, and the size in it.
    let mut latest: Option<(Range<usize>, usize)> = None;
    for Message { payload, .. } in messages {
        match &latest {
            Some((line, size)) if *size == payload.len() => out.extend_from_within(line.clone()),
            _ => {
                if latest.is_some() {
                    out.extend_from_within(opening.clone());
                }
                let start = out.len() - opening.len();
                put_number(payload.len(), b"\r\n", out);
                latest = Some((start..out.len(), payload.len()));
            }
        }
        out.extend_from_slice(payload);
        out.extend_from_slice(END);
    }
}

/// Appends the line and the headers, which are made in `block`, if the reply subject fits.
fn put_head(
    recipient: &Recipient,
    opening: &[u8],
    message: &Message<'_>,
    block: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> bool {
    block.clear();
    if recipient.takes_headers {
        headers::from_properties(message.properties, block);
    }
    let (mut response_topic, mut correlation) = (None, None);
    for property in properties::iter(message.properties) {
        match (property.id, property.value) {
            (RESPONSE_TOPIC, Value::Text(path)) => response_topic = Some(path.as_str()),
            (CORRELATION_DATA, Value::Binary(data)) => correlation = Some(data),
            _ => {}
        }
    }
    let start = out.len();
    out.extend((!block.is_empty()).then_some(b'H'));
    out.extend_from_slice(opening);
    if let Some(path) = response_topic {
        let reply_at = out.len();
        subject::from_response_topic(path, correlation, out);
        if out.len() - reply_at > MAX_REPLY {
            out.truncate(start);
            return false;
        }
        out.push(b' ');
    }
    if !block.is_empty() {
        put_number(block.len(), b" ", out);
    }
    put_number(block.len() + message.payload.len(), b"\r\n", out);
    out.extend_from_slice(block);
    true
}

#[inline]
fn put_number(number: usize, then: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.extend_from_slice(then);
}
