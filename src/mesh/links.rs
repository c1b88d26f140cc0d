//! Zenoh: it keeps the links, routes over them, and says which nodes can be reached.
//!
//! Its calls can block, so they are made on a thread that serves no client.

use std::{
    collections::{HashMap, VecDeque},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::json;
use zenoh::{
    Session, Wait,
    liveliness::LivelinessToken,
    pubsub::{Publisher, Subscriber},
    qos::CongestionControl,
    sample::{Sample, SampleKind},
};

use super::record::Life;
use crate::{broker::NodeId, config};

/// Nodes that speak different versions do not see each other.
const PREFIX: &str = "topic16/2";
/// A link that is silent for this many milliseconds is closed.
const LEASE: u64 = 2000;
const RENEWAL: Duration = Duration::from_millis(500);
const TOKEN_LIFETIME: Duration = Duration::from_secs(4);

pub struct Links {
    session: Session,
    publishers: HashMap<NodeId, Publisher<'static>>,
}

/// Keeps a node known. When a link returns within Zenoh's 100 ms between route computations, one end
/// has dropped the other's declarations and is never sent them again. So they are renewed under new keys.
pub struct Beacon {
    session: Session,
    directory: Arc<Mutex<Directory>>,
    latest: Token,
    renewed_at: Instant,
    _first: Declared,
    recent: VecDeque<Declared>,
}

/// The tokens that Zenoh has shown, and when. A node is within reach while it has one.
struct Directory {
    tokens: HashMap<Token, Instant>,
    sight: Box<dyn Fn(Sighting) + Send>,
}

/// A node, its life, and the round of renewal.
type Token = (NodeId, Life, u64);
type Declared = (Subscriber<()>, LivelinessToken);

/// Whether a node is within reach now.
pub struct Sighting {
    pub id: NodeId,
    pub life: Life,
    pub is_reachable: bool,
}

impl Links {
    pub fn open(settings: &config::Mesh) -> anyhow::Result<Self> {
        let config = zenoh::Config::from_json5(&configuration(settings)?.to_string()).map_err(plain)?;
        let session = zenoh::open(config).wait().map_err(plain).with_context(|| match settings.listen {
            Some(address) => format!("cannot listen for mesh on {address}"),
            None => "cannot start the mesh".into(),
        })?;
        Ok(Self { session, publishers: HashMap::new() })
    }

    /// The port that it listens on.
    pub fn port(&self) -> Option<u16> {
        self.session.info().locators().wait().first()?.address().as_str().rsplit_once(':')?.1.parse().ok()
    }

    /// Makes this node known. Both callbacks run on Zenoh's threads.
    pub fn announce(
        &self,
        (id, life): (NodeId, Life),
        receive: impl Fn(&[u8]) + Send + Sync + 'static,
        sight: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> anyhow::Result<Beacon> {
        let directory = Arc::new(Mutex::new(Directory { tokens: HashMap::new(), sight: Box::new(sight) }));
        let shared = directory.clone();
        let count_token = move |sample: Sample| {
            if let Some(token) = token_of(&sample) {
                shared.lock().set(token, sample.kind());
            }
        };
        let nodes = self.session.liveliness().declare_subscriber(format!("{PREFIX}/node/*/*/*"));
        nodes.history(true).callback(count_token).background().wait().map_err(plain)?;
        let receive = move |sample: Sample| receive(&sample.payload().to_bytes());
        let first = declare(&self.session, (id, life, 0), receive)?;
        let session = self.session.clone();
        Ok(Beacon {
            session,
            directory,
            latest: (id, life, 0),
            renewed_at: Instant::now(),
            _first: first,
            recent: VecDeque::new(),
        })
    }

    /// Sends bytes that may get lost. A full link drops them, so it holds up no other.
    pub fn send(&mut self, to: NodeId, bytes: Vec<u8>) {
        if !self.publishers.contains_key(&to) {
            let publisher = self.session.declare_publisher(format!("{PREFIX}/to/{to}/*"));
            let publisher = publisher.congestion_control(CongestionControl::Drop).express(true).wait();
            self.publishers.extend(publisher.map(|publisher| (to, publisher)));
        }
        if let Some(Err(error)) = self.publishers.get(&to).map(|publisher| publisher.put(bytes).wait()) {
            tracing::debug!("cannot send to node {to}: {error}");
        }
    }

    pub fn close(self) {
        if let Err(error) = self.session.close().wait() {
            tracing::debug!("cannot close the mesh's links: {error}");
        }
    }
}

impl Beacon {
    pub fn renew_if_due(&mut self) -> anyhow::Result<()> {
        if self.renewed_at.elapsed() >= RENEWAL {
            self.renewed_at = Instant::now();
            self.latest.2 += 1;
            // It only draws messages to this node, where the first subscriber gets them.
            self.recent.push_front(declare(&self.session, self.latest, drop)?);
            self.recent.truncate(2);
            self.directory.lock().expire();
        }
        Ok(())
    }
}

impl Directory {
    fn set(&mut self, token @ (id, life, _): Token, kind: SampleKind) {
        match kind {
            SampleKind::Put => self.tokens.insert(token, Instant::now()),
            SampleKind::Delete => self.tokens.remove(&token),
        };
        let is_reachable = self.tokens.keys().any(|held| (held.0, held.1) == (id, life));
        // Losing one of several tokens is no sign of life.
        if is_reachable == (kind == SampleKind::Put) {
            (self.sight)(Sighting { id, life, is_reachable });
        }
    }

    /// Zenoh never withdraws a token that arrived just after its node had left.
    fn expire(&mut self) {
        let stale: Vec<_> = self.tokens.extract_if(|_, seen| seen.elapsed() >= TOKEN_LIFETIME).collect();
        stale.into_iter().for_each(|(token, _)| self.set(token, SampleKind::Delete));
    }
}

fn configuration(settings: &config::Mesh) -> anyhow::Result<serde_json::Value> {
    let protocol = settings.scheme();
    let listen: Vec<_> = settings.listen.iter().map(|address| format!("{protocol}/{address}")).collect();
    let connect: Vec<_> = settings.connect.iter().map(|address| format!("{protocol}/{address}")).collect();
    let mut config = json!({
        "mode": "router",
        "listen": { "endpoints": listen },
        "connect": {
            "endpoints": connect,
            "retry": { "period_init_ms": 100, "period_max_ms": 1000, "period_increase_factor": 2 },
        },
        "scouting": { "delay": 0, "multicast": { "enabled": false }, "gossip": { "enabled": false } },
        "timestamping": { "enabled": false },
        "transport": { "link": {
            "protocols": [protocol],
            "tx": {
                "lease": LEASE,
                "keep_alive": 8,
                "queue": {
                    "size": { "data": 16 },
                    "congestion_control": { "block": { "wait_before_close": LEASE * 1000 } },
                },
            },
        } },
    });
    if let Some(tls) = &settings.tls {
        let (cert, key) = (pem(&tls.cert)?, pem(&tls.key)?);
        config["transport"]["link"]["tls"] = json!({
            "enable_mtls": true,
            "root_ca_certificate_base64": pem(&tls.ca)?,
            "listen_certificate_base64": cert,
            "listen_private_key_base64": key,
            "connect_certificate_base64": cert,
            "connect_private_key_base64": key,
        });
    }
    Ok(config)
}

/// Zenoh gets the text and not the path, so that it reads what a listener would.
fn pem(path: &Path) -> Result<String, config::Error> {
    Ok(BASE64_STANDARD.encode(config::TextFile::read(path)?.trimmed_lines()))
}

fn declare(
    session: &Session,
    (id, life, round): Token,
    receive: impl Fn(Sample) + Send + Sync + 'static,
) -> anyhow::Result<Declared> {
    let inbox = session.declare_subscriber(format!("{PREFIX}/to/{id}/{round:x}")).callback(receive).wait();
    let token =
        session.liveliness().declare_token(format!("{PREFIX}/node/{id}/{:x}/{round:x}", life.0)).wait();
    Ok((inbox.map_err(plain)?, token.map_err(plain)?))
}

fn token_of(sample: &Sample) -> Option<Token> {
    let mut numbers = sample.key_expr().rsplit('/').map(|level| u64::from_str_radix(level, 16).ok());
    let (round, life, id) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((NodeId(id), Life(life), round))
}

/// Zenoh's errors end in places in its source, and an address in one has its TLS settings after a `#`.
fn plain(error: zenoh::Error) -> anyhow::Error {
    let text = error.to_string();
    let words = text.split_whitespace().take_while(|word| *word != "at");
    anyhow!(words.filter_map(|word| word.split('#').next()).collect::<Vec<_>>().join(" "))
}
