//! The broker's state, for operators.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use compact_str::CompactString;
use serde::Serialize;
use topic16_core::Topic16;

use super::{Broker, session::Session};
use crate::metrics::Gauges;

/// One entry of `/clients`.
#[derive(Debug, Serialize)]
pub struct ClientReport {
    id: CompactString,
    user: Option<Arc<str>>,
    address: Option<SocketAddr>,
    protocol: Option<String>,
    connected: bool,
    subscriptions: Vec<SubscriptionReport>,
    outbox_bytes: usize,
    queued_messages: usize,
    queued_bytes: usize,
    dropped: BTreeMap<&'static str, usize>,
}

#[derive(Debug, Serialize)]
struct SubscriptionReport {
    filter: CompactString,
    qos: u8,
    address: Option<String>,
    /// A NATS client's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    sid: Option<String>,
}

/// One entry of `/routes`.
#[derive(Debug, Serialize)]
pub struct RouteReport {
    filter: CompactString,
    address: Option<String>,
    table: &'static str,
    subscribers: usize,
}

impl Broker {
    pub fn gauges(&self) -> Gauges {
        let sessions = self.registry.lock().len();
        let (table_subscriptions, filter_subscriptions) = self.routes.read().sizes();
        let retained_messages = self.retained.read().messages;
        Gauges {
            connections: self.connections.get(),
            sessions,
            table_subscriptions,
            filter_subscriptions,
            outbox_bytes: self.services.outbox_bytes.get(),
            queued_messages: self.services.queued_messages.get(),
            queued_bytes: self.services.queued_bytes.get(),
            retained_messages,
            retained_bytes: self.services.retained_bytes.get(),
        }
    }

    /// Every session, by client id.
    pub fn clients(&self) -> Vec<ClientReport> {
        let mut reports: Vec<_> = self.sessions().iter().map(|session| self.report(session)).collect();
        reports.sort_unstable_by(|a, b| (&a.id, &a.user).cmp(&(&b.id, &b.user)));
        reports
    }

    /// Every filter that somebody subscribes to, in order.
    pub fn routes(&self) -> Vec<RouteReport> {
        let mut counts = BTreeMap::new();
        for session in self.sessions() {
            for SubscriptionReport { filter, address, .. } in self.subscriptions_of(&session) {
                *counts.entry((filter, address)).or_default() += 1;
            }
        }
        let report = |((filter, address), subscribers): ((_, Option<String>), _)| {
            let table = if address.is_some() { "topic16" } else { "filter" };
            RouteReport { filter, address, table, subscribers }
        };
        counts.into_iter().map(report).collect()
    }

    fn sessions(&self) -> Vec<Arc<Session>> {
        self.registry.lock().iter().cloned().collect()
    }

    /// The routes are locked for one session at a time, so that a report holds nobody up for long.
    fn subscriptions_of(&self, session: &Session) -> Vec<SubscriptionReport> {
        let routes = self.routes.read();
        let subscriber = session.lock().subscriber;
        let taps = subscriber.into_iter().flat_map(|id| routes.taps(id)).map(|(sid, tap)| (Some(sid), *tap));
        let reports = subscriber.map(|id| (None, id)).into_iter().chain(taps).flat_map(|(sid, id)| {
            routes.subscriptions(id).map(move |(filter, address, subscription)| SubscriptionReport {
                filter,
                qos: subscription.qos as u8,
                address: address.as_ref().map(Topic16::to_string),
                sid: sid.map(|sid| String::from_utf8_lossy(sid).into()),
            })
        });
        reports.collect()
    }

    fn report(&self, session: &Session) -> ClientReport {
        let subscriptions = self.subscriptions_of(session);
        let state = session.lock();
        let (link, queue) = (state.link.as_ref(), state.mailbox.as_ref().map(|mailbox| &mailbox.queue));
        ClientReport {
            id: session.identity.client_id.clone(),
            user: session.identity.user.clone(),
            address: link.map(|link| link.peer.address),
            protocol: link.map(|link| link.peer.dialect.to_string()),
            connected: link.is_some(),
            subscriptions,
            outbox_bytes: link.map_or(0, |link| link.outbox.len()),
            queued_messages: queue.map_or(0, |queue| queue.messages()),
            queued_bytes: queue.map_or(0, |queue| queue.bytes()),
            dropped: state.losses.iter().map(|(loss, messages)| (loss.label(), messages)).collect(),
        }
    }
}
