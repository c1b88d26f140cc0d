//! The 16-bit address.

use core::fmt;

/// An address: `group << 8 | topic`. Group 0 stands for every group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Topic16(u16);

impl Topic16 {
    /// The address of `topic` in `group`.
    pub const fn new(group: u8, topic: u8) -> Self {
        Self(u16::from_be_bytes([group, topic]))
    }

    /// The upper eight bits.
    pub const fn group(self) -> u8 {
        self.0.to_be_bytes()[0]
    }

    /// The lower eight bits.
    pub const fn topic(self) -> u8 {
        self.0.to_be_bytes()[1]
    }

    /// Whether this is in group 0, where a subscriber hears every group and a publish reaches them all.
    pub const fn is_group_zero(self) -> bool {
        self.group() == 0
    }
}

impl From<u16> for Topic16 {
    fn from(bits: u16) -> Self {
        Self(bits)
    }
}

impl From<Topic16> for u16 {
    fn from(address: Topic16) -> Self {
        address.0
    }
}

impl fmt::Display for Topic16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#06X}", self.0)
    }
}

impl fmt::Debug for Topic16 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
