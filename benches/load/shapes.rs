//! The shapes of load, and the target for each. A new shape is one more entry in [`SHAPES`].

use crate::{
    broker::{
        Kind::{self, Baseline, FlashMq, Mosquitto, NatsServer},
        Setup,
    },
    client::{Protocol, Transport, Version},
    figure::Figure::{self, *},
    probe::{
        Bystanders,
        Probe::{self, Flood},
        Traffic,
    },
    traffics::*,
};
use Target::{AtLeast, AtMost, Best, Over, Under};

pub struct Shape {
    pub name: &'static str,
    pub setup: Setup,
    pub probe: Probe,
    /// The brokers that run beside topic16.
    pub rivals: &'static [Kind],
    /// One row of the table each.
    pub goals: Goals,
}

/// What topic16's figure should be: a multiple of a rival's, or on one side of a limit.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64, Kind),
    AtMost(f64, Kind),
    /// No worse than any peer's.
    Best,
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
    mqtt("latency", Probe::Latency, &[(TailLatency, AtMost(1.0, FlashMq))]),
    mqtt("memory", Probe::Memory, &[(BytesPerConnection, AtMost(1.0, Mosquitto))]),
    // Each feature.
    flood("varied", VARIED),
    flood("home", HOME),
    flood("4k", Traffic { payload: |_| 4000, batch: 16, ..PIPE }),
    flood("qos2", QOS_2),
    flood("shared", QUEUE_GROUP),
    flood("shared-qos1", WORK_QUEUE),
    flood("retaining", RETAINING),
    alone("broadcast", Flood(BROADCAST), &[(PerCpuSecond, Target::None)]),
    durable("durable", DURABLE),
    mqtt("replay", Probe::Replay(10_000), FASTEST),
    alone(
        "retained",
        Probe::Retained,
        &[
            (StartUp, Under(2.0)),
            (SubscribeInSmallStore, Target::None),
            (SubscribeInLargeStore, Target::None),
        ],
    ),
    mqtt("pipe-v5", Flood(PIPE), &[(PerCpuSecond, AtLeast(4.0, FlashMq))]).in_mqtt5(),
    mqtt("fan-out-v5", Flood(FAN_OUT), &[(PerCpuSecond, AtLeast(3.0, FlashMq))]).in_mqtt5(),
    flood("properties", WITH_PROPERTIES).in_mqtt5(),
    mqtt("pipe-tls", Flood(PIPE), &[(PerCpuSecond, AtLeast(2.0, FlashMq))]).over(Transport::Tls),
    flood("home-tls", HOME).over(Transport::Tls),
    flood("big-tls", BIG).over(Transport::Tls),
    mqtt("pipe-ws", Flood(PIPE), &[(PerCpuSecond, AtLeast(2.0, FlashMq))]).over(Transport::WebSocket),
    flood("home-ws", HOME).over(Transport::WebSocket),
    flood("big-ws", BIG).over(Transport::WebSocket),
    with_acl("pipe-acl", PIPE),
    with_acl("fan-out-acl", FAN_OUT),
    nats("nats-pipe", PIPE, &[(PerCpuSecond, AtLeast(2.0, NatsServer))]),
    nats("nats-fan-out", FAN_OUT, &[(PerCpuSecond, AtLeast(2.0, NatsServer))]),
    nats("nats-queue", QUEUE_GROUP, &[(PerCpuSecond, AtLeast(2.0, NatsServer))]),
    nats("nats-varied", VARIED, FASTEST),
    nats("nats-pairs", PAIRS, FASTEST),
    stage("stage", 1),
    stage("stage-flood", 256),
    alone("mesh-hop", Probe::Hop(PIPE), &[(PerCpuSecond, Over(1e6))]),
    alone("mesh-varied", Probe::Hop(VARIED), &[(PerCpuSecond, Target::None)]),
    alone("mesh-qos1", Probe::Hop(QOS_1), &[(PerCpuSecond, Target::None)]),
    alone("mesh-join", Probe::Join, &[(Join, Under(2.0))]),
    mqtt("connect", Probe::Connect(100), &[(Connections, Best)]),
    mqtt("connect-tls", Probe::Connect(100), &[(Connections, Best)]).over(Transport::Tls),
    mqtt("connect-ws", Probe::Connect(100), &[(Connections, Best)]).over(Transport::WebSocket),
    mqtt("subscribe", Probe::Subscribe(100_000), &[(Subscriptions, Best)]),
    visit("visit-million", Bystanders { clients: 1000, filters: Bystanders::assorted_filters }),
    visit("visit-crowd", Bystanders { clients: 15_000, filters: |_| vec!["house/t".into()] }),
    mqtt("pings", Probe::Pings, &[(Ping, Best)]),
    mqtt("start", Probe::StartUp, &[(StartUp, Best), (IdleBytes, Target::None)]),
    alone("reports", Probe::Reports(1000), REPORTS),
    // Ten times the size.
    flood("fan-in-x10", Traffic { publishers: 1000, ..FAN_IN }),
    flood("fan-out-x10", Traffic { subscribers: 1000, ..FAN_OUT }),
    flood("pairs-x10", Traffic { lanes: 5000, ..PAIRS }),
    flood("deep-x10", Traffic { cycle: 20_000, idle_filters: || alarms(100_000), ..DEEP }),
    flood("qos1-x10", Traffic { lanes: 100, ..QOS_1 }),
    flood("big-x10", Traffic { payload: |_| 640 * 1024, ..BIG }),
    flood("shared-x10", Traffic { subscribers: 100, ..QUEUE_GROUP }),
    alone(
        "broadcast-x10",
        Flood(Traffic { subscribers: 1000, ..BROADCAST }),
        &[(PerCpuSecond, Target::None)],
    ),
    durable("durable-x10", Traffic { lanes: 1000, ..DURABLE }),
    mqtt("replay-x10", Probe::Replay(100_000), FASTEST),
    mqtt("connect-x10", Probe::Connect(1000), &[(Connections, Best)]),
    mqtt("subscribe-x10", Probe::Subscribe(1_000_000), &[(Subscriptions, Best)]),
    alone("reports-x10", Probe::Reports(10_000), REPORTS),
    on_two_workers("pipe-2w", PIPE),
    on_two_workers("fan-in-2w", FAN_IN),
    on_two_workers("fan-out-2w", FAN_OUT),
    on_two_workers("pairs-2w", PAIRS),
    on_two_workers("deep-2w", DEEP),
    on_two_workers("qos1-2w", QOS_1),
    on_two_workers("big-2w", BIG),
];

type Goals = &'static [(Figure, Target)];

const FASTEST: Goals = &[(PerCpuSecond, Best)];
const REPORTS: Goals = &[(Scrape, Target::None), (Status, Target::None)];

const PLAIN: Setup =
    Setup { protocol: Protocol::Mqtt(Version::V311), transport: Transport::Tcp, acl_rules: 0, workers: 1 };

impl Shape {
    const fn in_mqtt5(mut self) -> Self {
        self.setup.protocol = Protocol::Mqtt(Version::V5);
        self
    }

    /// Not every build of Mosquitto has WebSocket.
    const fn over(mut self, transport: Transport) -> Self {
        self.setup.transport = transport;
        if matches!(transport, Transport::WebSocket) {
            self.rivals = &[FlashMq];
        }
        self
    }
}

const fn mqtt(name: &'static str, probe: Probe, goals: Goals) -> Shape {
    Shape { name, setup: PLAIN, probe, rivals: &[FlashMq, Mosquitto], goals }
}

const fn flood(name: &'static str, traffic: Traffic) -> Shape {
    mqtt(name, Flood(traffic), FASTEST)
}

const fn alone(name: &'static str, probe: Probe, goals: Goals) -> Shape {
    Shape { rivals: &[], ..mqtt(name, probe, goals) }
}

/// Waiting for the disk takes no CPU time, so the rate by the clock has to hold too.
const fn durable(name: &'static str, traffic: Traffic) -> Shape {
    mqtt(
        name,
        Flood(traffic),
        &[(PerCpuSecond, AtLeast(2.0, Mosquitto)), (PerSecond, AtLeast(2.0, Mosquitto))],
    )
}

const fn visit(name: &'static str, bystanders: Bystanders) -> Shape {
    mqtt(name, Probe::Visit(bystanders), &[(Visits, Best), (CostOverEmpty, Under(1.5))])
}

const fn stage(name: &'static str, batch: usize) -> Shape {
    alone(name, Probe::Stage(batch), &[(PerCpuSecond, Target::None), (StageOverRelay, Under(1.0))]).in_mqtt5()
}

const fn with_acl(name: &'static str, traffic: Traffic) -> Shape {
    let shape = mqtt(name, Flood(traffic), &[(PerCpuSecond, AtLeast(0.8, Baseline))]);
    Shape { setup: Setup { acl_rules: 1000, ..PLAIN }, rivals: &[FlashMq, Mosquitto, Baseline], ..shape }
}

/// A quarter more CPU time for each message is four fifths of the rate.
const fn on_two_workers(name: &'static str, traffic: Traffic) -> Shape {
    let shape = mqtt(name, Flood(traffic), &[(PerCpuSecond, AtLeast(0.8, Baseline))]);
    Shape { setup: Setup { workers: 2, ..PLAIN }, rivals: &[FlashMq, Baseline], ..shape }
}

const fn nats(name: &'static str, traffic: Traffic, goals: Goals) -> Shape {
    let setup = Setup { protocol: Protocol::Nats, ..PLAIN };
    Shape { name, setup, probe: Flood(traffic), rivals: &[NatsServer], goals }
}
