//! Long payloads. Their packets may differ for every receiver, so each outbox gets a head of its own,
//! and all refer to one copy of the payload.

use bytes::Bytes;

use super::services::Services;
use crate::message::{Message, OwnedMessage};

/// Below this, a copy costs less than a reference.
const BULKY_FROM: usize = 16 << 10;

/// It counts towards the total for all outboxes once, however many hold it.
struct Payload(OwnedMessage, &'static Services);

#[inline]
pub fn is_bulky(message: &Message<'_>) -> bool {
    message.payload.len() >= BULKY_FROM
}

/// An outbox may hold it after it has been acknowledged or replaced, when no other limit covers it.
pub fn payload_of(message: &OwnedMessage, services: &'static Services) -> Bytes {
    let payload = Payload(message.clone(), services);
    let mut held = services.bulk_holders.lock();
    let holders = held.entry(payload.address()).or_default();
    *holders += 1;
    if *holders == 1 {
        services.outbox_bytes.add(payload.as_ref().len());
    }
    Bytes::from_owner(payload)
}

impl Payload {
    fn address(&self) -> usize {
        self.as_ref().as_ptr().addr()
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        let mut held = self.1.bulk_holders.lock();
        match held.get_mut(&self.address()) {
            Some(holders @ 2..) => *holders -= 1,
            _ => {
                held.remove(&self.address());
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
