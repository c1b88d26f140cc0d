//! The flows of messages that the shapes put through a broker.

use crate::{client::Service, probe::Traffic};

pub const PIPE: Traffic = Traffic {
    lanes: 1,
    publishers: 1,
    subscribers: 1,
    cycle: 1,
    path: |publisher, _| format!("house{publisher}/t"),
    payload: |_| 48,
    properties: &[],
    retain: false,
    filters: |subscriber| vec![format!("house{subscriber}/t")],
    idle_filters: Vec::new,
    batch: 256,
    window: 4,
    service: Service::Qos0,
};

const ONE_PATH: Traffic = Traffic { filters: |_| vec!["house0/t".into()], ..PIPE };

pub const FAN_IN: Traffic =
    Traffic { publishers: 100, filters: |_| vec!["+/t".into()], batch: 16, window: 1, ..PIPE };
pub const FAN_OUT: Traffic = Traffic { subscribers: 100, batch: 128, window: 2, ..ONE_PATH };
pub const PAIRS: Traffic = Traffic { lanes: 500, batch: 1, window: 1, ..PIPE };
pub const BIG: Traffic = Traffic { subscribers: 4, payload: |_| 64 * 1024, batch: 1, ..ONE_PATH };
pub const QOS_1: Traffic = Traffic { lanes: 10, batch: 16, window: 1, service: Service::Qos1, ..PIPE };
pub const DURABLE: Traffic = Traffic { lanes: 100, service: Service::Durable, ..QOS_1 };
pub const QUEUE_GROUP: Traffic = Traffic { subscribers: 10, service: Service::QueueGroup, ..ONE_PATH };
pub const WORK_QUEUE: Traffic = Traffic { service: Service::WorkQueue, batch: 64, window: 2, ..QUEUE_GROUP };
pub const QOS_2: Traffic = Traffic { service: Service::Qos2, ..QOS_1 };
pub const BROADCAST: Traffic = Traffic { path: |_, _| "*/t".into(), filters: PIPE.filters, ..FAN_OUT };
pub const RETAINING: Traffic = Traffic { retain: true, ..VARIED };
/// A content type and a user property.
pub const WITH_PROPERTIES: Traffic =
    Traffic { properties: b"\x03\0\x0atext/plain\x26\0\x04unit\0\x07Celsius", ..VARIED };

pub const DEEP: Traffic = Traffic {
    lanes: 10,
    cycle: 2000,
    path: |site, n| format!("site{site}/floor{}/room{}/device{}/t", n % 10, n / 10 % 20, n / 200),
    filters: |site| vec![if site % 2 == 0 { format!("site{site}/#") } else { format!("site{site}/+/+/+/t") }],
    idle_filters: || alarms(10_000),
    batch: 100,
    window: 2,
    ..PIPE
};

/// No message has the path or the size of the one before it.
pub const VARIED: Traffic = Traffic {
    cycle: 1024,
    path: |_, n| format!("house{}/sensor{}", n * 37 % 61, n * 7 % 16),
    payload: |n| 16 + n * 89 % 241,
    filters: |_| (0..16).map(|sensor| format!("+/sensor{sensor}")).collect(),
    ..PIPE
};

/// As a home hub's devices speak: long paths, JSON's sizes, one message at a time.
pub const HOME: Traffic = Traffic {
    lanes: 40,
    cycle: 53,
    path: |home, n| format!("zigbee{home}/Küche Erdgeschoss/0x00158d000{n:07x}/state"),
    payload: |n| 90 + n * 211 % 1900,
    filters: |home| vec![format!("zigbee{home}/#")],
    batch: 1,
    window: 1,
    service: Service::Qos1,
    ..PIPE
};

/// They share their first levels with the live paths, so a router has to look at them.
pub fn alarms(count: usize) -> Vec<String> {
    let filter = |n| format!("site{}/floor{}/room{}/+/alarm{}", n % 10, n / 10 % 10, n / 100 % 20, n / 2000);
    (0..count).map(filter).collect()
}
