//! Paths and filters: which are valid, and which match.

pub use topic16_core::split;
use topic16_core::{ANY_GROUP, BROADCAST_GROUP};

/// Why a path or filter cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("it is empty")]
    Empty,
    #[error("it holds a wildcard, and only a broadcast may start with \"+/\"")]
    Wildcard,
    #[error("a wildcard must be a whole level, and \"#\" the last one")]
    MisplacedWildcard,
    #[error("a shared subscription is written $share/NAME/FILTER, with no wildcard in NAME")]
    BadShare,
    #[error("it has more levels than limits.max_topic_depth ({0})")]
    TooDeep(usize),
}

/// A filter as a client writes it, taken apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Filter<'a> {
    /// All of it.
    pub text: &'a str,
    /// The `NAME` of `$share/NAME/...`.
    pub share: Option<&'a str>,
    /// The part that paths are matched against.
    pub pattern: &'a str,
}

impl<'a> Filter<'a> {
    /// Checks the rules of section 4.7 and 4.8.2 of MQTT 5.
    pub fn parse(text: &'a str, max_depth: usize) -> Result<Self, PathError> {
        let (share, pattern) = match text.strip_prefix("$share/").map(|rest| rest.split_once('/')) {
            None => (None, text),
            Some(Some((name, pattern))) if !name.is_empty() && !has_wildcard(name) => (Some(name), pattern),
            Some(_) => return Err(PathError::BadShare),
        };
        check_size(pattern, max_depth)?;
        let mut levels = levels(pattern).peekable();
        while let Some(level) = levels.next() {
            if has_wildcard(level) && level != "+" && (level != "#" || levels.peek().is_some()) {
                return Err(PathError::MisplacedWildcard);
            }
        }
        Ok(Self { text, share, pattern })
    }
}

/// Checks a path that is published to.
pub fn check(path: &str, max_depth: usize) -> Result<(), PathError> {
    check_size(path, max_depth)?;
    if has_wildcard(path.strip_prefix("+/").unwrap_or(path)) { Err(PathError::Wildcard) } else { Ok(()) }
}

pub fn levels(path: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let level;
        (level, rest) = split(rest?);
        Some(level)
    })
}

pub fn depth(path: &str) -> usize {
    1 + path.bytes().filter(|&byte| byte == b'/').count()
}

/// The topic of `+/topic` or `*/topic`.
pub fn broadcast_topic(path: &str) -> Option<&str> {
    let (group, topic) = split(path);
    topic.filter(|_| group == ANY_GROUP || group == BROADCAST_GROUP)
}

/// Whether a wildcard in a filter's first level passes this group by [MQTT-4.7.2-1].
pub fn is_hidden(group: &str) -> bool {
    group.starts_with('$')
}

/// Whether a valid filter matches a path.
pub fn matches(pattern: &str, path: &str) -> bool {
    if is_hidden(path) && pattern.starts_with(['+', '#']) {
        return false;
    }
    let mut given = levels(path);
    for wanted in levels(pattern) {
        if wanted == "#" {
            return true;
        }
        if given.next().is_none_or(|level| wanted != "+" && wanted != level) {
            return false;
        }
    }
    given.next().is_none()
}

/// Whether text holds `+` or `#`.
pub fn has_wildcard(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte == b'+') | (byte == b'#'))
}

/// Whether text holds a character on which a subscriber may close its connection, as Mosquitto's
/// clients do. Section 5.4.9.2 of MQTT 5 advises a server not to pass those on.
#[inline]
pub fn is_unprintable(text: &str) -> bool {
    let is_disallowed = |character: char| {
        character.is_control() || matches!(character, '\u{FDD0}'..='\u{FDEF}') || character as u16 >= 0xFFFE
    };
    !is_plain(text.as_bytes()) && text.contains(is_disallowed)
}

/// Whether it is all printable ASCII.
#[inline]
pub fn is_plain(text: &[u8]) -> bool {
    text.iter().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

fn check_size(text: &str, max_depth: usize) -> Result<(), PathError> {
    if text.is_empty() {
        return Err(PathError::Empty);
    }
    if text.len() >= max_depth && depth(text) > max_depth {
        return Err(PathError::TooDeep(max_depth));
    }
    Ok(())
}
