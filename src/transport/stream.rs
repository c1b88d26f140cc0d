//! What a connection needs of its bytes' carrier, whatever the layers.

use std::{io, os::fd::AsFd};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    runtime::Handle,
};
use tokio_rustls::server::TlsStream;

use super::websocket::WebSocket;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn socket(&mut self) -> &mut TcpStream;

    /// Has `runtime` watch the socket from now on. If that fails, the old one goes on doing so.
    fn hand_to(&mut self, runtime: &Handle) -> io::Result<()> {
        let (_entered, socket) = (runtime.enter(), self.socket());
        *socket = TcpStream::from_std(socket.as_fd().try_clone_to_owned()?.into())?;
        Ok(())
    }
}

impl Stream for TcpStream {
    fn socket(&mut self) -> &mut TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn socket(&mut self) -> &mut TcpStream {
        self.get_mut().0
    }
}

impl<S: Stream> Stream for WebSocket<S> {
    fn socket(&mut self) -> &mut TcpStream {
        self.get_mut().socket()
    }
}
