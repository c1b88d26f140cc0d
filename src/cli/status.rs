//! `topic16 status`: asks a running broker over HTTP, and lays out its answers.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytesize::ByteSize;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::terminal::{inert, table};
use crate::config::Source;

#[derive(Deserialize)]
struct Client {
    id: String,
    user: Option<String>,
    address: Option<String>,
    protocol: Option<String>,
    subscriptions: Vec<Subscription>,
    outbox_bytes: u64,
    queued_messages: u64,
    queued_bytes: u64,
    dropped: BTreeMap<String, u64>,
}

#[derive(Deserialize)]
struct Subscription {
    filter: String,
    qos: u8,
    address: Option<String>,
}

#[derive(Deserialize)]
struct Route {
    filter: String,
    address: Option<String>,
    table: String,
    subscribers: u64,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    state: String,
    groups: Vec<String>,
    shared_groups: Vec<String>,
    clients: Vec<String>,
    bindings: Vec<String>,
    endpoints: BTreeMap<String, Vec<String>>,
    queued_messages: u64,
    queued_bytes: u64,
}

pub fn run(source: &Source, output: &mut impl Write) -> anyhow::Result<()> {
    let broker = reachable(source.http.map_or_else(|| source.load().map(|config| config.http), Ok)?);
    let metrics = get(broker, "/metrics")?;
    let mut clients: Vec<Client> = get_json(broker, "/clients")?;
    let mut routes: Vec<Route> = get_json(broker, "/routes")?;
    let nodes: Vec<Node> = get_json(broker, "/nodes")?;
    clients.sort_by(|a, b| (&a.id, &a.user).cmp(&(&b.id, &b.user)));
    routes.sort_by(|a, b| a.filter.cmp(&b.filter));

    summary(output, &metrics)?;
    let headings = ["NODE", "STATE", "CLIENTS", "GROUPS", "BINDINGS", "ENDPOINTS", "QUEUED"];
    table(output, headings, nodes.into_iter().map(Node::row))?;
    let headings = ["CLIENT", "USER", "FROM", "PROTOCOL", "OUTBOX", "QUEUED", "DROPPED"];
    table(output, headings, clients.iter().map(Client::row))?;
    table(
        output,
        ["CLIENT", "SUBSCRIPTION", "QOS", "ADDRESS"],
        clients.iter().flat_map(Client::subscription_rows),
    )?;
    Ok(table(output, ["ROUTE", "ADDRESS", "TABLE", "SUBSCRIBERS"], routes.into_iter().map(Route::row))?)
}

/// A broker bound to every address answers these questions on loopback.
fn reachable(mut bind: SocketAddr) -> SocketAddr {
    if bind.ip().is_unspecified() {
        bind.set_ip(if bind.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    bind
}

fn get(broker: SocketAddr, path: &str) -> anyhow::Result<String> {
    let url = format!("http://{broker}{path}");
    let request = ureq::get(&url).config().proxy(None).max_redirects(0);
    let response = request.timeout_global(Some(Duration::from_secs(30))).build().call();
    let response = response.map_err(|error| match error {
        ureq::Error::StatusCode(403) => anyhow!("{url} answers on the broker's own machine only"),
        error => anyhow!("no broker answers at {url} ({error}); --http takes its HTTP address"),
    })?;
    let mut body = String::new();
    response.into_body().into_reader().read_to_string(&mut body).context(url)?;
    Ok(body)
}

fn get_json<T: DeserializeOwned>(broker: SocketAddr, path: &str) -> anyhow::Result<T> {
    serde_json::from_str(&get(broker, path)?)
        .with_context(|| format!("{broker} does not answer as topic16 does"))
}

fn summary(output: &mut impl Write, metrics: &str) -> io::Result<()> {
    let samples = || {
        let lines = metrics.lines().filter_map(|line| line.strip_prefix("topic16_")?.rsplit_once(' '));
        lines.filter_map(|(series, value)| Some((series, value.parse::<f64>().ok()? as u64)))
    };
    let total = |name| -> u64 {
        samples().filter(|(series, _)| series.split('{').next() == Some(name)).map(|(_, value)| value).sum()
    };
    let drops = samples().filter_map(|(series, count)| {
        Some((series.strip_prefix("messages_dropped_total{")?.split('"').nth(1)?, count))
    });
    let lines = [
        (
            "connections",
            format!("{} now, {} refused", total("connections"), total("connections_refused_total")),
        ),
        ("sessions", total("sessions").to_string()),
        ("subscriptions", total("subscriptions").to_string()),
        ("received", total("messages_received_total").to_string()),
        ("delivered", total("messages_delivered_total").to_string()),
        ("dropped", reasons(drops)),
        ("outboxes", ByteSize(total("outbox_bytes")).to_string()),
        ("queued", messages(total("queued_messages"), total("queued_bytes"))),
        ("retained", messages(total("retained_messages"), total("retained_bytes"))),
        ("store errors", total("store_errors_total").to_string()),
    ];
    lines.iter().try_for_each(|(label, value)| writeln!(output, "{label:15}{}", inert(value)))
}

impl Client {
    fn row(&self) -> [String; 7] {
        [
            self.id.clone(),
            or_dash(&self.user),
            self.address.clone().unwrap_or_else(|| "offline".into()),
            or_dash(&self.protocol),
            ByteSize(self.outbox_bytes).to_string(),
            messages(self.queued_messages, self.queued_bytes),
            reasons(self.dropped.iter().map(|(reason, &count)| (reason.as_str(), count))),
        ]
    }

    fn subscription_rows(&self) -> impl Iterator<Item = [String; 4]> {
        self.subscriptions.iter().map(|Subscription { filter, qos, address }| {
            [self.id.clone(), filter.clone(), qos.to_string(), or_dash(address)]
        })
    }
}

impl Route {
    fn row(self) -> [String; 4] {
        [self.filter, or_dash(&self.address), self.table, self.subscribers.to_string()]
    }
}

impl Node {
    fn row(self) -> [String; 7] {
        [
            self.id,
            self.state,
            self.clients.len().to_string(),
            some_of([self.groups, self.shared_groups].concat()),
            some_of(self.bindings),
            some_of(self.endpoints.into_keys().collect()),
            messages(self.queued_messages, self.queued_bytes),
        ]
    }
}

/// The first few names; `/nodes` has them all.
fn some_of(names: Vec<String>) -> String {
    const SHOWN: usize = 6;
    match names.len() {
        0 => "-".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN),
    }
}

fn or_dash(text: &Option<String>) -> String {
    text.as_deref().unwrap_or("-").into()
}

fn messages(count: u64, bytes: u64) -> String {
    if count == 0 { "0".into() } else { format!("{count} ({})", ByteSize(bytes)) }
}

fn reasons<'a>(drops: impl Iterator<Item = (&'a str, u64)>) -> String {
    let drops: BTreeMap<_, _> = drops.filter(|&(_, count)| count > 0).collect();
    let drops: Vec<_> = drops.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
    if drops.is_empty() { "0".into() } else { drops.join(", ") }
}
