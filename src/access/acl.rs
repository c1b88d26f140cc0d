//! An ACL file, with the meaning that Mosquitto gives it. A client's own `topic` lines are asked
//! first, and the patterns only if those are silent. Within either, a `deny` wins.

use hashbrown::HashMap;
use topic16_core::BROADCAST_GROUP;

use super::rule::{Rights, Rule, Statement};
use super::trie::{Syntax, Trie};
use super::{Error, Identity};
use crate::config::TextFile;

#[derive(Default)]
pub struct Acl {
    /// The lines above the first `user`.
    anonymous: Rules,
    users: HashMap<Box<str>, Rules>,
    patterns: Rules,
}

#[derive(Default)]
struct Rules {
    ordinary: Trie,
    /// Rules that start with `$`, which alone match such paths [MQTT-4.7.2-1].
    system: Trie,
    /// For broadcasts, by topic alone: what is denied in some group, and what is granted in all.
    topics: Trie,
    readable: Vec<Box<str>>,
}

impl Acl {
    pub fn parse(file: &TextFile) -> Result<Self, Error> {
        let mut acl = Self::default();
        let mut own = &mut acl.anonymous;
        for line in file.lines() {
            let line = line?;
            match Statement::parse(line.text).map_err(|problem| line.error(problem))? {
                Statement::User(name) => own = acl.users.entry(name.into()).or_default(),
                Statement::Topic(rule) => own.add(rule, Syntax::Topic),
                Statement::Pattern(rule) => acl.patterns.add(rule, Syntax::Pattern),
            }
        }
        Ok(acl)
    }

    pub fn allows(&self, who: &Identity, path: &str, right: Rights) -> bool {
        let verdict = |rules: &Rules| rules.rights(path, who).verdict(right);
        (self.own(who).and_then(verdict))
            .unwrap_or_else(|| verdict(&self.patterns) == Some(true) && fits_patterns(who))
    }

    pub fn refuses_filter(&self, who: &Identity, filter: &str) -> bool {
        let denies = |rules: &Rules| rules.rights(filter, who).has(Rights::DENY);
        let reopens = |rules: &Rules| rules.readable.iter().any(|granted| overlap(granted, filter));
        let own = self.own(who);
        own.is_some_and(denies) || (denies(&self.patterns) && !own.is_some_and(reopens))
    }

    pub fn denies_in_some_group(&self, who: &Identity, topic: &str) -> bool {
        let verdict = |rules: &Rules| rules.topics.rights(topic, who).verdict(Rights::WRITE);
        self.own(who).and_then(verdict).or_else(|| verdict(&self.patterns)) == Some(false)
    }

    fn own(&self, who: &Identity) -> Option<&Rules> {
        who.user.as_deref().map_or(Some(&self.anonymous), |user| self.users.get(user))
    }
}

impl Rules {
    fn add(&mut self, Rule { rights, filter }: Rule, syntax: Syntax) {
        if rights.has(Rights::READ) {
            self.readable.push(filter.into());
        }
        if filter.starts_with('$') {
            return self.system.insert(filter, syntax, rights);
        }
        self.ordinary.insert(filter, syntax, rights);
        let halves = if filter == "#" { Some(("+", "#")) } else { filter.split_once('/') };
        if let Some((group, topic)) = halves
            && (group == "+" || rights == Rights::DENY)
        {
            self.topics.insert(topic, syntax, rights);
        }
    }

    fn rights(&self, text: &str, who: &Identity) -> Rights {
        if text.starts_with('$') { &self.system } else { &self.ordinary }.rights(text, who)
    }
}

/// A name that could pass for a wildcard, a deeper path, a broadcast or a `$` path earns no grant.
fn fits_patterns(who: &Identity) -> bool {
    let is_plain = |name: &str| {
        name != BROADCAST_GROUP && !name.starts_with('$') && !name.bytes().any(|byte| b"+#/".contains(&byte))
    };
    is_plain(&who.client_id) && who.user.as_deref().is_none_or(is_plain)
}

/// Whether some path matches both filters.
fn overlap(a: &str, b: &str) -> bool {
    if a.starts_with('$') != b.starts_with('$') {
        return false;
    }
    let (mut a, mut b) = (a.split('/'), b.split('/'));
    loop {
        match (a.next(), b.next()) {
            (None, None) | (Some("#"), _) | (_, Some("#")) => return true,
            (Some(a), Some(b)) if a == b || a == "+" || b == "+" => {}
            _ => return false,
        }
    }
}
