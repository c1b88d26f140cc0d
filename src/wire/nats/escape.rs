//! The one escape between a subject's tokens and a path's levels. It is one to one in both directions.
//!
//! A character that a side cannot spell is `%XX` there. Text that looks like such an escape already
//! gains a `25` after its `%` on the way to that side, and loses it on the way back. Every other `%`
//! is left alone, so `100%` is `100%` everywhere.

/// The side that text is going to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Nats,
    Mqtt,
}

/// A last token that starts with this is no level: it holds an MQTT request's Correlation Data.
pub const CORRELATION: &[u8] = b"%=";

/// The levels that no token can be, and what follows the `%` in their escapes.
const WHOLE_LEVELS: [(&[u8], &[u8]); 3] = [(b"", b"_"), (b"*", b"2A"), (b">", b"3E")];

impl Side {
    #[inline]
    pub fn cannot_spell(self, byte: u8) -> bool {
        match self {
            Self::Nats => matches!(byte, b'.' | b' ' | b'\t'..=b'\r'),
            Self::Mqtt => matches!(byte, b'/' | b'+' | b'#' | 0),
        }
    }

    fn other(self) -> Self {
        if self == Self::Nats { Self::Mqtt } else { Self::Nats }
    }
}

/// Appends the token for a level.
pub fn to_token(level: &[u8], out: &mut Vec<u8>) {
    if let Some((_, code)) = WHOLE_LEVELS.iter().find(|(whole, _)| *whole == level) {
        out.push(b'%');
        out.extend_from_slice(code);
    } else if looks_like_whole_escape(level) {
        out.extend_from_slice(b"%25");
        characters(&level[1..], Side::Nats, out);
    } else {
        characters(level, Side::Nats, out);
    }
}

/// Appends the level for a token.
pub fn to_level(token: &[u8], out: &mut Vec<u8>) {
    if let Some((whole, _)) = WHOLE_LEVELS.iter().find(|(_, code)| token.strip_prefix(b"%") == Some(code)) {
        out.extend_from_slice(whole);
    } else if let Some(rest) = token.strip_prefix(b"%25").filter(|_| looks_like_whole_escape(token)) {
        out.push(b'%');
        characters(rest, Side::Mqtt, out);
    } else {
        characters(token, Side::Mqtt, out);
    }
}

/// Appends text as side `to` spells it, with no regard to what it is as a whole.
pub fn characters(mut text: &[u8], to: Side, out: &mut Vec<u8>) {
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        let escaped = (byte == b'%').then(|| unhex(skip_percents(rest))).flatten();
        match escaped {
            Some(escaped) if to.cannot_spell(escaped) => out.extend_from_slice(b"%25"),
            Some(escaped) if to.other().cannot_spell(escaped) => {
                out.push(if rest.starts_with(b"25") { b'%' } else { escaped });
                text = &rest[2..];
            }
            _ if to.cannot_spell(byte) => percent(byte, out),
            _ => out.push(byte),
        }
    }
}

/// Appends `%XX`.
pub fn percent(byte: u8, out: &mut Vec<u8>) {
    out.push(b'%');
    out.extend(hex(byte));
}

pub fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 0xF].map(|digit| b"0123456789ABCDEF"[usize::from(digit)])
}

/// The byte that the first two digits stand for. Only capitals count, so that a byte has one spelling.
pub fn unhex(text: &[u8]) -> Option<u8> {
    let digit = |digit: u8| char::from(digit).to_digit(16).filter(|_| !digit.is_ascii_lowercase());
    let &[high, low] = text.first_chunk()?;
    Some((digit(high)? << 4 | digit(low)?) as u8)
}

fn looks_like_whole_escape(text: &[u8]) -> bool {
    text.strip_prefix(b"%").map(skip_percents).is_some_and(|rest| {
        rest.starts_with(&CORRELATION[1..]) || WHOLE_LEVELS.iter().any(|(_, code)| *code == rest)
    })
}

fn skip_percents(mut text: &[u8]) -> &[u8] {
    while let Some(rest) = text.strip_prefix(b"25") {
        text = rest;
    }
    text
}
