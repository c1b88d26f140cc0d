//! A minimal client of either protocol over any transport. It blocks while it connects and
//! subscribes, and stops blocking once it joins a poll.

mod echo;
mod frame;
mod link;
mod mqtt;
mod nats;
mod protocol;

use std::{io::ErrorKind, net::SocketAddr, os::fd::AsRawFd};

use anyhow::{Context, Result, bail};
use mio::{Interest, Registry, Token, unix::SourceFd};
use rustls::pki_types::CertificateDer;

use crate::fault::Fault;
pub use frame::{Frame, Publish, Service};
use link::Link;
pub use link::Transport;
pub use mqtt::{PINGREQ, Version};
pub use protocol::Protocol;

/// Where a broker listens, and how to speak to it.
pub struct Endpoint {
    pub address: SocketAddr,
    pub protocol: Protocol,
    pub transport: Transport,
    pub certificate: Option<CertificateDer<'static>>,
}

pub struct Client {
    link: Link,
    protocol: Protocol,
    /// The start of a frame whose end has not arrived.
    tail: Vec<u8>,
    replies: Vec<u8>,
}

/// A read buffer that all clients share, so that it stays in the processor's cache.
pub struct Scratch(Box<[u8]>);

impl Default for Scratch {
    fn default() -> Self {
        Self(vec![0; 2 << 20].into())
    }
}

impl Client {
    pub fn connect(endpoint: &Endpoint, id: &str, service: Service, scratch: &mut Scratch) -> Result<Self> {
        let mut client = Self::knock(endpoint, id, service)?;
        client.await_answer(scratch).context("while connecting")?;
        Ok(client)
    }

    /// Asks to connect, and leaves the answer to [`Self::await_answer`].
    pub fn knock(endpoint: &Endpoint, id: &str, service: Service) -> Result<Self> {
        let link = Link::open(endpoint.address, endpoint.transport, endpoint.certificate.as_ref())?;
        let mut client = Self { link, protocol: endpoint.protocol, tail: Vec::new(), replies: Vec::new() };
        client.send(&endpoint.protocol.connect(id, service))?;
        Ok(client)
    }

    pub fn subscribe(&mut self, filters: &[String], service: Service, scratch: &mut Scratch) -> Result<()> {
        for some in filters.chunks(100) {
            self.send(&self.protocol.subscribe(some, service))?;
            self.await_answer(scratch).context("while subscribing")?;
        }
        Ok(())
    }

    pub fn await_answer(&mut self, scratch: &mut Scratch) -> Result<()> {
        self.expect(1, scratch, |frame| matches!(frame, Frame::Answer))
    }

    /// Waits for `count` frames that `counts` accepts.
    pub fn expect(&mut self, count: usize, scratch: &mut Scratch, counts: fn(&Frame) -> bool) -> Result<()> {
        let mut seen = 0;
        while seen < count {
            let read = self.read(scratch, &mut |frame| {
                seen += usize::from(counts(&frame));
                Ok(())
            })?;
            if read == Read::Nothing {
                return Err(Fault::Stalled).with_context(|| format!("{seen} of {count} frames arrived"));
            }
        }
        anyhow::ensure!(seen == count, Fault::Reordered);
        Ok(())
    }

    pub fn join(&mut self, registry: &Registry, token: Token) -> Result<()> {
        let socket = self.link.socket().stream();
        socket.set_nonblocking(true)?;
        let interest = Interest::READABLE | Interest::WRITABLE;
        Ok(registry.register(&mut SourceFd(&socket.as_raw_fd()), token, interest)?)
    }

    /// Never blocks in a poll: what the socket does not take waits for [`Self::on_ready`].
    pub fn send(&mut self, frames: &[u8]) -> Result<()> {
        self.link.send(frames).context(Fault::Disconnected)
    }

    /// Writes what was waiting, and then `frames` if the socket took all of that.
    pub fn send_if_free(&mut self, frames: &[u8]) -> Result<()> {
        let is_free = self.link.socket().write_backlog().context(Fault::Disconnected)?;
        if is_free { self.send(frames) } else { Ok(()) }
    }

    /// Writes what was waiting, and hands over every frame that has arrived.
    pub fn on_ready(
        &mut self,
        scratch: &mut Scratch,
        mut take: impl FnMut(Frame) -> Result<()>,
    ) -> Result<()> {
        self.link.socket().write_backlog().context(Fault::Disconnected)?;
        while self.read(scratch, &mut take)? == Read::Some {}
        Ok(())
    }

    /// Reads once, and sends the acknowledgements that the frames call for.
    fn read(&mut self, scratch: &mut Scratch, take: &mut impl FnMut(Frame) -> Result<()>) -> Result<Read> {
        let (kept, free) = scratch.0.split_at_mut(self.tail.len());
        let count = match self.link.receive(free) {
            Ok(0) => bail!(Fault::Disconnected),
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Read::Nothing),
            Err(error) => return Err(error).context(Fault::Disconnected),
        };
        let read = if count < free.len() && self.link.is_bare() { Read::All } else { Read::Some };
        kept.copy_from_slice(&self.tail);
        let mut rest = &scratch.0[..self.tail.len() + count];
        while let Some((frame, after)) = self.protocol.parse(rest, &mut self.replies) {
            if let Frame::Refusal(bytes) = frame {
                bail!("the broker sent \"{}\"", bytes[..bytes.len().min(80)].escape_ascii());
            }
            take(frame)?;
            rest = after;
        }
        rest.clone_into(&mut self.tail);
        if !self.replies.is_empty() {
            self.link.send(&self.replies).context(Fault::Disconnected)?;
            self.replies.clear();
        }
        Ok(read)
    }
}

/// How much of what had arrived one read took.
#[derive(PartialEq)]
enum Read {
    Nothing,
    Some,
    All,
}
