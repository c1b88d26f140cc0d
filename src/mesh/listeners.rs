//! How many subscriptions listen to each group.

use std::collections::HashMap;

use compact_str::CompactString;
use topic16_core::ANY_GROUP;

use crate::path;

/// `+` stands for every group.
#[derive(Default)]
pub struct Listeners(HashMap<CompactString, usize>);

impl Listeners {
    /// Counts a subscription in or out. Returns its group, if it is the first or was the last there.
    pub fn count<'a>(&mut self, pattern: &'a str, is_held: bool) -> Option<&'a str> {
        let group = match path::split(pattern).0 {
            "#" => ANY_GROUP,
            group => group,
        };
        let before = self.0.remove(group).unwrap_or(0);
        let after = if is_held { before + 1 } else { before.saturating_sub(1) };
        self.0.extend((after > 0).then(|| (group.into(), after)));
        ((before == 0) != (after == 0)).then_some(group)
    }

    pub fn groups(&self) -> impl Iterator<Item = &CompactString> {
        self.0.keys()
    }
}
