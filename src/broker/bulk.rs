//! Long payloads. Their packets may differ for every receiver, so each outbox gets a head of its own,
//! and all refer to one copy of the payload.

use bytes::Bytes;

use super::services::Services;
use crate::message::{Message, OwnedMessage};

/// Below this, a copy costs less than a reference.
const BULKY_FROM: usize = 16 << 10;

struct Payload(OwnedMessage);

/// It counts towards the total for all outboxes once, however many hold it.
struct Counted(Payload, &'static Services);

#[inline]
pub fn is_bulky(message: &Message<'_>) -> bool {
    message.payload.len() >= BULKY_FROM
}

/// The queues' limits bound these, so the outboxes' total leaves them out.
pub fn of_queued(message: &OwnedMessage) -> Bytes {
    Bytes::from_owner(Payload(message.clone()))
}

/// An outbox may hold it after it has been replaced, when no other limit covers it.
pub fn of_retained(message: &OwnedMessage, services: &'static Services) -> Bytes {
    let counted = Counted(Payload(message.clone()), services);
    let mut replayed = services.replayed.lock();
    let holders = replayed.entry(counted.address()).or_default();
    *holders += 1;
    if *holders == 1 {
        services.outbox_bytes.add(counted.as_ref().len());
    }
    Bytes::from_owner(counted)
}

impl Counted {
    fn address(&self) -> usize {
        self.as_ref().as_ptr().addr()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut replayed = self.1.replayed.lock();
        match replayed.get_mut(&self.address()) {
            Some(holders @ 2..) => *holders -= 1,
            _ => {
                replayed.remove(&self.address());
                self.1.outbox_bytes.sub(self.as_ref().len());
            }
        }
    }
}

impl AsRef<[u8]> for Payload {
    fn as_ref(&self) -> &[u8] {
        self.0.view().payload
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}
