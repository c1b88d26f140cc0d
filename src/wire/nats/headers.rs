//! Reply subjects and headers as MQTT 5 properties, and user properties as headers.

use super::escape;
use crate::{
    path,
    wire::mqtt::properties::{self, CORRELATION_DATA, RESPONSE_TOPIC, USER_PROPERTY, Value},
};

const VERSION_LINE: &str = "NATS/1.0\r\n";
/// The user property that holds a whole header block, if the others would not give it back byte for
/// byte: one with a status, say.
const VERBATIM: &str = "Nats-Header-Block";
/// Escaped, this much still fits in a property.
const VERBATIM_PIECE: usize = u16::MAX as usize / 3;

pub fn put_response_topic(path: &str, out: &mut Vec<u8>) {
    out.push(RESPONSE_TOPIC);
    put_field(path.bytes(), out);
}

pub fn put_correlation(data: impl ExactSizeIterator<Item = u8>, out: &mut Vec<u8>) {
    out.push(CORRELATION_DATA);
    put_field(data, out);
}

/// Appends the user properties for a header block, which may hold anything.
pub fn to_properties(block: &[u8], out: &mut Vec<u8>) {
    if block.is_empty() {
        return;
    }
    let text = str::from_utf8(block).unwrap_or_default();
    let (start, mut is_exact) = (out.len(), text.starts_with(VERSION_LINE));
    let lines = text.strip_suffix("\r\n\r\n").unwrap_or_default().split("\r\n").skip(1);
    for line in lines {
        let fits = line.len() <= u16::MAX.into() && !path::is_unprintable(line);
        let Some((name, value)) = line.split_once(':').filter(|(name, _)| fits && *name != VERBATIM) else {
            is_exact = false;
            continue;
        };
        let trimmed = value.trim_ascii();
        is_exact &=
            value.strip_prefix(' ') == Some(trimmed) && !name.is_empty() && name.bytes().all(fits_name);
        out.push(USER_PROPERTY);
        put_field(name.bytes(), out);
        put_field(trimmed.bytes(), out);
    }
    if !is_exact || out.len() == start {
        put_verbatim(block, out);
    }
}

/// Appends the header block for a message's properties, or nothing if it has no user properties.
pub fn from_properties(encoded: &[u8], out: &mut Vec<u8>) {
    let pairs = || {
        properties::iter(encoded).filter_map(|property| match property.value {
            Value::Pair(name, value) => Some((name.as_str(), value.as_str())),
            _ => None,
        })
    };
    let start = out.len();
    pairs().filter(|(name, _)| *name == VERBATIM).for_each(|(_, piece)| unescape(piece.as_bytes(), out));
    if out.len() > start || pairs().next().is_none() {
        return;
    }
    out.extend_from_slice(VERSION_LINE.as_bytes());
    for (name, value) in pairs() {
        put_escaped(if name.is_empty() { b"%_" } else { name.as_bytes() }, fits_name, out);
        out.extend_from_slice(b": ");
        put_escaped(value.as_bytes(), |byte| byte != b'\r' && byte != b'\n', out);
        out.extend_from_slice(b"\r\n");
    }
    out.extend_from_slice(b"\r\n");
}

#[cold]
fn put_verbatim(block: &[u8], out: &mut Vec<u8>) {
    for piece in block.chunks(VERBATIM_PIECE) {
        let mut escaped = Vec::new();
        put_escaped(piece, |byte| matches!(byte, b' '..=b'~') && byte != b'%', &mut escaped);
        out.push(USER_PROPERTY);
        put_field(VERBATIM.bytes(), out);
        put_field(escaped.into_iter(), out);
    }
}

fn fits_name(byte: u8) -> bool {
    byte.is_ascii_graphic() && byte != b':'
}

/// `bytes` are fewer than 65,536.
fn put_field(bytes: impl ExactSizeIterator<Item = u8>, out: &mut Vec<u8>) {
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend(bytes);
}

fn put_escaped(text: &[u8], fits: impl Fn(u8) -> bool, out: &mut Vec<u8>) {
    text.iter().for_each(|&byte| if fits(byte) { out.push(byte) } else { escape::percent(byte, out) });
}

fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some((&byte, rest)) = text.split_first() {
        let escaped = escape::unhex(rest).filter(|_| byte == b'%');
        out.push(escaped.unwrap_or(byte));
        text = if escaped.is_some() { &rest[2..] } else { rest };
    }
}
