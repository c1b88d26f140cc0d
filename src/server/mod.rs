//! Putting the parts together: start-up, reload and a clean stop.

mod http;
#[cfg(not(feature = "mesh"))]
mod no_mesh;
mod process;
mod secrets;
#[cfg(test)]
mod tests;

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

#[cfg(not(feature = "mesh"))]
use self::no_mesh as mesh;
use self::secrets::Secrets;
#[cfg(feature = "mesh")]
use crate::mesh;
use crate::{
    broker::Broker,
    config::{self, Config, Endpoints, Source},
    metrics::Counters,
    protocol::Door,
    store::{self, Writer},
    transport::{
        listener::{self, Listener},
        tls, workers,
    },
};

/// At a stop, how long outboxes, stages and other nodes each have to drain, and then how long connections have to close.
const DRAIN_TIME: Duration = Duration::from_secs(2);
const CLOSE_TIME: Duration = Duration::from_secs(3);

/// Serves until SIGTERM or Ctrl-C.
pub fn run(source: Source) -> anyhow::Result<()> {
    let config = source.load()?;
    process::prepare();
    let runtime = workers::start(config.workers)?;
    let writer = runtime.block_on(serve(&source, config))?;
    runtime.shutdown_timeout(CLOSE_TIME);
    writer.finish()?;
    tracing::info!("stopped");
    Ok(())
}

async fn serve(source: &Source, config: Config) -> anyhow::Result<Writer> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // Once this is caught, a write past the limit on file size fails like one to a full disk.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;

    let secrets = Secrets::load(&config.auth, &config.listeners)?;
    let sockets: Vec<_> = config
        .listeners
        .iter()
        .map(|listener| bind(listener.scheme(), listener.bind))
        .collect::<Result<_, _>>()?;
    let http_socket = bind("http", config.http)?;
    config.mesh.iter().try_for_each(tls::check_mesh)?;
    let mut links = config.mesh.as_ref().map(mesh::open).transpose()?;
    let counters = Arc::new(Counters::default());
    let (writer, mut contents) = store::open(&config.data_dir, counters.clone())?;
    let mut endpoints = config.endpoints.clone();
    if let Some(links) = &mut links {
        links.restore(std::mem::take(&mut contents.notes), &mut endpoints);
    }
    let broker = Broker::start(
        config.limits,
        config.names,
        &endpoints,
        secrets.access,
        writer.store(),
        contents,
        counters,
    );

    let member = match links {
        Some(links) => Some(links.join(broker, &config.endpoints).await),
        None => None,
    };
    broker.wind_up();

    let mut accepting = JoinSet::new();
    let mut listeners = Vec::new();
    for ((settings, socket), guard) in config.listeners.iter().zip(sockets).zip(secrets.listeners) {
        tracing::info!("listening for {} on {}", settings.scheme(), socket.local_addr()?);
        let door = Door::new(broker, guard.admits_anonymous);
        let listener: &Listener =
            Box::leak(Box::new(Listener { door, protocol: settings.protocol, tls: guard.tls.into() }));
        accepting.spawn(listener.accept_from(socket));
        listeners.push(listener);
    }
    tracing::info!("listening for http on {}", http_socket.local_addr()?);
    tokio::spawn(http::serve(http_socket, broker));
    tokio::spawn(process::trim_memory());
    secrets::advise(&config.auth, &config.listeners);
    tracing::info!(
        "topic16 {} with data in {} is ready",
        env!("CARGO_PKG_VERSION"),
        config.data_dir.display()
    );

    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => match reread(source.clone(), config.listeners.clone()).await {
                Ok((secrets, endpoints)) => reload(secrets, &endpoints, broker, &listeners),
                Err(error) => tracing::error!("reload failed: {error:#}; the old settings stay in force"),
            },
        }
    }

    tracing::info!("stopping");
    accepting.shutdown().await;
    wait_until(DRAIN_TIME, || broker.messages_at_stages() == 0 && broker.gauges().outbox_bytes == 0).await;
    broker.close();
    wait_until(DRAIN_TIME, || broker.serves_only_stages() && broker.messages_at_stages() == 0).await;
    broker.shut_down();
    wait_until(CLOSE_TIME, || broker.connections() == 0).await;
    if let Some(member) = member {
        wait_until(DRAIN_TIME, || member.is_drained()).await;
        member.leave().await;
    }
    Ok(writer)
}

fn bind(scheme: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    listener::bind(address).with_context(|| format!("cannot listen for {scheme} on {address}"))
}

/// The configuration is read again for the names of the files, which may have changed.
async fn reread(source: Source, running: Vec<config::Listener>) -> anyhow::Result<(Secrets, Endpoints)> {
    tokio::task::spawn_blocking(move || {
        let config = source.load()?;
        let outline = |listener: &config::Listener| (listener.bind, listener.scheme());
        let is_unchanged = config.listeners.iter().map(outline).eq(running.iter().map(outline));
        anyhow::ensure!(is_unchanged, "the listeners have changed, and that takes a restart");
        Ok((Secrets::load(&config.auth, &config.listeners)?, config.endpoints))
    })
    .await?
}

fn reload(secrets: Secrets, endpoints: &Endpoints, broker: &Broker, listeners: &[&Listener]) {
    broker.set_access(secrets.access);
    match broker.mesh() {
        Some(mesh) => mesh.declare(endpoints),
        None => broker.set_endpoints(endpoints),
    }
    for (listener, guard) in listeners.iter().zip(secrets.listeners) {
        listener.tls.store(guard.tls);
        listener.door.set_admits_anonymous(guard.admits_anonymous);
    }
    tracing::info!("reloaded users, ACLs, certificates and endpoints");
}

async fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < limit {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
