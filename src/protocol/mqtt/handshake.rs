//! From the first byte to CONNACK.

use std::{
    fmt::Display,
    mem,
    task::{Context, Poll, ready},
};

use compact_str::{CompactString, format_compact};

use super::{
    open::{Open, Persistence},
    replies::send_directly,
};
use crate::{
    access::Identity,
    broker::{Admission, FOR_EVER, Farewell, Named, Peer, Request, Sending, Stamp, Unavailable},
    message::{Message, Will},
    path,
    protocol::{
        Door, Ending, Intake, Patience, Visitor,
        door::{Authentication, Credentials, Proof, Rejection},
    },
    store::Watch,
    wire::{
        Dialect,
        mqtt::{
            Code, Connect, Fault, Greeting, LastWill, decode,
            encode::{ConnAckProperties, ConnectReturnCode as Refusal, Reply},
            properties,
        },
    },
};

/// A stranger may have this much buffered. The fields of a CONNECT come to a third of it at most.
const MAX_CONNECT_SIZE: usize = 1 << 20;

pub struct Handshake {
    door: &'static Door,
    visitor: Visitor,
    step: Step,
    /// Once it is known.
    dialect: Option<Dialect>,
    client_id: Option<CompactString>,
    keep_alive: u16,
    /// What CONNACK will say, besides the limits.
    answer: Box<ConnAckProperties>,
    refusal: Option<Refusal>,
}

enum Step {
    Reading,
    Authenticating(Box<Request>, Authentication<(Proof, Stamp)>),
    Storing(Admission, Watch, Persistence),
}

impl Handshake {
    pub fn new(door: &'static Door, visitor: Visitor) -> Self {
        let answer = Box::new(ConnAckProperties::new());
        Self {
            door,
            visitor,
            step: Step::Reading,
            dialect: None,
            client_id: None,
            keep_alive: 0,
            answer,
            refusal: None,
        }
    }

    pub fn intake(&self) -> Intake {
        if matches!(self.step, Step::Reading) { Intake::Open } else { Intake::Busy }
    }

    pub fn patience(&self) -> Patience {
        match self.step {
            Step::Reading => Patience::SinceOpening(self.door.broker.limits().connect_timeout),
            _ => Patience::Endless,
        }
    }

    pub fn handle_input(&mut self, input: &[u8]) -> Result<usize, Ending> {
        match input.first() {
            None | Some(&decode::CONNECT) => {}
            Some(0x16) => return Err(Fault::protocol("it speaks TLS, and this listener does not").into()),
            Some(_) => return Err(Fault::protocol("its first packet is not an MQTT CONNECT").into()), // [MQTT-3.1.0-1]
        }
        let frame = decode::frame(input, self.door.broker.limits().max_packet_size)?;
        if frame.map_or(input.len(), |frame| frame.len) > MAX_CONNECT_SIZE {
            return Err(Fault::new(Code::PacketTooLarge, "its CONNECT is over 1 MiB").into());
        }
        let Some(frame) = frame else { return Ok(0) };
        let (dialect, rest) = match decode::greeting(frame.body)? {
            (Greeting::Known(dialect), rest) => (*self.dialect.insert(dialect), rest),
            (Greeting::UnknownLevel(level), _) => {
                self.dialect = Some(Dialect::Mqtt311); // [MQTT-3.1.2-2]
                let reason = format_args!("protocol level {level} is not MQTT 3.1, 3.1.1 or 5");
                return Err(self.refuse(Refusal::UnsupportedProtocolVersion, reason));
            }
        };
        let connect = decode::connect(dialect, rest)?;
        let request = self.request(dialect, &connect)?;
        let credentials =
            Credentials { user: connect.user.map(Into::into), password: connect.password.map(Into::into) };
        let proof = self.door.authenticate(self.visitor.certified_user.take(), credentials);
        let mesh = self.door.broker.mesh();
        let fetching = mesh.map(|mesh| (mesh, request.identity.client_id.clone(), request.clean_start));
        let proof = async move {
            let proof = proof.await?;
            let Some((mesh, client_id, clean_start)) = fetching else { return Ok((proof, Stamp::default())) };
            let asked = mesh.fetch(Identity { client_id, user: proof.user.clone() }, clean_start).await;
            Ok((proof, asked.ok_or(Rejection::Overtaken)?))
        };
        self.step = Step::Authenticating(Box::new(request), Box::pin(proof));
        Ok(frame.len)
    }

    pub fn poll(&mut self, cx: &mut Context<'_>, sending: &mut Sending) -> Poll<Result<Open, Ending>> {
        if let Step::Authenticating(_, proof) = &mut self.step {
            let proof = ready!(proof.as_mut().poll(cx)).map_err(|rejection| self.reject(&rejection))?;
            self.connect(proof, cx)?;
        }
        let Step::Storing(Admission { client, ticket, .. }, watch, _) = &mut self.step else {
            return Poll::Pending;
        };
        if !watch.poll(client.store(), *ticket, cx.waker()) {
            if client.store().is_failing() {
                return Poll::Ready(Err(self.refuse(Refusal::ServerUnavailable, Unavailable::StoreFailing)));
            }
            return Poll::Pending;
        }
        match (mem::replace(&mut self.step, Step::Reading), self.dialect) {
            (Step::Storing(admission, _, persistence), Some(dialect)) => {
                self.accept(&admission, dialect, sending);
                Poll::Ready(Ok(Open::new(admission.client, dialect, self.keep_alive, persistence)))
            }
            _ => Poll::Pending,
        }
    }

    pub fn handle_end(&mut self, ending: Ending, sending: &mut Sending) {
        self.door.broker.counters().refused.add(1);
        let address = self.visitor.address;
        match &self.client_id {
            Some(id) => tracing::info!("{} refused: {ending}", Named(id, Some(address))),
            None => tracing::info!("client ({address}) refused: {ending}"),
        }
        if let Step::Storing(admission, ..) = &self.step {
            admission.client.leave(Farewell { withdraws_will: true, expiry: None }, &mut Sending::default());
        }
        let (Ending::Fault(fault), Some(dialect)) = (ending, self.dialect) else { return };
        let code = self.refusal.unwrap_or(match fault.code {
            Code::MalformedPacket => Refusal::MalformedPacket,
            _ => Refusal::ProtocolError,
        });
        let properties = Box::new(ConnAckProperties::new());
        send_directly(Reply::ConnAck { code, session_present: false, properties }, dialect, sending);
    }

    fn request(&mut self, dialect: Dialect, connect: &Connect<'_>) -> Result<Request, Ending> {
        let limits = self.door.broker.limits();
        let mut client_id = self.client_id.insert(connect.client_id.into()).clone();
        if client_id.is_empty() {
            if dialect == Dialect::Mqtt31 || (dialect == Dialect::Mqtt311 && !connect.clean_start) {
                return Err(self.refuse(Refusal::ClientIdentifierNotValid, "it needs a client id")); // [MQTT-3.1.3-8]
            }
            client_id = format_compact!("auto-{:016x}", fastrand::u64(..));
            self.answer.assigned_client_identifier = Some(client_id.to_string());
        }
        if connect.properties.has(properties::AUTHENTICATION_METHOD) {
            return Err(self.refuse(
                Refusal::BadAuthenticationMethod,
                "it names an authentication method; none is offered",
            ));
        }
        self.keep_alive = connect.keep_alive;
        // MQTT 3 cannot be told of a cap, and would be cut off for keeping to its own figure.
        if dialect == Dialect::Mqtt5
            && limits.max_keep_alive > 0
            && !(1..=limits.max_keep_alive).contains(&self.keep_alive)
        {
            self.keep_alive = *self.answer.server_keep_alive.insert(limits.max_keep_alive);
        }
        let number = |id| connect.properties.number(id);
        let capped = |id, default, cap: u16| number(id).unwrap_or(default).min(cap.into()) as u16;
        let persists_in_mqtt3 = dialect != Dialect::Mqtt5 && !connect.clean_start;
        Ok(Request {
            identity: Identity { client_id, user: None },
            has_password: false,
            peer: Peer {
                address: self.visitor.address,
                dialect,
                max_packet_size: number(properties::MAXIMUM_PACKET_SIZE).unwrap_or(u32::MAX),
                window: capped(properties::RECEIVE_MAXIMUM, u32::MAX, limits.max_in_flight),
                max_aliases: capped(properties::TOPIC_ALIAS_MAXIMUM, 0, limits.max_topic_aliases),
            },
            clean_start: connect.clean_start,
            expiry: if persists_in_mqtt3 {
                FOR_EVER
            } else {
                number(properties::SESSION_EXPIRY).unwrap_or(0)
            },
            will: connect.will.as_ref().map(|will| self.will(will)).transpose()?,
            asked: Stamp::default(),
        })
    }

    fn will(&mut self, will: &LastWill<'_>) -> Result<Box<Will>, Ending> {
        let LastWill { path, payload, qos, retain, properties } = *will;
        path::check(path, self.door.broker.limits().max_topic_depth).map_err(|error| {
            self.refuse(Refusal::TopicNameInvalid, format_args!("its will topic is invalid: {error}"))
        })?;
        let message = Message {
            properties: &properties.those_that_travel(),
            qos,
            retain,
            ..Message::new(path, payload)
        };
        Ok(Box::new(Will {
            message: (&message).into(),
            delay: properties.number(properties::WILL_DELAY).unwrap_or(0),
            lifetime: properties.number(properties::MESSAGE_EXPIRY),
        }))
    }

    fn connect(&mut self, (proof, asked): (Proof, Stamp), cx: &Context<'_>) -> Result<(), Ending> {
        let Step::Authenticating(mut request, _) = mem::replace(&mut self.step, Step::Reading) else {
            return Ok(());
        };
        (request.identity.user, request.has_password, request.asked) =
            (proof.user, proof.has_password, asked);
        let persistence = if request.expiry > 0 { Persistence::Asked } else { Persistence::None };
        let admission =
            self.door.broker.connect(*request, cx.waker()).map_err(|unavailable| match unavailable {
                Unavailable::TooManySessions => self.refuse(Refusal::QuotaExceeded, unavailable),
                _ => self.refuse(Refusal::ServerUnavailable, unavailable),
            })?;
        self.step = Step::Storing(admission, Watch::default(), persistence);
        Ok(())
    }

    fn accept(&mut self, admission: &Admission, dialect: Dialect, sending: &mut Sending) {
        Door::announce(admission.client.identity(), self.visitor.address, dialect);
        let limits = self.door.broker.limits();
        let mut properties = self.answer.clone();
        properties.receive_max = Some(limits.receive_maximum);
        properties.max_packet_size = limits.max_packet_size.try_into().ok();
        properties.topic_alias_max = Some(limits.max_topic_aliases);
        // In MQTT 3.1 the flag's byte is reserved.
        let session_present = admission.session_present && dialect != Dialect::Mqtt31;
        send_directly(
            Reply::ConnAck { code: Refusal::Success, session_present, properties },
            dialect,
            sending,
        );
    }

    fn reject(&mut self, rejection: &Rejection) -> Ending {
        match rejection {
            Rejection::Anonymous => self.refuse(Refusal::NotAuthorized, rejection),
            Rejection::WrongPassword(_) => self.refuse(Refusal::BadUserNamePassword, rejection),
            Rejection::Overtaken => self.refuse(Refusal::ServerUnavailable, rejection),
        }
    }

    fn refuse(&mut self, refusal: Refusal, reason: impl Display) -> Ending {
        self.refusal = Some(refusal);
        Fault::new(Code::UnspecifiedError, reason.to_string()).into()
    }
}
