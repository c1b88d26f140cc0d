//! Between an event and an MQTT message: a pinned path, and decimal text.

use alloc::string::String;

use topic16_core::{BROADCAST_GROUP, Names, Topic16};

use crate::Event;

/// Why something did not cross the link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Loss {
    #[error("messages skipped because the payload is not a decimal number of 32 bits")]
    NotDecimal,
    #[error("messages skipped because the group is not pinned")]
    Unpinned,
    #[error("events not sent because the outbox was full")]
    OutboxFull,
    #[error("events that the broker refused")]
    Refused,
    #[error("subscriptions that the broker refused")]
    SubscriptionRefused,
}

pub(super) fn event(names: &Names, path: &str, payload: &[u8]) -> Result<Event, Loss> {
    Ok(Event {
        address: address(names, path).ok_or(Loss::Unpinned)?,
        data: decimal(payload).ok_or(Loss::NotDecimal)?,
    })
}

pub(super) fn path(names: &Names, address: Topic16) -> Option<String> {
    let group = if address.is_group_zero() { BROADCAST_GROUP } else { names.group_name(address.group())? };
    Some([group, names.topic_name(address.topic())?].join("/"))
}

fn address(names: &Names, path: &str) -> Option<Topic16> {
    let (group, topic) = path.split_once('/')?;
    let group = if group == BROADCAST_GROUP { 0 } else { names.group_number(group)? };
    Some(Topic16::new(group, names.topic_number(topic)?))
}

fn decimal(payload: &[u8]) -> Option<u32> {
    // `parse` alone would take a sign.
    str::from_utf8(payload).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}
