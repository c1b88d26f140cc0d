//! Accepting connections, and the greetings and handshakes that come before the protocol.

use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use rustls::ServerConfig;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use super::{connection, stream::Stream, tls, websocket, workers::Home};
use crate::{
    broker::Seat,
    config,
    protocol::{
        Door, Protocol, Visitor,
        mqtt::Mqtt,
        nats::{self, Nats},
    },
};

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// With no file descriptor free, accepting fails at once and would spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct Listener {
    pub door: Door,
    pub protocol: config::Protocol,
    /// Replaced at a reload.
    pub tls: ArcSwapOption<ServerConfig>,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    // Connections inherit these two. The second is all that finds a dead client whose keep-alive is 0.
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Listener {
    pub async fn accept_from(&'static self, socket: TcpListener) {
        let mut logged_at: Option<Instant> = None;
        loop {
            match socket.accept().await {
                Ok((stream, address)) => self.welcome(stream, address),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    if logged_at.is_none_or(|logged_at| logged_at.elapsed() >= LOG_INTERVAL) {
                        logged_at = Some(Instant::now());
                        tracing::error!(
                            "cannot accept connections: {error}; if it lasts, raise the limit on open files"
                        );
                    }
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    fn welcome(&'static self, stream: TcpStream, address: SocketAddr) {
        let broker = self.door.broker;
        let Some(seat) = broker.seat() else {
            if self.protocol == config::Protocol::Nats {
                let _ = self.say_no_room(stream);
            }
            let limit = broker.limits().max_connections;
            return self
                .door
                .refuse(address, format_args!("there are limits.max_connections ({limit}) already"));
        };
        let visitor = Visitor { address, certified_user: None };
        let tls = self.tls.load_full();
        if tls.is_none() && self.protocol == config::Protocol::Mqtt {
            return self.speak(stream, visitor, seat);
        }
        // A task of its own, so that the connection's task need not be large enough for a handshake.
        Home::now().runtime().spawn(async move {
            match timeout(broker.limits().connect_timeout, self.shake_hands(stream, tls, visitor, seat)).await
            {
                Ok(Ok(())) => {}
                Ok(Err(failure)) => self.door.refuse(address, failure),
                Err(_) => self.door.refuse(address, "its handshake took longer than limits.connect_timeout"),
            }
        });
    }

    async fn shake_hands(
        &'static self,
        mut stream: TcpStream,
        tls: Option<Arc<ServerConfig>>,
        mut visitor: Visitor,
        seat: Seat,
    ) -> Result<(), String> {
        if self.protocol == config::Protocol::Nats {
            let greeting = self.greeting(&stream, tls.is_some()).map_err(|error| failed("NATS", &error))?;
            stream.write_all(&greeting).await.map_err(|error| failed("NATS", &error))?;
        }
        let Some(config) = tls else { return self.upgrade(stream, visitor, seat).await };
        let stream = TlsAcceptor::from(config).accept(stream).await;
        let stream = stream.map_err(|error| failed("TLS", &tls::explain(error)))?;
        visitor.certified_user = tls::common_name(stream.get_ref().1).map(Into::into);
        self.upgrade(stream, visitor, seat).await
    }

    async fn upgrade(&'static self, stream: impl Stream, visitor: Visitor, seat: Seat) -> Result<(), String> {
        if self.protocol == config::Protocol::Websocket {
            let stream = websocket::accept(stream).await.map_err(|error| failed("WebSocket", &error))?;
            self.speak(stream, visitor, seat);
        } else {
            self.speak(stream, visitor, seat);
        }
        Ok(())
    }

    fn speak(&'static self, stream: impl Stream, visitor: Visitor, seat: Seat) {
        if self.protocol == config::Protocol::Nats {
            connection::spawn(stream, Nats::new(&self.door, visitor), seat);
        } else {
            connection::spawn(stream, Mqtt::new(&self.door, visitor), seat);
        }
    }

    fn greeting(&self, stream: &TcpStream, has_tls: bool) -> io::Result<Vec<u8>> {
        Ok(nats::greeting(&self.door, stream.local_addr()?, stream.peer_addr()?, has_tls))
    }

    /// A new socket has room for this, so nothing waits.
    fn say_no_room(&self, stream: TcpStream) -> io::Result<()> {
        let words = [self.greeting(&stream, self.tls.load().is_some())?, nats::no_room()].concat();
        stream.into_std()?.write_all(&words)
    }
}

/// A library's error may quote what the client sent.
fn failed(layer: &str, error: &io::Error) -> String {
    format!("{layer} handshake failed: {}", error.to_string().escape_debug())
}
