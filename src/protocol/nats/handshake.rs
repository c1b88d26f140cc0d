//! From the greeting to a session.

use std::task::{Context, Poll, ready};

use compact_str::format_compact;

use super::{Stop, open::Open, options::Options};
use crate::{
    access::Identity,
    broker::{Peer, Request},
    protocol::{
        Door, Ending, Intake, Patience, Visitor,
        door::{Authentication, Credentials, Proof},
    },
    wire::{
        Dialect,
        mqtt::{Code, Fault},
        nats::{
            Violation,
            decode::{self, Allowance, Connect, Operation},
            encode,
        },
    },
};

pub struct Handshake {
    pub door: &'static Door,
    visitor: Visitor,
    /// Unless it began without one.
    connect: Option<Connect>,
    proof: Option<Authentication>,
}

impl Handshake {
    pub fn new(door: &'static Door, visitor: Visitor) -> Self {
        Self { door, visitor, connect: None, proof: None }
    }

    pub fn intake(&self) -> Intake {
        if self.proof.is_none() { Intake::Open } else { Intake::Busy }
    }

    pub fn patience(&self) -> Patience {
        let timeout = self.door.broker.limits().connect_timeout;
        if self.proof.is_none() { Patience::SinceOpening(timeout) } else { Patience::Endless }
    }

    /// A client may leave CONNECT out, as people do by hand. It is then anonymous, and what it sent
    /// waits until it is admitted.
    pub fn handle_input(&mut self, input: &[u8]) -> Result<usize, Violation> {
        let (mut credentials, mut taken) = (Credentials { user: None, password: None }, 0);
        if let Some(b'C' | b'c') = input.first() {
            let allowance = Allowance { max_payload: 0, headers: false };
            let Some((Operation::Connect(json), len)) = decode::operation(input, allowance)? else {
                return Ok(0);
            };
            let connect = self.connect.insert(Connect::parse(json)?);
            credentials.user = connect.user.take().filter(|user| !user.is_empty());
            (credentials.password, taken) = (connect.pass.take().map(Into::into), len);
        }
        self.proof = Some(Box::pin(self.door.authenticate(self.visitor.certified_user.take(), credentials)));
        Ok(taken)
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Open, Stop>> {
        let Some(proof) = &mut self.proof else { return Poll::Pending };
        let proof = ready!(proof.as_mut().poll(cx));
        Poll::Ready(match proof {
            Ok(proof) => self.admit(proof, cx),
            Err(rejection) => Err(Violation::Unauthorized(rejection.to_string()).into()),
        })
    }

    fn admit(&self, Proof { user, has_password }: Proof, cx: &Context<'_>) -> Result<Open, Stop> {
        let connect = self.connect.as_ref();
        let options = connect.map_or(Ok(Options::DEFAULT), |connect| Options::DEFAULT.changed_by(connect))?;
        // Many connections may have one name, and none takes over from another.
        let name = connect.and_then(|connect| connect.name.as_deref()).filter(|name| !name.is_empty());
        let client_id = format_compact!("{}-{:016x}", name.unwrap_or("nats"), fastrand::u64(..));
        let address = self.visitor.address;
        let request = Request {
            identity: Identity { client_id, user },
            has_password,
            peer: Peer {
                address,
                dialect: Dialect::Nats,
                max_packet_size: u32::MAX,
                window: 0,
                max_aliases: 0,
            },
            clean_start: true,
            expiry: 0,
            will: None,
            asked: Default::default(),
        };
        let admission = self.door.broker.connect(request, cx.waker());
        let client = admission
            .map_err(|unavailable| Ending::from(Fault::new(Code::ServerBusy, unavailable.to_string())))?
            .client;
        Door::announce(client.identity(), address, Dialect::Nats);
        if options.verbose && connect.is_some() {
            client.reply(encode::OK);
        }
        Ok(Open::new(client, options))
    }
}
