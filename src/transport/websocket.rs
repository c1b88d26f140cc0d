//! A WebSocket as a plain byte stream, so that frames and packets need not line up [MQTT-6.0.0-2].
//!
//! tungstenite shakes hands and codes frame headers. Payloads bypass its message buffers, which
//! reserve whatever length a frame claims and never shrink: they are unmasked where they were read,
//! and written from where they lie. So an idle connection holds no buffer.

mod deframer;
#[cfg(test)]
mod tests;

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use arrayvec::ArrayVec;
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tokio_tungstenite::tungstenite::http::header::SEC_WEBSOCKET_PROTOCOL;
use tokio_tungstenite::tungstenite::http::{HeaderValue, StatusCode};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use deframer::{Deframer, MAX_HEADER};

const SUBPROTOCOLS: [&str; 2] = ["mqtt", "mqttv3.1"];
const WRONG_SUBPROTOCOL: &str = "the subprotocol must be mqtt";

/// The most that one write sends, and so the most that a full socket makes us copy.
const MAX_FRAME: usize = 256 * 1024;
const MAX_SLICES: usize = 64;

/// Like a TLS stream, it must be flushed after writing.
pub struct WebSocket<S> {
    stream: S,
    deframer: Deframer,
    /// How reading ends, once the bytes that came before have been handed over.
    end: Option<io::Result<()>>,
    /// The tail of a frame that the stream did not take, then any control frames.
    unsent: BytesMut,
    /// Reading has queued a control frame, which no writer knows to flush.
    owes_reply: bool,
    close_code: CloseCode,
    sent_close: bool,
}

/// Answers the HTTP upgrade.
pub async fn accept<S>(stream: S) -> io::Result<WebSocket<S>>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let config = WebSocketConfig::default().read_buffer_size(0);
    // Boxed, or the handshake would swell the connection's task for all its life.
    let handshake =
        Box::pin(tokio_tungstenite::accept_hdr_async_with_config(stream, Subprotocol, Some(config)));
    // The handshake fails if bytes follow the request, so none are left behind in it.
    match handshake.await {
        Ok(upgraded) => Ok(WebSocket::new(upgraded.into_inner())),
        Err(Error::Http(_)) => Err(io::Error::other(WRONG_SUBPROTOCOL)),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// Picks the client's first MQTT subprotocol, and refuses a client that offers only others.
struct Subprotocol;

impl Callback for Subprotocol {
    fn on_request(self, request: &Request, mut response: Response) -> Result<Response, ErrorResponse> {
        let headers = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL);
        let mut offers = headers.iter().flat_map(|header| header.to_str().unwrap_or_default().split(','));
        if let Some(name) =
            offers.find_map(|offer| SUBPROTOCOLS.into_iter().find(|&name| name == offer.trim()))
        {
            response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name));
        } else if request.headers().contains_key(SEC_WEBSOCKET_PROTOCOL) {
            let mut refusal = ErrorResponse::new(Some(WRONG_SUBPROTOCOL.into()));
            *refusal.status_mut() = StatusCode::BAD_REQUEST;
            return Err(refusal);
        }
        Ok(response)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> WebSocket<S> {
    fn new(stream: S) -> Self {
        let (deframer, unsent) = Default::default();
        Self {
            stream,
            deframer,
            end: None,
            unsent,
            owes_reply: false,
            close_code: CloseCode::Normal,
            sent_close: false,
        }
    }

    pub fn get_mut(&mut self) -> &mut S {
        &mut self.stream
    }

    /// Reads once, and leaves only payload in `buffer`. Says whether more may follow.
    fn poll_payload(&mut self, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<bool>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let frames = &mut buffer.filled_mut()[start..];
        if frames.is_empty() {
            return Poll::Ready(Ok(false));
        }
        let (length, outcome) = self.deframer.unwrap(frames);
        buffer.set_filled(start + length);
        // A client that pings and never reads must not grow the backlog [RFC 6455 5.5.3].
        if let Some(ping) = self.deframer.take_ping().filter(|_| self.unsent.len() < 2 * MAX_FRAME) {
            self.queue_control(Control::Pong, &ping);
        }
        Poll::Ready(outcome.inspect_err(|_| self.close_code = CloseCode::Protocol))
    }

    fn queue_control(&mut self, kind: Control, payload: &[u8]) {
        if !self.sent_close {
            self.unsent.extend_from_slice(&header(OpCode::Control(kind), payload.len()));
            self.unsent.extend_from_slice(payload);
            self.sent_close = kind == Control::Close;
            self.owes_reply = true;
        }
    }

    fn queue_close(&mut self) {
        self.queue_control(Control::Close, &u16::from(self.close_code).to_be_bytes());
    }

    fn poll_unsent(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                all if all == self.unsent.len() => self.unsent = BytesMut::new(),
                some => self.unsent.advance(some),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for WebSocket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        let mut is_drained = false;
        while self.end.is_none() && buffer.remaining() > 0 && !is_drained {
            match self.poll_payload(context, buffer) {
                Poll::Ready(Ok(true)) => {}
                Poll::Ready(end) => self.end = Some(end.map(drop)),
                Poll::Pending => is_drained = true,
            }
        }
        let outcome = if buffer.filled().len() > start {
            Poll::Ready(Ok(()))
        } else if let Some(end) = &mut self.end {
            let end = std::mem::replace(end, Ok(()));
            if end.is_ok() {
                self.queue_close();
            }
            Poll::Ready(end)
        } else if is_drained {
            Poll::Pending
        } else {
            Poll::Ready(Ok(()))
        };
        // A stream that cannot take the reply will fail its next read or write too.
        self.owes_reply = self.owes_reply && self.as_mut().poll_flush(context).is_pending();
        outcome
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for WebSocket<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if self.sent_close {
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::BrokenPipe, "the WebSocket is closed")));
        }
        ready!(self.poll_unsent(context))?;

        let head;
        let mut frame = ArrayVec::<IoSlice, MAX_SLICES>::new();
        let mut length = 0;
        for slice in slices.iter().filter(|slice| !slice.is_empty()).take(MAX_SLICES - 1) {
            let part = &slice[..slice.len().min(MAX_FRAME - length)];
            frame.push(IoSlice::new(part));
            length += part.len();
        }
        if length > 0 {
            head = header(OpCode::Data(Data::Binary), length);
            frame.insert(0, IoSlice::new(&head));
            let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, &frame))?;
            // The header has promised these bytes, whatever the caller offers next.
            let mut rest = frame.as_mut_slice();
            IoSlice::advance_slices(&mut rest, written);
            rest.iter().for_each(|part| self.unsent.extend_from_slice(part));
        }
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_unsent(context))?;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.queue_close();
        ready!(self.poll_unsent(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

fn header(opcode: OpCode, length: usize) -> ArrayVec<u8, MAX_HEADER> {
    let mut bytes = ArrayVec::new();
    let header = FrameHeader { opcode, ..FrameHeader::default() };
    header.format(length as u64, &mut bytes).expect("every header fits");
    bytes
}
