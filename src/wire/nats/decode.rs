//! The operations that a client sends, borrowed from the bytes that they came in.

use arrayvec::ArrayVec;
use serde::Deserialize;

use super::{MAX_LINE, Violation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation<'a> {
    /// With its JSON, for [`Connect::parse`].
    Connect(&'a [u8]),
    Publish(Publish<'a>),
    Subscribe {
        subject: &'a [u8],
        queue: Option<&'a [u8]>,
        sid: &'a [u8],
    },
    /// It ends once it has had `limit` messages in all.
    Unsubscribe {
        sid: &'a [u8],
        limit: usize,
    },
    Ping,
    /// PONG, +OK or INFO, which show only that the client is there.
    Presence,
}

/// PUB or HPUB. What it does not have is empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Publish<'a> {
    pub subject: &'a [u8],
    pub reply: &'a [u8],
    pub headers: &'a [u8],
    pub payload: &'a [u8],
}

/// What a connection may send.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub max_payload: usize,
    pub headers: bool,
}

/// The fields of CONNECT. Clients leave some out, and write `null` for others.
#[derive(Default, Deserialize)]
pub struct Connect {
    pub verbose: Option<bool>,
    pub pedantic: Option<bool>,
    pub echo: Option<bool>,
    pub headers: Option<bool>,
    pub no_responders: Option<bool>,
    pub protocol: Option<i64>,
    pub name: Option<String>,
    pub user: Option<String>,
    pub pass: Option<String>,
}

#[derive(Clone, Copy)]
enum Verb {
    Pub,
    Hpub,
    Sub,
    Unsub,
    Ping,
    Presence,
    Connect,
    Error,
}

/// A space stands for a space or a tab. The other names need nothing after them.
const VERBS: [(&[u8], Verb); 10] = [
    (b"PUB ", Verb::Pub),
    (b"HPUB ", Verb::Hpub),
    (b"SUB ", Verb::Sub),
    (b"UNSUB ", Verb::Unsub),
    (b"PING", Verb::Ping),
    (b"PONG", Verb::Presence),
    (b"CONNECT", Verb::Connect),
    (b"+OK", Verb::Presence),
    (b"INFO", Verb::Presence),
    (b"-ERR ", Verb::Error),
];

/// The operation at the start of `input` and its length, or `None` if it is not whole yet.
#[inline]
pub fn operation(input: &[u8], allowance: Allowance) -> Result<Option<(Operation<'_>, usize)>, Violation> {
    let Some((verb, start)) = verb(input)? else { return Ok(None) };
    let window = &input[start..input.len().min(start + MAX_LINE + 2)];
    let newline = memchr::memchr(b'\n', window);
    let line = &window[..newline.unwrap_or(window.len())];
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.len() > MAX_LINE {
        return Err(Violation::LongLine);
    }
    let Some(len) = newline.map(|newline| start + newline + 1) else { return Ok(None) };
    let operation = match verb {
        Verb::Hpub if !allowance.headers => return Err(Violation::UnannouncedHeaders),
        Verb::Pub | Verb::Hpub => {
            let publish = publish(verb, line, &input[len..], allowance.max_payload)?;
            return Ok(publish.map(|(publish, body_len)| (Operation::Publish(publish), len + body_len)));
        }
        Verb::Sub => match arguments(line, b" \t\r")[..] {
            [subject, sid] => Operation::Subscribe { subject, queue: None, sid },
            [subject, queue, sid] => Operation::Subscribe { subject, queue: Some(queue), sid },
            _ => return Err(Violation::Arguments("SUB")),
        },
        Verb::Unsub => match arguments(line, b" \t\r")[..] {
            [sid] => Operation::Unsubscribe { sid, limit: 0 },
            [sid, limit] => Operation::Unsubscribe { sid, limit: number(limit).unwrap_or(0) },
            _ => return Err(Violation::Arguments("UNSUB")),
        },
        Verb::Ping => Operation::Ping,
        Verb::Presence => Operation::Presence,
        Verb::Connect => Operation::Connect(line),
        Verb::Error => return Err(Violation::Reported(String::from_utf8_lossy(line).into())),
    };
    Ok(Some((operation, len)))
}

impl Connect {
    pub fn parse(json: &[u8]) -> Result<Self, Violation> {
        serde_json::from_slice(json).map_err(|_| Violation::Arguments("CONNECT"))
    }
}

/// Fails at the first byte that no name has there, without waiting for the end of the line.
#[inline]
fn verb(input: &[u8]) -> Result<Option<(Verb, usize)>, Violation> {
    if input.starts_with(b"PUB ") {
        return Ok(Some((Verb::Pub, 4)));
    }
    let fold = |byte: u8| if byte == b'\t' { b' ' } else { byte.to_ascii_uppercase() };
    let (name, verb) = (VERBS.iter())
        .find(|(name, _)| name.iter().zip(input).all(|(&wanted, &byte)| wanted == fold(byte)))
        .ok_or(Violation::UnknownOperation)?;
    Ok((input.len() >= name.len()).then_some((*verb, name.len())))
}

/// Also returns how much of `body` it takes.
#[inline]
fn publish<'a>(
    verb: Verb,
    line: &'a [u8],
    body: &'a [u8],
    max_payload: usize,
) -> Result<Option<(Publish<'a>, usize)>, Violation> {
    let malformed = || Violation::Arguments("PUB or HPUB");
    let (subject, reply, headers_len, len) = match (verb, &arguments(line, b" \t")[..]) {
        (Verb::Pub, &[subject, len]) => (subject, &[][..], Some(0), len),
        (Verb::Pub, &[subject, reply, len]) => (subject, reply, Some(0), len),
        (Verb::Hpub, &[subject, headers_len, len]) => (subject, &[][..], number(headers_len), len),
        (Verb::Hpub, &[subject, reply, headers_len, len]) => (subject, reply, number(headers_len), len),
        _ => return Err(malformed()),
    };
    let (headers_len, len) =
        headers_len.zip(number(len)).filter(|(headers_len, len)| headers_len <= len).ok_or_else(malformed)?;
    if len > max_payload {
        return Err(Violation::LargePayload(len, max_payload));
    }
    match body.get(len..) {
        Some([b'\r', b'\n', ..]) => {
            let (headers, payload) = body[..len].split_at(headers_len);
            Ok(Some((Publish { subject, reply, headers, payload }, len + 2)))
        }
        None | Some([] | [b'\r']) => Ok(None),
        Some(_) => Err(Violation::WrongLength),
    }
}

/// Up to one more than any operation takes. The separators are nats-server's, which differ by operation.
#[inline]
fn arguments<'a, const N: usize>(line: &'a [u8], separators: &[u8; N]) -> ArrayVec<&'a [u8], 5> {
    let (mut found, mut rest) = (ArrayVec::new(), line);
    while !rest.is_empty() && !found.is_full() {
        let separates = |&byte: &u8| separators.iter().fold(false, |found, &other| found | (other == byte));
        let end = rest.iter().position(separates).unwrap_or(rest.len());
        if end > 0 {
            found.push(&rest[..end]);
        }
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    found
}

/// Nine digits at most, as in nats-server.
#[inline]
fn number(digits: &[u8]) -> Option<usize> {
    let add = |sum: usize, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + usize::from(digit - b'0'));
    if digits.len() > 9 { None } else { digits.iter().try_fold(0, add) }
}
