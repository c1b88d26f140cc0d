//! The transports under a client: TCP, TLS and WebSocket.

use std::{
    io::{self, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use bytes::{Buf, Bytes};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::{CryptoProvider, ring},
    pki_types::CertificateDer,
};
use socket2::SockRef;
use tungstenite::{ClientRequestBuilder, Message, WebSocket};

use crate::fault::PATIENCE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Tls,
    WebSocket,
}

pub enum Link {
    Tcp(Socket),
    Tls(Box<StreamOwned<ClientConnection, Socket>>),
    WebSocket { stream: Box<WebSocket<Socket>>, unread: Bytes },
}

/// A socket that accepts every write, so that the layers above it never have to retry one.
pub struct Socket {
    stream: BufReader<TcpStream>,
    backlog: Vec<u8>,
}

impl Link {
    pub fn open(address: SocketAddr, transport: Transport, trusted: Option<&CertificateDer>) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        // Closing with a reset frees the port at once. In TIME_WAIT, a few runs would use them all up.
        SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        // rustls reads 4 KiB at a time; the other two bring large buffers of their own.
        let read_ahead = if transport == Transport::Tls { 256 * 1024 } else { 0 };
        let socket = Socket { stream: BufReader::with_capacity(read_ahead, stream), backlog: Vec::new() };
        Ok(match transport {
            Transport::Tcp => Self::Tcp(socket),
            Transport::Tls => {
                let mut roots = RootCertStore::empty();
                roots.add(trusted.context("TLS needs a certificate")?.clone())?;
                #[allow(deprecated, reason = "it objects that ring has no post-quantum key exchange")]
                let provider = Arc::new(CryptoProvider {
                    kx_groups: vec![ring::kx_group::X25519],
                    ..ring::default_provider()
                });
                let config = ClientConfig::builder_with_provider(provider)
                    .with_safe_default_protocol_versions()?
                    .with_root_certificates(roots)
                    .with_no_client_auth();
                let connection = ClientConnection::new(Arc::new(config), address.ip().into())?;
                Self::Tls(Box::new(StreamOwned::new(connection, socket)))
            }
            Transport::WebSocket => {
                let request = ClientRequestBuilder::new(format!("ws://{address}/mqtt").parse()?);
                let (stream, _) = tungstenite::client(request.with_sub_protocol("mqtt"), socket)
                    .map_err(|error| anyhow!("WebSocket handshake: {error}"))?;
                Self::WebSocket { stream: Box::new(stream), unread: Bytes::new() }
            }
        })
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => socket.write_all(bytes),
            Self::Tls(stream) => stream.write_all(bytes).and_then(|()| stream.flush()),
            Self::WebSocket { stream, .. } => stream.send(Message::binary(bytes.to_vec())).map_err(into_io),
        }
    }

    pub fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Tcp(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
            Self::WebSocket { stream, unread } => {
                while unread.is_empty() {
                    if let Message::Binary(bytes) = stream.read().map_err(into_io)? {
                        *unread = bytes;
                    }
                }
                unread.reader().read(buffer)
            }
        }
    }

    /// Whether no layer holds bytes back, so that a short read shows that nothing more has arrived.
    pub fn is_bare(&self) -> bool {
        matches!(self, Self::Tcp(_))
    }

    pub fn socket(&mut self) -> &mut Socket {
        match self {
            Self::Tcp(socket) => socket,
            Self::Tls(stream) => stream.get_mut(),
            Self::WebSocket { stream, .. } => stream.get_mut(),
        }
    }
}

impl Socket {
    pub fn stream(&self) -> &TcpStream {
        self.stream.get_ref()
    }

    /// Returns whether none is left.
    pub fn write_backlog(&mut self) -> io::Result<bool> {
        let written = self.write_some(&self.backlog)?;
        self.backlog.drain(..written);
        Ok(self.backlog.is_empty())
    }

    fn write_some(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < bytes.len() {
            match self.stream().write(&bytes[written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                result => written += result?,
            }
        }
        Ok(written)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = if self.backlog.is_empty() { self.write_some(bytes)? } else { 0 };
        self.backlog.extend_from_slice(&bytes[written..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn into_io(error: tungstenite::Error) -> io::Error {
    match error {
        tungstenite::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
