//! The operations of a client that has a session.

use std::{fmt::Display, net::SocketAddr};

use bumpalo::Bump;

use super::{Stop, open::Open, options::Options};
use crate::{
    broker::{Batch, Client, Declined, Named, SpentTaps, TapRequest, Verdict},
    message::Message,
    path::PathError,
    protocol::Ending,
    store::Ticket,
    wire::nats::{
        Recipient, Violation,
        decode::{self, Allowance, Connect, Operation, Publish},
        encode, headers,
        subject::{self, Interest, Invalid},
    },
};

/// Handles the whole operations at the start of `input`. Returns how many bytes they took.
pub fn handle(open: &mut Open, address: SocketAddr, input: &[u8]) -> Result<usize, Stop> {
    open.unanswered_pings = 0;
    let Open { client, options, spent, was_refused, .. } = open;
    let copies = Bump::new();
    let mut turn = Turn {
        client,
        address,
        options,
        spent,
        was_refused,
        copies: &copies,
        batch: client.batch(),
        latest: Destination::default(),
        scratch: Vec::new(),
        properties: Vec::new(),
    };
    turn.operations(input)
}

/// One go at a connection's input.
struct Turn<'a> {
    client: &'a Client,
    address: SocketAddr,
    options: &'a mut Options,
    spent: &'a SpentTaps,
    was_refused: &'a mut bool,
    /// For paths and properties, which the input holds only as subjects and headers.
    copies: &'a Bump,
    batch: Batch<'a>,
    latest: Destination<'a>,
    scratch: Vec<u8>,
    properties: Vec<u8>,
}

/// A subject that was published to, kept so that a run of messages has it translated once.
#[derive(Default, Clone, Copy)]
struct Destination<'a> {
    subject: &'a [u8],
    /// `None` if a token is empty: nobody can subscribe to such a subject.
    path: Option<&'a str>,
    /// The encoded Correlation Data that the subject carries, or nothing.
    correlation: &'a [u8],
    offends_pedants: bool,
}

impl<'a> Turn<'a> {
    fn operations(&mut self, input: &'a [u8]) -> Result<usize, Stop> {
        let max_payload = self.client.broker().limits().max_packet_size;
        let mut rest = input;
        while let Some((operation, len)) =
            decode::operation(rest, Allowance { max_payload, headers: self.options.headers })?
        {
            rest = &rest[len..];
            if let Operation::Publish(publish) = operation {
                self.publish(&publish);
            } else {
                self.control(operation)?;
            }
        }
        Ok(input.len() - rest.len())
    }

    fn control(&mut self, operation: Operation<'_>) -> Result<(), Stop> {
        // Messages go first, so a PONG shows that all before its PING has been routed.
        self.batch.pause();
        self.client.remove_spent_taps(self.spent);
        match operation {
            Operation::Connect(json) => self.connect_again(&Connect::parse(json)?)?,
            Operation::Subscribe { subject, queue, sid } => self.subscribe(subject, queue, sid)?,
            Operation::Unsubscribe { sid, limit } => {
                self.client.limit_tap(sid, limit);
                self.confirm();
            }
            Operation::Ping => self.client.reply(encode::PONG),
            Operation::Presence | Operation::Publish(_) => {}
        }
        Ok(())
    }

    #[inline]
    fn publish(&mut self, publish: &Publish<'a>) {
        let Publish { subject, reply, payload, .. } = *publish;
        let Ok(properties) = self.turn_to(subject).and_then(|()| self.properties_of(publish)) else {
            return self
                .refuse("Invalid Publish Subject", "a subject that it published to has no MQTT topic");
        };
        if self.latest.offends_pedants && self.options.pedantic {
            self.answer(&encode::error("Invalid Publish Subject"));
        }
        let awaits_responder = self.options.no_responders && !reply.is_empty();
        if self.options.verbose || awaits_responder {
            self.batch.went_unheard();
        }
        let verdict = self.latest.path.map_or(Ok(Verdict::NoReceivers), |path| {
            let message = Message { properties, ..Message::new(path, payload) };
            self.batch.publish(message, Ticket::default()).map(|receipt| receipt.verdict)
        });
        let denial = || format!("Permissions Violation for Publish to {}", quoted(subject));
        match verdict {
            // The batch has counted and logged it.
            Ok(Verdict::Denied) => self.answer(&encode::error(&denial())),
            Err(error) => self.refuse(&format!("{}, too many tokens", denial()), error),
            Ok(verdict) => {
                self.confirm();
                if awaits_responder && (verdict == Verdict::NoReceivers || self.batch.went_unheard()) {
                    self.report_no_responders(reply);
                }
            }
        }
    }

    #[inline]
    fn turn_to(&mut self, subject: &'a [u8]) -> Result<(), Invalid> {
        if subject == self.latest.subject {
            return Ok(());
        }
        let (bare, correlation) = subject::split_correlation(subject);
        self.properties.clear();
        if let Some(correlation) = correlation {
            headers::put_correlation(correlation, &mut self.properties);
        }
        let has_empty_token = subject::has_empty_token(bare);
        let path = (!has_empty_token).then(|| subject::to_path(bare, &mut self.scratch)).transpose()?;
        // The `*` of a broadcast is no mistake.
        let topic = bare.strip_prefix(b"*.").unwrap_or(bare);
        self.latest = Destination {
            subject,
            path: path.map(|path| &*self.copies.alloc_str(path)),
            correlation: self.copies.alloc_slice_copy(&self.properties),
            offends_pedants: has_empty_token || subject::has_wildcard(topic),
        };
        Ok(())
    }

    #[inline]
    fn properties_of(&mut self, publish: &Publish<'_>) -> Result<&'a [u8], Invalid> {
        if publish.reply.is_empty() && publish.headers.is_empty() {
            return Ok(self.latest.correlation);
        }
        self.properties.clear();
        let (reply, correlation) = subject::split_correlation(publish.reply);
        if !publish.reply.is_empty() {
            headers::put_response_topic(subject::to_path(reply, &mut self.scratch)?, &mut self.properties);
        }
        match correlation {
            Some(correlation) => headers::put_correlation(correlation, &mut self.properties),
            None => self.properties.extend_from_slice(self.latest.correlation),
        }
        headers::to_properties(publish.headers, &mut self.properties);
        Ok(self.copies.alloc_slice_copy(&self.properties))
    }

    fn report_no_responders(&mut self, reply: &[u8]) {
        self.batch.pause();
        let path = subject::to_path(reply, &mut self.scratch);
        if let Some(sid) = path.ok().and_then(|path| self.client.find_tap(path)) {
            self.client.reply(&encode::no_responders(reply, &sid));
        }
    }

    fn subscribe(&mut self, subject: &[u8], queue: Option<&[u8]>, sid: &[u8]) -> Result<(), Ending> {
        let Ok(interest) = Interest::new(subject, queue) else {
            self.refuse("Invalid Subject", format_args!("it cannot subscribe to {}", quoted(subject)));
            return Ok(());
        };
        let denial = || {
            let queue = queue.map(|queue| format!(" using queue {}", quoted(queue))).unwrap_or_default();
            format!("Permissions Violation for Subscription to {}{queue}", quoted(subject))
        };
        let (filter, max_depth) = (interest.filter(), self.client.broker().limits().max_topic_depth);
        if filter.pattern.split('/').count() > max_depth {
            self.refuse(&format!("{}, too many tokens", denial()), PathError::TooDeep(max_depth));
            return Ok(());
        }
        let request = TapRequest {
            recipient: Recipient { sid: sid.into(), takes_headers: self.options.headers },
            echoes: self.options.echo,
            min_levels: interest.min_levels,
        };
        match self.client.add_tap(filter, request, self.spent) {
            Ok(()) => self.confirm(),
            Err(Declined::Evicted(eviction)) => return Err(eviction.into()),
            Err(declined @ Declined::TooMany) => self.refuse("maximum subscriptions exceeded", declined),
            Err(declined) => self.refuse(&denial(), declined),
        }
        Ok(())
    }

    /// It may change its options, but not who it is.
    fn connect_again(&mut self, connect: &Connect) -> Result<(), Violation> {
        let user = connect.user.as_deref().filter(|user| !user.is_empty());
        let names_another = user.is_some() && user != self.client.identity().user.as_deref();
        if names_another && self.client.broker().access().users().is_some() {
            return Err(Violation::Unauthorized("it named a user after its first operation".into()));
        }
        *self.options = self.options.changed_by(connect)?;
        self.confirm();
        Ok(())
    }

    /// As in nats-server, +OK comes before the client's own copy of what it published.
    #[inline]
    fn confirm(&self) {
        if self.options.verbose {
            self.client.reply(encode::OK);
        }
    }

    /// Sends a line behind the messages so far.
    #[cold]
    fn answer(&mut self, line: &[u8]) {
        self.batch.pause();
        self.client.reply(line);
    }

    /// Turns one operation down. The connection stays open.
    #[cold]
    fn refuse(&mut self, error: &str, reason: impl Display) {
        self.answer(&encode::error(error));
        if !std::mem::replace(self.was_refused, true) {
            let named = Named(&self.client.identity().client_id, Some(self.address));
            tracing::info!("{named} operation refused: {error}: {reason}");
        }
    }
}

fn quoted(text: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(text))
}
