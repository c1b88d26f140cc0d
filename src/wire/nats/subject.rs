//! Subjects as paths and filters, and paths as subjects.

use super::escape::{self, CORRELATION, Side};
use crate::path;

/// A subject that no path stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Invalid;

/// A subscription in the broker's terms.
#[derive(Debug, PartialEq, Eq)]
pub struct Interest {
    /// `$share/NAME/` first, if it has a queue.
    text: String,
    pattern_at: usize,
    /// `a.>` is `a/#` for paths of two levels or more.
    pub min_levels: usize,
}

/// Appends the subject for a path.
pub fn from_path(path: &str, out: &mut Vec<u8>) {
    if is_plain(path.as_bytes(), b'/') {
        return out.extend(path.bytes().map(|byte| if byte == b'/' { b'.' } else { byte }));
    }
    join(path.as_bytes(), (b'/', b'.'), escape::to_token, out);
}

/// Appends a reply subject that brings `correlation` back to whoever asked.
pub fn from_response_topic(path: &str, correlation: Option<&[u8]>, out: &mut Vec<u8>) {
    from_path(path, out);
    if let Some(correlation) = correlation {
        out.push(b'.');
        out.extend_from_slice(CORRELATION);
        out.extend(correlation.iter().copied().flat_map(escape::hex));
    }
}

/// Parts a subject from the Correlation Data that [`from_response_topic`] put in it, if any.
pub fn split_correlation(subject: &[u8]) -> (&[u8], Option<impl ExactSizeIterator<Item = u8>>) {
    let split = memchr::memrchr(b'.', subject).and_then(|dot| {
        let pairs = subject[dot + 1..].strip_prefix(CORRELATION)?.chunks(2);
        pairs.clone().all(|pair| escape::unhex(pair).is_some()).then_some((&subject[..dot], pairs))
    });
    split.map_or((subject, None), |(subject, pairs)| {
        (subject, Some(pairs.map(|pair| escape::unhex(pair).unwrap_or_default())))
    })
}

/// The path for a subject that is published to, made in `scratch`. A wildcard is an ordinary level there.
pub fn to_path<'s>(subject: &[u8], scratch: &'s mut Vec<u8>) -> Result<&'s str, Invalid> {
    scratch.clear();
    if is_plain(subject, b'.') {
        scratch.extend(subject.iter().map(|&byte| if byte == b'.' { b'/' } else { byte }));
    } else {
        check(subject)?;
        join(subject, (b'.', b'/'), escape::to_level, scratch);
    }
    str::from_utf8(scratch).ok().filter(|path| !path.is_empty()).ok_or(Invalid)
}

pub fn has_empty_token(subject: &[u8]) -> bool {
    tokens(subject).any(<[u8]>::is_empty)
}

pub fn has_wildcard(subject: &[u8]) -> bool {
    tokens(subject).any(|token| token == b"*" || token == b">")
}

impl Interest {
    pub fn new(subject: &[u8], queue: Option<&[u8]>) -> Result<Self, Invalid> {
        check(subject)?;
        if has_empty_token(subject) || tokens(subject).rev().skip(1).any(|token| token == b">") {
            return Err(Invalid);
        }
        let mut text = Vec::new();
        if let Some(queue) = queue {
            text.extend_from_slice(b"$share/");
            escape::characters(queue, Side::Mqtt, &mut text);
            text.push(b'/');
        }
        let (pattern_at, levels) = (text.len(), tokens(subject).count());
        for (at, token) in tokens(subject).enumerate() {
            text.extend((at > 0).then_some(b'/'));
            match token {
                b"*" => text.push(b'+'),
                b">" => text.push(b'#'),
                _ if at == 0 && levels > 1 && is_star(token) => text.extend_from_slice(token),
                _ => escape::to_level(token, &mut text),
            }
        }
        if text.len() == pattern_at {
            return Err(Invalid);
        }
        let min_levels = if text.ends_with(b"#") { levels } else { 0 };
        Ok(Self { text: String::from_utf8(text).map_err(|_| Invalid)?, pattern_at, min_levels })
    }

    /// A subject that starts with `$share` is an ordinary one.
    pub fn filter(&self) -> path::Filter<'_> {
        let (prefix, pattern) = self.text.split_at(self.pattern_at);
        path::Filter { text: &self.text, share: prefix.split('/').nth(1), pattern }
    }
}

fn tokens(subject: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    subject.split(|&byte| byte == b'.')
}

fn check(subject: &[u8]) -> Result<(), Invalid> {
    let is_bad = |token: &[u8]| {
        token.starts_with(CORRELATION) || token.iter().any(|&byte| Side::Nats.cannot_spell(byte))
    };
    if tokens(subject).any(is_bad) { Err(Invalid) } else { Ok(()) }
}

/// Whether only the separators differ on the other side.
#[inline]
fn is_plain(text: &[u8], separator: u8) -> bool {
    let mut previous = separator;
    let is_plain = |&byte: &u8| {
        let follows_separator = std::mem::replace(&mut previous, byte) == separator;
        if byte == separator { !follows_separator } else { matches!(byte, b'-' | b'0'..=b'9' | b'A'..) }
    };
    text.iter().all(is_plain) && previous != separator
}

fn join(text: &[u8], (from, to): (u8, u8), spell: fn(&[u8], &mut Vec<u8>), out: &mut Vec<u8>) {
    for (at, part) in text.split(|&byte| byte == from).enumerate() {
        out.extend((at > 0).then_some(to));
        if at == 0 && part.len() < text.len() && is_star(part) {
            out.extend_from_slice(part);
        } else {
            spell(part, out);
        }
    }
}

/// As a group, `*` marks a broadcast on both sides. So there it needs no escape, nor does its escape.
fn is_star(group: &[u8]) -> bool {
    let percents = group.strip_prefix(b"%").and_then(|rest| rest.strip_suffix(b"2A"));
    group == b"*" || percents.is_some_and(|percents| percents.chunks(2).all(|pair| pair == b"25"))
}
