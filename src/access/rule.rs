//! One line of an ACL file.

use std::ops::BitOr;

/// Each nests the rules' trie once more, and no path has more levels.
const MAX_SLOTS: usize = 1024;

pub enum Statement<'a> {
    /// The `topic` lines that follow are this user's.
    User(&'a str),
    Topic(Rule<'a>),
    /// A rule for everyone, in which `%u` and `%c` stand for the user and the client id.
    Pattern(Rule<'a>),
}

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub rights: Rights,
    pub filter: &'a str,
}

/// What one rule says, or several together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rights(u8);

impl<'a> Statement<'a> {
    pub fn parse(line: &'a str) -> Result<Self, String> {
        match first_word(line) {
            ("user", "") => Err("a user name must follow \"user\"".into()),
            ("user", name) => Ok(Self::User(name)),
            ("topic", rule) => Rule::parse(rule).map(Self::Topic),
            ("pattern", rule) => Rule::parse(rule).map(Self::Pattern),
            // The line is not quoted: this may be the password file, named by mistake.
            _ => Err("a line must start with user, topic, pattern or #".into()),
        }
    }
}

impl<'a> Rule<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let (rights, filter) = match first_word(text) {
            ("", _) => return Err("the rule names no topic".into()),
            (filter, "") | ("readwrite", filter) => (Rights::READ | Rights::WRITE, filter),
            ("read", filter) => (Rights::READ, filter),
            ("write", filter) => (Rights::WRITE, filter),
            ("deny", filter) => (Rights::DENY, filter),
            (other, _) => return Err(format!("expected read, write, readwrite or deny, found {other:?}")),
        };
        let mut levels = filter.rsplit('/').enumerate();
        if !levels.all(|level| matches!(level, (0, "#") | (_, "+")) || !level.1.contains(['+', '#'])) {
            return Err(format!("{filter:?} is not a filter: + and # fill a whole level, and # comes last"));
        }
        if filter.matches(['+', '%']).count() > MAX_SLOTS {
            return Err(format!("a rule holds + and % at most {MAX_SLOTS} times in all"));
        }
        Ok(Self { rights, filter })
    }
}

impl Rights {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const DENY: Self = Self(4);

    pub fn has(self, right: Self) -> bool {
        self.0 & right.0 != 0
    }

    /// Whether `right` is granted, or `None` if the rules are silent on it. A denial beats a grant.
    pub fn verdict(self, right: Self) -> Option<bool> {
        self.has(right | Self::DENY).then(|| !self.has(Self::DENY))
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
