//! The names behind the numbers: pinned for ever, or leased while somebody subscribes.

use alloc::{boxed::Box, string::String, vec::Vec};

use hashbrown::HashMap;

use crate::Topic16;

/// How a filter spells group 0.
pub const ANY_GROUP: &str = "+";

/// How a delivered broadcast spells group 0, since a delivered path may hold no wildcard.
pub const BROADCAST_GROUP: &str = "*";

/// The numbers of groups and topics. Two live names never share one.
#[derive(Debug, Clone)]
pub struct Names {
    groups: Numbers,
    topics: Numbers,
}

/// Why a name cannot be pinned.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PinError {
    /// Group 0 has no name.
    #[error("group 0 stands for every group; choose a number from 1 to 255")]
    GroupZero,
    /// The name is not one that a group can have.
    #[error("a group is one level with no wildcard, is not \"*\" and does not start with \"$\"")]
    NotAGroup,
    /// The name is not one that a topic can have.
    #[error("a topic holds no wildcard")]
    NotATopic,
    /// The name has a number already.
    #[error("it has number {0} already")]
    NameTaken(u8),
    /// Another name has the number.
    #[error("number {0} is pinned to {1:?} already")]
    NumberTaken(u8, String),
}

impl Names {
    /// Gives a group its number for ever.
    pub fn pin_group(&mut self, name: &str, number: u8) -> Result<(), PinError> {
        if number == 0 {
            return Err(PinError::GroupZero);
        }
        if !is_group(name) {
            return Err(PinError::NotAGroup);
        }
        self.groups.pin(name, number)
    }

    /// Gives a topic its number for ever.
    pub fn pin_topic(&mut self, name: &str, number: u8) -> Result<(), PinError> {
        if !is_topic(name) {
            return Err(PinError::NotATopic);
        }
        self.topics.pin(name, number)
    }

    /// Takes the address of `group/topic` or `+/topic` for one subscription, until [`Self::release`].
    ///
    /// Any other filter has no address, and neither has one for which no number is free.
    pub fn lease(&mut self, filter: &str) -> Option<Topic16> {
        let (group, Some(topic)) = split(filter) else { return None };
        let is_any = group == ANY_GROUP;
        let has_numbers = self.topics.can_lease(topic) && (is_any || self.groups.can_lease(group));
        if !has_numbers || !(is_any || is_group(group)) || !is_topic(topic) {
            return None;
        }
        let group = if is_any { 0 } else { self.groups.lease(group)? };
        Some(Topic16::new(group, self.topics.lease(topic)?))
    }

    /// Ends one lease. A name that is not pinned loses its number with its last lease.
    pub fn release(&mut self, address: Topic16) {
        self.groups.release(address.group());
        self.topics.release(address.topic());
    }

    /// The address that `group/topic` or `+/topic` has now.
    pub fn address(&self, filter: &str) -> Option<Topic16> {
        let (group, Some(topic)) = split(filter) else { return None };
        let group = if group == ANY_GROUP { 0 } else { self.group_number(group)? };
        Some(Topic16::new(group, self.topic_number(topic)?))
    }

    /// The filter that `address` stands for now.
    pub fn filter(&self, address: Topic16) -> Option<String> {
        Some([self.group_name(address.group())?, self.topic_name(address.topic())?].join("/"))
    }

    /// The number that a group has now, which is never 0.
    pub fn group_number(&self, name: &str) -> Option<u8> {
        self.groups.by_name.get(name).copied()
    }

    /// The number that a topic has now.
    pub fn topic_number(&self, name: &str) -> Option<u8> {
        self.topics.by_name.get(name).copied()
    }

    /// The group that has this number now; `+` for group 0.
    pub fn group_name(&self, number: u8) -> Option<&str> {
        if number == 0 { Some(ANY_GROUP) } else { self.groups.name(number) }
    }

    /// The topic that has this number now.
    pub fn topic_name(&self, number: u8) -> Option<&str> {
        self.topics.name(number)
    }

    /// Every group that has a number, in ascending order.
    pub fn groups(&self) -> impl Iterator<Item = (u8, &str)> {
        self.groups.iter()
    }

    /// Every topic that has a number, in ascending order.
    pub fn topics(&self) -> impl Iterator<Item = (u8, &str)> {
        self.topics.iter()
    }
}

impl Default for Names {
    fn default() -> Self {
        Self { groups: Numbers::starting_at(1), topics: Numbers::starting_at(0) }
    }
}

/// A path's first level and, if it has more, the rest: its group and its topic.
#[inline]
pub fn split(path: &str) -> (&str, Option<&str>) {
    // Levels are short, so a plain scan beats a call to memchr.
    match path.bytes().position(|byte| byte == b'/') {
        Some(slash) => (&path[..slash], Some(&path[slash + 1..])),
        None => (path, None),
    }
}

fn is_group(name: &str) -> bool {
    is_topic(name) && !name.contains('/') && !name.starts_with('$') && name != BROADCAST_GROUP
}

fn is_topic(name: &str) -> bool {
    !name.bytes().any(|byte| matches!(byte, b'+' | b'#' | 0))
}

/// One byte's worth of numbers, and the names that hold them.
#[derive(Debug, Clone)]
struct Numbers {
    by_name: HashMap<Box<str>, u8>,
    holders: Vec<Option<Holder>>,
    free: Vec<u8>,
}

#[derive(Debug, Clone)]
struct Holder {
    name: Box<str>,
    /// A pin is a lease that never ends.
    leases: usize,
}

impl Numbers {
    fn starting_at(first: u8) -> Self {
        Self {
            by_name: HashMap::new(),
            holders: alloc::vec![None; 256],
            free: (first..=u8::MAX).rev().collect(),
        }
    }

    fn name(&self, number: u8) -> Option<&str> {
        self.holders[usize::from(number)].as_ref().map(|holder| &*holder.name)
    }

    fn iter(&self) -> impl Iterator<Item = (u8, &str)> {
        (0..=u8::MAX).filter_map(|number| Some((number, self.name(number)?)))
    }

    fn pin(&mut self, name: &str, number: u8) -> Result<(), PinError> {
        if let Some(&held) = self.by_name.get(name) {
            return Err(PinError::NameTaken(held));
        }
        if let Some(holder) = self.name(number) {
            return Err(PinError::NumberTaken(number, holder.into()));
        }
        self.free.retain(|&free| free != number);
        self.hold(name, number);
        Ok(())
    }

    fn can_lease(&self, name: &str) -> bool {
        !self.free.is_empty() || self.by_name.contains_key(name)
    }

    fn lease(&mut self, name: &str) -> Option<u8> {
        let number = self.by_name.get(name).copied().or_else(|| self.free.pop())?;
        self.hold(name, number);
        Some(number)
    }

    fn hold(&mut self, name: &str, number: u8) {
        let holder = self.holders[usize::from(number)].get_or_insert_with(|| {
            self.by_name.insert(name.into(), number);
            Holder { name: name.into(), leases: 0 }
        });
        holder.leases += 1;
    }

    fn release(&mut self, number: u8) {
        let ended = self.holders[usize::from(number)].take_if(|holder| {
            holder.leases -= 1;
            holder.leases == 0
        });
        if let Some(holder) = ended {
            self.by_name.remove(&holder.name);
            self.free.push(number);
        }
    }
}
