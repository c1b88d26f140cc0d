//! Many rules merged into one radix trie, so that a check costs as much as its path is long.
//! It branches on bytes and not on levels, since a pattern such as `sensor-%c/#` splits a level.

use super::Identity;
use super::rule::Rights;

#[derive(Default)]
pub struct Trie {
    /// Of the rules that end here.
    exact: Rights,
    /// Of the rules whose `#` stands here.
    rest: Rights,
    /// The first byte of each of `literals`, side by side for a quick search.
    initials: Vec<u8>,
    literals: Vec<(Vec<u8>, Trie)>,
    slots: Vec<(Slot, Trie)>,
}

/// Whether `%u` and `%c` are slots or plain text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Topic,
    Pattern,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    AnyLevel,
    User,
    ClientId,
}

impl Trie {
    pub fn insert(&mut self, filter: &str, syntax: Syntax, rights: Rights) {
        // `a/#` matches `a` too [MQTT-4.7.1-2].
        if let Some(parent) = filter.strip_suffix("/#") {
            self.insert(parent, syntax, rights);
        }
        let mut node = self;
        let mut rest = filter.as_bytes();
        while !rest.is_empty() && rest != b"#" {
            (node, rest) = match Slot::opening(rest, syntax) {
                Some((slot, after)) => (node.slot_child(slot), after),
                None => {
                    let ends = |&at: &usize| rest[at] == b'#' || Slot::opening(&rest[at..], syntax).is_some();
                    let length = (1..rest.len()).find(ends).unwrap_or(rest.len());
                    let (child, taken) = node.literal_child(&rest[..length]);
                    (child, &rest[taken..])
                }
            };
        }
        let held = if rest.is_empty() { &mut node.exact } else { &mut node.rest };
        *held = *held | rights;
    }

    /// What the rules that match `text` say together. Given a filter, these are the rules that
    /// match every path that it does.
    pub fn rights(&self, text: &str, who: &Identity) -> Rights {
        self.walk(text.as_bytes(), who)
    }

    fn walk(&self, mut text: &[u8], who: &Identity) -> Rights {
        let mut node = self;
        let mut rights = Rights::NONE;
        loop {
            rights = rights | node.rest;
            for (slot, child) in &node.slots {
                if let Some(after) = slot.strip(text, who) {
                    rights = rights | child.walk(after, who);
                }
            }
            let Some(&initial) = text.first() else { return rights | node.exact };
            let Some(index) = node.literal_index(initial) else { return rights };
            let (label, child) = &node.literals[index];
            let Some(after) = text.strip_prefix(label.as_slice()) else { return rights };
            (node, text) = (child, after);
        }
    }

    fn literal_index(&self, initial: u8) -> Option<usize> {
        self.initials.iter().position(|&other| other == initial)
    }

    fn slot_child(&mut self, slot: Slot) -> &mut Self {
        let index = self.slots.iter().position(|&(other, _)| other == slot).unwrap_or_else(|| {
            self.slots.push((slot, Self::default()));
            self.slots.len() - 1
        });
        &mut self.slots[index].1
    }

    /// The child that some start of `text` leads to, and the length of that start.
    fn literal_child(&mut self, text: &[u8]) -> (&mut Self, usize) {
        let index =
            self.literal_index(text[0]).unwrap_or_else(|| self.add_literal(text.into(), Self::default()));
        let (label, child) = &mut self.literals[index];
        let shared = label.iter().zip(text).take_while(|(a, b)| a == b).count();
        if shared < label.len() {
            let below = std::mem::take(child);
            child.add_literal(label.split_off(shared), below);
        }
        (child, shared)
    }

    fn add_literal(&mut self, label: Vec<u8>, child: Self) -> usize {
        self.initials.push(label[0]);
        self.literals.push((label, child));
        self.literals.len() - 1
    }
}

impl Slot {
    /// The slot that a rule's text opens with, and what follows it.
    fn opening(rule: &[u8], syntax: Syntax) -> Option<(Self, &[u8])> {
        match (rule, syntax) {
            ([b'+', after @ ..], _) => Some((Self::AnyLevel, after)),
            ([b'%', b'u', after @ ..], Syntax::Pattern) => Some((Self::User, after)),
            ([b'%', b'c', after @ ..], Syntax::Pattern) => Some((Self::ClientId, after)),
            _ => None,
        }
    }

    /// What is left of `text` once its start has filled this slot.
    fn strip<'a>(self, text: &'a [u8], who: &Identity) -> Option<&'a [u8]> {
        let name = match self {
            Self::AnyLevel => {
                let length = text.iter().position(|&byte| byte == b'/').unwrap_or(text.len());
                return (text != b"#").then(|| &text[length..]);
            }
            Self::User => who.user.as_deref()?,
            Self::ClientId => &who.client_id,
        };
        text.strip_prefix(name.as_bytes()).filter(|_| !name.is_empty())
    }
}
