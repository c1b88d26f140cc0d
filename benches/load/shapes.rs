//! The shapes of load, and the target for each. A new shape is one more entry in [`SHAPES`].

use crate::{
    broker::{
        Kind::{self, FlashMq, Mosquitto, NatsServer, Topic16WithoutAcl},
        Setup,
    },
    client::{Protocol, Service, Transport, Version},
    figure::Figure::{self, *},
    probe::{
        Probe::{self, Flood},
        Traffic,
    },
};
use Target::{AtLeast, AtMost, Over, Under};

pub struct Shape {
    pub name: &'static str,
    pub setup: Setup,
    pub probe: Probe,
    /// The brokers that run beside topic16.
    pub rivals: &'static [Kind],
    /// One row of the table each.
    pub goals: &'static [(Figure, Target)],
}

/// What topic16's figure should be: a multiple of a rival's, or on one side of a limit.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64, Kind),
    AtMost(f64, Kind),
    Under(f64),
    Over(f64),
    None,
}

pub const SHAPES: &[Shape] = &[
    mqtt("pipe", Flood(PIPE), &[(PerCpuSecond, AtLeast(4.0, FlashMq))]),
    mqtt("fan-in", Flood(FAN_IN), &[(PerCpuSecond, AtLeast(2.0, FlashMq))]),
    mqtt("fan-out", Flood(FAN_OUT), &[(PerCpuSecond, AtLeast(3.0, FlashMq))]),
    mqtt("pairs", Flood(PAIRS), &[(PerCpuSecond, AtLeast(1.4, FlashMq))]),
    mqtt("deep", Flood(DEEP), &[(PerCpuSecond, AtLeast(3.0, FlashMq))]),
    mqtt("qos1", Flood(QOS_1), &[(PerCpuSecond, AtLeast(2.0, FlashMq))]),
    mqtt("big", Flood(BIG), &[(PerCpuSecond, AtLeast(1.5, FlashMq))]),
    mqtt("varied", Flood(VARIED), &[(PerCpuSecond, Target::None)]),
    mqtt("latency", Probe::Latency, &[(TailLatency, AtMost(1.0, FlashMq))]),
    mqtt("memory", Probe::Memory, &[(BytesPerConnection, AtMost(1.0, Mosquitto))]),
    mqtt5("pipe-v5", PIPE, &[(PerCpuSecond, AtLeast(4.0, FlashMq))]),
    mqtt5("fan-out-v5", FAN_OUT, &[(PerCpuSecond, AtLeast(3.0, FlashMq))]),
    pipe_over("pipe-tls", Transport::Tls),
    pipe_over("pipe-ws", Transport::WebSocket),
    with_acl("pipe-acl", PIPE),
    with_acl("fan-out-acl", FAN_OUT),
    nats("nats-pipe", PIPE),
    nats("nats-fan-out", FAN_OUT),
    nats("nats-queue", QUEUE_GROUP),
    stage("stage", 1),
    stage("stage-flood", 256),
    mesh("mesh-hop", Probe::Hop(PIPE), &[(PerCpuSecond, Over(1e6))]),
    mesh("mesh-varied", Probe::Hop(VARIED), &[(PerCpuSecond, Target::None)]),
    mesh("mesh-join", Probe::Join, &[(Join, Under(2.0))]),
    Shape {
        name: "durable",
        setup: PLAIN,
        probe: Flood(DURABLE),
        rivals: &[Mosquitto],
        // Waiting for the disk takes no CPU time, so the rate by the clock has to hold too.
        goals: &[(PerCpuSecond, AtLeast(2.0, Mosquitto)), (PerSecond, AtLeast(2.0, Mosquitto))],
    },
    Shape {
        name: "retained",
        setup: PLAIN,
        probe: Probe::Retained,
        rivals: &[],
        goals: &[
            (StartUp, Under(2.0)),
            (SubscribeInSmallStore, Target::None),
            (SubscribeInLargeStore, Target::None),
        ],
    },
];

const PIPE: Traffic = Traffic {
    lanes: 1,
    publishers: 1,
    subscribers: 1,
    cycle: 1,
    path: |publisher, _| format!("house{publisher}/t"),
    payload: |_| 48,
    filters: |lane| vec![format!("house{lane}/t")],
    idle_filters: Vec::new,
    batch: 256,
    window: 4,
    service: Service::Qos0,
};

const FAN_IN: Traffic =
    Traffic { publishers: 100, filters: |_| vec!["+/t".into()], batch: 16, window: 1, ..PIPE };
const FAN_OUT: Traffic = Traffic { subscribers: 100, batch: 128, window: 2, ..PIPE };
const PAIRS: Traffic = Traffic { lanes: 500, batch: 1, window: 1, ..PIPE };
const BIG: Traffic = Traffic { subscribers: 4, payload: |_| 64 * 1024, batch: 1, ..PIPE };
const QOS_1: Traffic = Traffic { lanes: 10, batch: 16, window: 1, service: Service::Qos1, ..PIPE };
const DURABLE: Traffic = Traffic { lanes: 100, service: Service::Durable, ..QOS_1 };
const QUEUE_GROUP: Traffic = Traffic { subscribers: 10, service: Service::QueueGroup, ..PIPE };

const DEEP: Traffic = Traffic {
    lanes: 10,
    cycle: 2000,
    path: |site, n| format!("site{site}/floor{}/room{}/device{}/t", n % 10, n / 10 % 20, n / 200),
    filters: |site| vec![if site % 2 == 0 { format!("site{site}/#") } else { format!("site{site}/+/+/+/t") }],
    // They share their first levels with the live paths, so a router has to look at them.
    idle_filters: || {
        let filter =
            |n| format!("site{}/floor{}/room{}/+/alarm{}", n % 10, n / 10 % 10, n / 100 % 20, n / 2000);
        (0..10_000).map(filter).collect()
    },
    batch: 100,
    window: 2,
    ..PIPE
};

/// No message has the path or the size of the one before it.
const VARIED: Traffic = Traffic {
    cycle: 1024,
    path: |_, n| format!("house{}/sensor{}", n * 37 % 61, n * 7 % 16),
    payload: |n| 16 + n * 89 % 241,
    filters: |_| (0..16).map(|sensor| format!("+/sensor{sensor}")).collect(),
    ..PIPE
};

const PLAIN: Setup =
    Setup { protocol: Protocol::Mqtt(Version::V311), transport: Transport::Tcp, acl_rules: 0 };

const fn mqtt(name: &'static str, probe: Probe, goals: &'static [(Figure, Target)]) -> Shape {
    Shape { name, setup: PLAIN, probe, rivals: &[FlashMq, Mosquitto], goals }
}

const fn mqtt5(name: &'static str, traffic: Traffic, goals: &'static [(Figure, Target)]) -> Shape {
    Shape {
        setup: Setup { protocol: Protocol::Mqtt(Version::V5), ..PLAIN },
        ..mqtt(name, Flood(traffic), goals)
    }
}

const fn stage(name: &'static str, batch: usize) -> Shape {
    let goals = &[(PerCpuSecond, Target::None), (StageOverRelay, Under(1.0))];
    Shape { probe: Probe::Stage(batch), rivals: &[], ..mqtt5(name, PIPE, goals) }
}

const fn mesh(name: &'static str, probe: Probe, goals: &'static [(Figure, Target)]) -> Shape {
    Shape { rivals: &[], ..mqtt(name, probe, goals) }
}

const fn pipe_over(name: &'static str, transport: Transport) -> Shape {
    let goals = &[(PerCpuSecond, AtLeast(2.0, FlashMq))];
    Shape { name, setup: Setup { transport, ..PLAIN }, probe: Flood(PIPE), rivals: &[FlashMq], goals }
}

const fn with_acl(name: &'static str, traffic: Traffic) -> Shape {
    let setup = Setup { acl_rules: 1000, ..PLAIN };
    let goals = &[(PerCpuSecond, AtLeast(0.8, Topic16WithoutAcl))];
    Shape { name, setup, probe: Flood(traffic), rivals: &[Topic16WithoutAcl], goals }
}

const fn nats(name: &'static str, traffic: Traffic) -> Shape {
    let setup = Setup { protocol: Protocol::Nats, ..PLAIN };
    let goals = &[(PerCpuSecond, AtLeast(2.0, NatsServer))];
    Shape { name, setup, probe: Flood(traffic), rivals: &[NatsServer], goals }
}
