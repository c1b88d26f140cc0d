//! The small packets that a client sends, by name.

use mqtt_proto::v5::{self, Packet, SubscriptionOptions};
use mqtt_proto::{Pid, QoS};

pub fn options(qos: u8) -> SubscriptionOptions {
    let plain = SubscriptionOptions::new(QoS::from_u8(qos).unwrap());
    SubscriptionOptions { retain_as_published: false, ..plain }
}

pub fn subscribe(
    id: u16,
    filters: &[impl AsRef<str>],
    options: SubscriptionOptions,
    subscription_id: Option<u32>,
) -> Packet {
    let filters = filters.iter().map(|filter| (filter.as_ref().try_into().unwrap(), options));
    let mut subscribe = v5::Subscribe::new(pid(id), filters.collect());
    subscribe.properties.subscription_id = subscription_id.map(|id| id.try_into().unwrap());
    subscribe.into()
}

pub fn unsubscribe(id: u16, filter: &str) -> Packet {
    v5::Unsubscribe::new(pid(id), vec![filter.try_into().unwrap()]).into()
}

pub fn puback(id: u16) -> Packet {
    v5::Puback::new_success(pid(id)).into()
}

pub fn pubrec(id: u16) -> Packet {
    v5::Pubrec::new_success(pid(id)).into()
}

pub fn pubrel(id: u16) -> Packet {
    v5::Pubrel::new_success(pid(id)).into()
}

pub fn pubcomp(id: u16) -> Packet {
    v5::Pubcomp::new_success(pid(id)).into()
}

pub fn disconnect() -> Packet {
    v5::Disconnect::new_normal().into()
}

fn pid(id: u16) -> Pid {
    id.try_into().unwrap()
}
