//! What the broker does by the clock: expiry, delayed wills and the `$SYS` topics.

use std::time::{Duration, Instant};

use super::{Broker, publish::Batch, retained::SYSTEM_GROUP};
use crate::{
    message::Message,
    metrics::Loss,
    store::{Change, Ticket},
};

const TICK: Duration = Duration::from_millis(250);
/// `$SYS` topics are refreshed once a second.
const TICKS_A_REPORT: u64 = 4;

impl Broker {
    /// Runs for as long as the broker does.
    pub(super) async fn keep_up(&'static self) {
        let started = Instant::now();
        for tick in 1.. {
            tokio::time::sleep(TICK).await;
            self.attend_to_deadlines();
            self.attend_to_stages();
            while self.remove_expired_retained() {
                tokio::task::consume_budget().await;
            }
            if tick % TICKS_A_REPORT == 0 {
                self.publish_system_topics(started.elapsed());
            }
        }
    }

    /// Under Mosquitto's names, so that dashboards made for it work.
    pub(super) fn publish_system_topics(&'static self, uptime: Duration) {
        let (counters, gauges) = (&self.services.counters, self.gauges());
        let dropped: u64 = Loss::ALL.into_iter().map(|loss| counters.dropped(loss).get()).sum();
        for (name, value) in [
            ("version", format!("topic16 version {}", env!("CARGO_PKG_VERSION"))),
            ("uptime", format!("{} seconds", uptime.as_secs())),
            ("clients/connected", gauges.connections.to_string()),
            ("clients/total", gauges.sessions.to_string()),
            ("subscriptions/count", (gauges.table_subscriptions + gauges.filter_subscriptions).to_string()),
            ("retained messages/count", gauges.retained_messages.to_string()),
            ("publish/messages/received", counters.received.get().to_string()),
            ("publish/messages/sent", counters.delivered.get().to_string()),
            ("publish/messages/dropped", dropped.to_string()),
        ] {
            let path = format!("{SYSTEM_GROUP}/broker/{name}");
            let message = Message { retain: true, ..Message::new(&path, value.as_bytes()) };
            let is_news =
                self.retained.read().find(&path).is_none_or(|(_, kept)| kept.message.view() != message);
            if is_news {
                // It fails only if limits.max_topic_depth leaves no room for the path.
                let _ = Batch::new(self, None).publish(message, Ticket::default());
            }
        }
    }

    /// Returns whether there was one.
    fn remove_expired_retained(&self) -> bool {
        let mut retained = self.retained.write();
        let Some(message) = retained.remove_expired() else { return false };
        self.services.retained_bytes.set(retained.bytes);
        self.services.store.write(Change::Retained(message.path().into(), None));
        true
    }
}
