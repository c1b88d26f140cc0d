//! An MQTT client's bytes. The first picks a version, whether CONNECT is made for it, and a split.

#![no_main]

use mqtt_proto::{
    Error, Protocol, v3,
    v5::{self, ErrorV5},
};
use topic16::internals::{
    Dialect, Mqtt,
    mqtt::{Fault, Frame, Greeting, Packet, decode, properties},
};
use topic16_fuzz::{assert_split_makes_no_difference, mqtt_packets};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, packets)) = data.split_first() else { return };
    let version =
        [None, Some(Protocol::V310), Some(Protocol::V311), Some(Protocol::V500)][usize::from(choice & 3)];
    let input = [&version.map(connect).unwrap_or_default(), packets].concat();

    let (mut rest, mut dialect) = (&input[..], None);
    while let Ok(Some(frame)) = decode::frame(rest, usize::MAX) {
        let bytes = rest.split_off(..frame.len).unwrap();
        assert!(decode::frame(&bytes[..frame.len - 1], usize::MAX).unwrap().is_none());
        let Ok(ours) = our_reading(&mut dialect, frame) else { break };
        // mqtt-proto does not know that MQTT 3.1 may set DUP on any packet.
        let dup = if dialect == Some(Dialect::Mqtt31) && !frame.is_publish() { 0b1000 } else { 0 };
        let bytes = [&[frame.first_byte & !dup], &bytes[1..]].concat();
        match if dialect == Some(Dialect::Mqtt5) { v5_reading(&bytes) } else { v3_reading(&bytes) } {
            Ok(theirs) => assert_eq!(ours, theirs),
            // Topics are checked after decoding, and the standard leaves payloads to the receiver.
            Err(ErrorV5::Common(Error::InvalidTopicName(_) | Error::InvalidTopicFilter(_))) => {}
            Err(ErrorV5::InvalidPayloadFormat) => {}
            Err(error) => panic!("{bytes:02X?} is read as {ours}, and mqtt-proto says: {error}"),
        }
    }

    for output in assert_split_makes_no_difference::<Mqtt>(&input, usize::from(choice >> 2) + 1) {
        if dialect == Some(Dialect::Mqtt5) {
            mqtt_packets(&output);
        } else if dialect.is_some() {
            let again = v3_packets(&output).flat_map(|packet| packet.encode().unwrap().as_ref().to_vec());
            assert_eq!(again.collect::<Vec<_>>(), output);
        }
    }
});

fn connect(protocol: Protocol) -> Vec<u8> {
    let bytes = if protocol == Protocol::V500 {
        let mut connect = v5::Connect::new("c".into(), 0);
        connect.properties.topic_alias_max = Some(2);
        v5::Packet::from(connect).encode()
    } else {
        v3::Packet::from(v3::Connect { protocol, ..v3::Connect::new("c".into(), 0) }).encode()
    };
    bytes.unwrap().as_ref().to_vec()
}

fn v3_packets(mut bytes: &[u8]) -> impl Iterator<Item = v3::Packet> {
    std::iter::from_fn(move || {
        let packet = v3::Packet::decode(bytes).unwrap()?;
        bytes = &bytes[packet.encode_len().unwrap()..];
        Some(packet)
    })
}

/// A packet's fields as text, which is a form that all three decoders can be brought to.
macro_rules! reading {
    ($($field:expr),*) => { format!("{:?}", ($($field,)*)) };
}

/// Takes the dialect from the first packet.
fn our_reading(dialect: &mut Option<Dialect>, frame: Frame<'_>) -> Result<String, Fault> {
    let Some(dialect) = *dialect else {
        let (decode::CONNECT, (Greeting::Known(known), rest)) =
            (frame.first_byte, decode::greeting(frame.body)?)
        else {
            return Err(Fault::protocol("no CONNECT"));
        };
        let c = decode::connect(*dialect.insert(known), rest)?;
        let will = c.will.map(|will| (will.path, will.payload, will.qos as u8, will.retain));
        let expiry = c.properties.number(properties::SESSION_EXPIRY);
        return Ok(reading!(c.client_id, c.clean_start, c.keep_alive, c.user, c.password, will, expiry));
    };
    if frame.is_publish() {
        let p = decode::publish(dialect, frame, "")?;
        let numbers = [properties::MESSAGE_EXPIRY, properties::TOPIC_ALIAS].map(|id| p.properties.number(id));
        return Ok(reading!(p.path, p.id, p.qos as u8, p.retain, p.payload, numbers));
    }
    Ok(match decode::control(dialect, frame)? {
        Packet::PubAck { id } => reading!("PUBACK", id),
        Packet::PubRec { id, refused } => reading!("PUBREC", id, refused),
        Packet::PubRel { id } => reading!("PUBREL", id),
        Packet::PubComp { id } => reading!("PUBCOMP", id),
        Packet::Subscribe { id, requests } => {
            let requests =
                requests.iter().map(|r| (r.filter, r.subscription.qos as u8, r.subscription.no_local));
            reading!("SUBSCRIBE", id, Vec::from_iter(requests))
        }
        Packet::Unsubscribe { id, filters } => reading!("UNSUBSCRIBE", id, filters),
        Packet::PingReq => reading!("PINGREQ"),
        Packet::Disconnect { reason, session_expiry } => reading!("DISCONNECT", reason, session_expiry),
    })
}

fn v5_reading(bytes: &[u8]) -> Result<String, ErrorV5> {
    Ok(match v5::Packet::decode(bytes)?.ok_or(Error::InvalidRemainingLength)? {
        v5::Packet::Connect(c) => {
            let will = c.last_will.as_ref().map(|w| (&*w.topic_name, &*w.payload, w.qos as u8, w.retain));
            let (password, expiry) = (c.password.as_deref(), c.properties.session_expiry_interval);
            reading!(c.client_id, c.clean_start, c.keep_alive, c.username, password, will, expiry)
        }
        v5::Packet::Publish(p) => {
            let id = p.qos_pid.pid().map_or(0, |pid| pid.value());
            let numbers = [p.properties.message_expiry_interval, p.properties.topic_alias.map(u32::from)];
            reading!(&*p.topic_name, id, p.qos_pid.qos() as u8, p.retain, &*p.payload, numbers)
        }
        v5::Packet::Puback(ack) => reading!("PUBACK", ack.pid.value()),
        v5::Packet::Pubrec(ack) => reading!("PUBREC", ack.pid.value(), ack.reason_code as u8 >= 0x80),
        v5::Packet::Pubrel(ack) => reading!("PUBREL", ack.pid.value()),
        v5::Packet::Pubcomp(ack) => reading!("PUBCOMP", ack.pid.value()),
        v5::Packet::Subscribe(s) => {
            let requests = s.topics.iter().map(|(filter, o)| (&**filter, o.max_qos as u8, o.no_local));
            reading!("SUBSCRIBE", s.pid.value(), Vec::from_iter(requests))
        }
        v5::Packet::Unsubscribe(u) => {
            reading!("UNSUBSCRIBE", u.pid.value(), Vec::from_iter(u.topics.iter().map(|filter| &**filter)))
        }
        v5::Packet::Pingreq => reading!("PINGREQ"),
        v5::Packet::Disconnect(d) => {
            reading!("DISCONNECT", d.reason_code as u8, d.properties.session_expiry_interval)
        }
        other => reading!(other),
    })
}

fn v3_reading(bytes: &[u8]) -> Result<String, ErrorV5> {
    const NO_NUMBER: Option<u32> = None;
    Ok(match v3::Packet::decode(bytes)?.ok_or(Error::InvalidRemainingLength)? {
        v3::Packet::Connect(c) => {
            let will = c.last_will.as_ref().map(|w| (&*w.topic_name, &*w.message, w.qos as u8, w.retain));
            reading!(
                c.client_id,
                c.clean_session,
                c.keep_alive,
                c.username,
                c.password.as_deref(),
                will,
                NO_NUMBER
            )
        }
        v3::Packet::Publish(p) => {
            let id = p.qos_pid.pid().map_or(0, |pid| pid.value());
            reading!(&*p.topic_name, id, p.qos_pid.qos() as u8, p.retain, &*p.payload, [NO_NUMBER; 2])
        }
        v3::Packet::Puback(pid) => reading!("PUBACK", pid.value()),
        v3::Packet::Pubrec(pid) => reading!("PUBREC", pid.value(), false),
        v3::Packet::Pubrel(pid) => reading!("PUBREL", pid.value()),
        v3::Packet::Pubcomp(pid) => reading!("PUBCOMP", pid.value()),
        v3::Packet::Subscribe(s) => {
            let requests = s.topics.iter().map(|(filter, qos)| (&**filter, *qos as u8, false));
            reading!("SUBSCRIBE", s.pid.value(), Vec::from_iter(requests))
        }
        v3::Packet::Unsubscribe(u) => {
            reading!("UNSUBSCRIBE", u.pid.value(), Vec::from_iter(u.topics.iter().map(|filter| &**filter)))
        }
        v3::Packet::Pingreq => reading!("PINGREQ"),
        v3::Packet::Disconnect => reading!("DISCONNECT", 0, NO_NUMBER),
        other => reading!(other),
    })
}
