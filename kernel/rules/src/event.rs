//! What is published.

use topic16_core::Topic16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Event {
    pub address: Topic16,
    pub data: u32,
}
