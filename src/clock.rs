//! Wall-clock time, for deadlines that must outlast a restart.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(u64);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64))
    }

    pub fn in_seconds(seconds: u32) -> Self {
        Self::now().plus_seconds(seconds)
    }

    pub fn plus_seconds(self, seconds: u32) -> Self {
        Self(self.0.saturating_add(u64::from(seconds) * 1000))
    }

    pub fn has_passed(self) -> bool {
        self < Self::now()
    }

    /// Rounded up, so that a message passed on at once keeps its whole lifetime.
    pub fn seconds_left(self) -> u32 {
        self.0.saturating_sub(Self::now().0).div_ceil(1000).try_into().unwrap_or(u32::MAX)
    }
}
