//! What the broker counts. Every series exists from the start, and no label comes from a client.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{counter, describe_counter, describe_gauge, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;

/// The totals since start-up. They are plain numbers because `$SYS` reads them too.
#[derive(Debug, Default)]
pub struct Counters {
    pub connections: Count,
    pub refused: Count,
    pub received: Count,
    pub delivered: Count,
    pub commits: Count,
    pub store_errors: Count,
    dropped: [Count; Loss::ALL.len()],
}

/// A total, on a cache line of its own so that workers do not contend for their neighbours'.
#[derive(Debug, Default)]
#[repr(align(64))]
pub struct Count(AtomicU64);

/// The broker's state at one moment.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    pub connections: usize,
    pub sessions: usize,
    pub table_subscriptions: usize,
    pub filter_subscriptions: usize,
    pub outbox_bytes: usize,
    pub queued_messages: usize,
    pub queued_bytes: usize,
    pub retained_messages: usize,
    pub retained_bytes: usize,
}

/// Why a message did not get where it was going.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Loss {
    OutboxFull,
    OutboxesFull,
    QueueFull,
    StoreFull,
    RetainedFull,
    Expired,
    TooLarge,
    Unprintable,
    Denied,
    Disconnected,
    StageAbsent,
    StageSilent,
    StageFull,
    StageDropped,
    NodeQueueFull,
    NodeUnreachable,
}

impl Loss {
    pub const ALL: [Self; 16] = [
        Self::OutboxFull,
        Self::OutboxesFull,
        Self::QueueFull,
        Self::StoreFull,
        Self::RetainedFull,
        Self::Expired,
        Self::TooLarge,
        Self::Unprintable,
        Self::Denied,
        Self::Disconnected,
        Self::StageAbsent,
        Self::StageSilent,
        Self::StageFull,
        Self::StageDropped,
        Self::NodeQueueFull,
        Self::NodeUnreachable,
    ];

    /// Its `reason` in metrics and JSON.
    pub fn label(self) -> &'static str {
        self.words().0
    }

    /// Its cause, for the log.
    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::OutboxFull => ("outbox_full", "it reads too slowly and is at limits.max_outbox_size"),
            Self::OutboxesFull => {
                ("outboxes_full", "all outboxes are at limits.max_total_outbox_size and its is the largest")
            }
            Self::QueueFull => (
                "queue_full",
                "its queue is at limits.max_queue_size, or all are at limits.max_total_queue_size",
            ),
            Self::StoreFull => ("store_full", "the store cannot take them; free some space in data_dir"),
            Self::RetainedFull => (
                "retained_full",
                "no more can be retained at limits.max_retained_messages or limits.max_retained_size",
            ),
            Self::Expired => ("expired", "they expired before it could take them"),
            Self::TooLarge => ("too_large", "they are over the largest packet that it takes"),
            Self::Unprintable => ("unprintable", "their topic or a property holds a control character"),
            Self::Denied => ("denied", "it has no access to their topic"),
            Self::Disconnected => ("disconnected", "it left before they could be sent"),
            Self::StageAbsent => ("stage_absent", "no connected client that may read them holds the stage"),
            Self::StageSilent => ("stage_silent", "the stage did not answer within 5 s"),
            Self::StageFull => ("stage_full", "those that wait at the stage are at limits.max_outbox_size"),
            Self::StageDropped => ("stage_dropped", "a stage asked for it"),
            Self::NodeQueueFull => ("node_queue_full", "those that wait for it are at mesh.max_queue_size"),
            Self::NodeUnreachable => ("node_unreachable", "it is out of reach"),
        }
    }
}

impl Count {
    pub fn add(&self, amount: usize) {
        if amount > 0 {
            self.0.fetch_add(amount as u64, Relaxed);
        }
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Counters {
    pub fn dropped(&self, loss: Loss) -> &Count {
        &self.dropped[loss as usize]
    }

    /// The Prometheus text format.
    pub fn render(&self, gauges: &Gauges) -> String {
        let recorder = PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&recorder, || {
            self.record();
            gauges.record();
        });
        recorder.handle().render()
    }

    fn record(&self) {
        for (name, count, help) in [
            ("topic16_connections_total", &self.connections, "Connections accepted"),
            ("topic16_connections_refused_total", &self.refused, "Connections that were not admitted"),
            ("topic16_messages_received_total", &self.received, "Messages that clients published"),
            ("topic16_messages_delivered_total", &self.delivered, "Messages sent to subscribers"),
            ("topic16_store_commits_total", &self.commits, "Durable commits to the store"),
            ("topic16_store_errors_total", &self.store_errors, "Commits and reads that failed"),
        ] {
            describe_counter!(name, help);
            counter!(name).absolute(count.get());
        }
        let name = "topic16_messages_dropped_total";
        describe_counter!(name, "Messages that were dropped or refused");
        for loss in Loss::ALL {
            counter!(name, "reason" => loss.label()).absolute(self.dropped(loss).get());
        }
    }
}

impl Gauges {
    fn record(&self) {
        for (name, value, help) in [
            ("topic16_connections", self.connections, "Open connections"),
            ("topic16_sessions", self.sessions, "Sessions, connected or not"),
            ("topic16_outbox_bytes", self.outbox_bytes, "Memory that all outboxes hold"),
            ("topic16_queued_messages", self.queued_messages, "Messages waiting or unacknowledged"),
            ("topic16_queued_bytes", self.queued_bytes, "Size of the messages waiting or unacknowledged"),
            ("topic16_retained_messages", self.retained_messages, "Retained messages"),
            ("topic16_retained_bytes", self.retained_bytes, "Size of the retained messages"),
        ] {
            describe_gauge!(name, help);
            gauge!(name).set(value as f64);
        }
        let name = "topic16_subscriptions";
        describe_gauge!(name, "Subscriptions, by the table that holds them");
        gauge!(name, "table" => "topic16").set(self.table_subscriptions as f64);
        gauge!(name, "table" => "filter").set(self.filter_subscriptions as f64);
    }
}
