//! The decoder and the PUBLISH encoder, held against an independent codec.

use std::{num::NonZeroU32, sync::Arc};

use bytes::Bytes;
use mqtt_proto::{Pid, Protocol, QosPid, TopicFilter, TopicName, v3, v5};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use super::{Fault, Frame, Greeting, Packet, decode, properties};
use crate::{
    message::{Message, QoS, Terms},
    wire::{Alias, Dialect, Framing},
};

const LEVELS: [mqtt_proto::QoS; 3] =
    [mqtt_proto::QoS::Level0, mqtt_proto::QoS::Level1, mqtt_proto::QoS::Level2];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_publish_comes_out_as_it_went_in(sent in publish(), subscription_id in option::of(1..268_435_456_u32)) {
        let bytes = encoded(v5::Packet::Publish(sent.clone()));
        let read = decode::publish(Dialect::Mqtt5, whole(&bytes), "").unwrap();
        prop_assert_eq!(read.properties.number(properties::MESSAGE_EXPIRY), sent.properties.message_expiry_interval);
        prop_assert_eq!(read.properties.number(properties::TOPIC_ALIAS), sent.properties.topic_alias.map(u32::from));

        let travelling = read.properties.those_that_travel();
        let message = Message { properties: &travelling, ..Message::new(read.path, read.payload) };
        let subscription_ids = subscription_id.and_then(NonZeroU32::new).into_iter().collect();
        let terms = Terms { qos: read.qos, retain: read.retain, subscription_ids };
        let mut expected = sent.clone();
        (expected.properties.message_expiry_interval, expected.properties.topic_alias) = (None, None);
        expected.properties.subscription_id = subscription_id.map(|id| id.try_into().unwrap());
        let as_v5 = written(Dialect::Mqtt5, &message, &terms, read.id);
        prop_assert_eq!(v5::Packet::decode(&as_v5).unwrap(), Some(v5::Packet::Publish(expected)));

        let v5::Publish { dup, retain, qos_pid, topic_name, payload, .. } = sent;
        let expected = v3::Packet::Publish(v3::Publish { dup, retain, qos_pid, topic_name, payload });
        let as_v3 = written(Dialect::Mqtt311, &message, &terms, read.id);
        prop_assert_eq!(&as_v3, &expected.encode().unwrap().as_ref().to_vec());
        let again = decode::publish(Dialect::Mqtt311, whole(&as_v3), "").unwrap();
        prop_assert_eq!((again.path, again.id, again.qos, again.payload), (read.path, read.id, read.qos, read.payload));
    }

    #[test]
    fn a_connect_reads_as_it_was_written(sent in connect()) {
        let bytes = encoded(v5::Packet::Connect(sent.clone()));
        let (greeting, rest) = decode::greeting(whole(&bytes).body).unwrap();
        prop_assert_eq!(greeting, Greeting::Known(Dialect::Mqtt5));
        let read = decode::connect(Dialect::Mqtt5, rest).unwrap();
        prop_assert_eq!((read.clean_start, read.keep_alive, read.client_id), (sent.clean_start, sent.keep_alive, &*sent.client_id));
        prop_assert_eq!((read.user, read.password), (sent.username.as_deref(), sent.password.as_deref()));
        prop_assert_eq!(read.properties.number(properties::SESSION_EXPIRY), sent.properties.session_expiry_interval);
        prop_assert_eq!(read.properties.number(properties::RECEIVE_MAXIMUM), sent.properties.receive_max.map(u32::from));
        prop_assert_eq!(
            read.will.map(|will| (will.path, will.payload, will.qos as u8, will.retain, will.properties.number(properties::WILL_DELAY))),
            sent.last_will.as_ref().map(|will| (&*will.topic_name, &*will.payload, will.qos as u8, will.retain, will.properties.delay_interval))
        );
    }

    #[test]
    fn a_subscribe_reads_as_it_was_written(sent in subscribe()) {
        let bytes = encoded(v5::Packet::Subscribe(sent.clone()));
        let Ok(Packet::Subscribe { id, requests }) = decode::control(Dialect::Mqtt5, whole(&bytes)) else {
            return Err(TestCaseError::fail("not read as SUBSCRIBE"));
        };
        prop_assert_eq!((id, requests.len()), (sent.pid.value(), sent.topics.len()));
        for (read, (filter, options)) in requests.iter().zip(&sent.topics) {
            let subscription = read.subscription;
            prop_assert_eq!((read.filter, read.retain_handling as u8), (&**filter, options.retain_handling as u8));
            prop_assert_eq!(
                (subscription.qos as u8, subscription.no_local, subscription.retain_as_published),
                (options.max_qos as u8, options.no_local, options.retain_as_published)
            );
            prop_assert_eq!(subscription.id.map(NonZeroU32::get), sent.properties.subscription_id.map(|id| id.value()));
        }
    }

    #[test]
    fn a_packet_is_not_there_until_its_last_byte_is(bytes in any_packet()) {
        for len in 0..bytes.len() {
            prop_assert!(decode::frame(&bytes[..len], usize::MAX).unwrap().is_none());
        }
    }

    /// The other codec checks topics as it decodes, which here is the broker's job.
    #[test]
    fn a_damaged_packet_is_accepted_only_if_the_other_codec_agrees(
        bytes in any_packet(),
        damages in vec((any::<Index>(), any::<u8>()), 40),
    ) {
        for (at, byte) in damages {
            let mut damaged = bytes.clone();
            *at.get_mut(&mut damaged) = byte;
            if let Ok(Some(frame)) = decode::frame(&damaged, usize::MAX) && check(frame).is_ok() {
                let verdict = v5::Packet::decode(&damaged[..frame.len]);
                let is_about_a_topic = verdict.as_ref().is_err_and(|error| format!("{error:?}").contains("InvalidTopic"));
                prop_assert!(matches!(verdict, Ok(Some(_))) || is_about_a_topic, "{damaged:02X?}: {verdict:?}");
            }
        }
    }
}

#[test]
fn a_message_over_the_receivers_limit_is_left_out_and_its_neighbours_are_not() {
    let messages = [Message::new("a", b"1"), Message::new("a", b"22"), Message::new("a", b"3")];
    let framing =
        Framing { max_packet_size: 6, ..framing(Dialect::Mqtt311, &Terms::of(&messages[0], []), 0) };
    let mut out = Vec::new();
    assert_eq!(framing.encode(&messages, &mut out), 2);
    assert_eq!(out, b"\x30\x04\x00\x01a1\x30\x04\x00\x01a3");
    assert_eq!(decode::publish(Dialect::Mqtt311, whole(&out[..6]), "a").unwrap().qos, QoS::AtMostOnce);
}

fn check(frame: Frame<'_>) -> Result<(), Fault> {
    match frame.first_byte {
        decode::CONNECT => match decode::greeting(frame.body)? {
            (Greeting::Known(Dialect::Mqtt5), rest) => decode::connect(Dialect::Mqtt5, rest).map(drop),
            _ => Err(Fault::protocol("not MQTT 5")),
        },
        _ if frame.is_publish() => decode::publish(Dialect::Mqtt5, frame, "").map(drop),
        _ => decode::control(Dialect::Mqtt5, frame).map(drop),
    }
}

fn whole(bytes: &[u8]) -> Frame<'_> {
    let frame = decode::frame(bytes, usize::MAX).unwrap().unwrap();
    assert_eq!(frame.len, bytes.len());
    frame
}

fn encoded(packet: v5::Packet) -> Vec<u8> {
    packet.encode().unwrap().as_ref().to_vec()
}

fn framing(dialect: Dialect, terms: &Terms, packet_id: u16) -> Framing {
    Framing {
        recipient: None,
        dialect,
        max_packet_size: u32::MAX,
        terms: terms.clone(),
        packet_id,
        duplicate: false,
        alias: Alias::None,
    }
}

fn written(dialect: Dialect, message: &Message<'_>, terms: &Terms, packet_id: u16) -> Vec<u8> {
    let mut out = Vec::new();
    let framing = framing(dialect, terms, packet_id);
    assert_eq!(framing.encode(&[*message], &mut out), 1);
    let head = |max_packet_size| Framing { max_packet_size, ..framing.clone() }.head(message);
    assert_eq!([&head(out.len() as u32).unwrap(), message.payload].concat(), out);
    assert_eq!(head(out.len() as u32 - 1), None);
    out
}

fn any_packet() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![
        publish().prop_map(v5::Packet::Publish),
        connect().prop_map(v5::Packet::Connect),
        subscribe().prop_map(v5::Packet::Subscribe),
        pid().prop_map(|pid| v5::Packet::Puback(v5::Puback::new(pid, v5::PubackReasonCode::QuotaExceeded))),
    ]
    .prop_map(encoded)
}

fn text() -> impl Strategy<Value = Arc<str>> {
    vec(select(&['a', '/', ' ', 'é', '€', '🜁', '\u{FEFF}'][..]), 1..12)
        .prop_map(|text| String::from_iter(text).into())
}

fn topic() -> impl Strategy<Value = TopicName> {
    text().prop_map(|text| TopicName::try_from(&*text).unwrap())
}

fn binary() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..200).prop_map(Bytes::from)
}

fn pid() -> impl Strategy<Value = Pid> {
    (1..=u16::MAX).prop_map(|id| Pid::try_from(id).unwrap())
}

fn user_properties() -> impl Strategy<Value = Vec<v5::UserProperty>> {
    vec((text(), text()).prop_map(|(name, value)| v5::UserProperty { name, value }), 0..3)
}

prop_compose! {
    fn publish()(
        qos_pid in prop_oneof![Just(QosPid::Level0), pid().prop_map(QosPid::Level1), pid().prop_map(QosPid::Level2)],
        (retain, topic_name, payload) in (any::<bool>(), topic(), binary()),
        (message_expiry_interval, topic_alias) in (any::<Option<u32>>(), option::of(1..=u16::MAX)),
        (response_topic, correlation_data, content_type) in (option::of(topic()), option::of(binary()), option::of(text())),
        (payload_is_utf8, user_properties) in (option::of(Just(false)), user_properties())
    ) -> v5::Publish {
        let properties = v5::PublishProperties {
            payload_is_utf8, message_expiry_interval, topic_alias, response_topic, correlation_data,
            user_properties, content_type, subscription_id: None,
        };
        v5::Publish { dup: false, retain, qos_pid, topic_name, payload, properties }
    }
}

prop_compose! {
    fn will()(
        (qos, retain, topic_name, payload) in (select(&LEVELS[..]), any::<bool>(), topic(), binary()),
        (delay_interval, user_properties) in (any::<Option<u32>>(), user_properties())
    ) -> v5::LastWill {
        let properties = v5::WillProperties { delay_interval, user_properties, ..Default::default() };
        v5::LastWill { qos, retain, topic_name, payload, properties }
    }
}

prop_compose! {
    fn connect()(
        (clean_start, keep_alive, client_id) in (any::<bool>(), any::<u16>(), text()),
        (last_will, username, password) in (option::of(will()), option::of(text()), option::of(binary())),
        (session_expiry_interval, receive_max) in (any::<Option<u32>>(), option::of(1..=u16::MAX)),
        user_properties in user_properties()
    ) -> v5::Connect {
        let properties = v5::ConnectProperties { session_expiry_interval, receive_max, user_properties, ..Default::default() };
        v5::Connect { protocol: Protocol::V500, clean_start, keep_alive, properties, client_id, last_will, username, password }
    }
}

prop_compose! {
    fn request()(
        (filter, max_qos, no_local, retain_as_published) in (text(), select(&LEVELS[..]), any::<bool>(), any::<bool>()),
        retain_handling in (0..3_u8).prop_map(|handling| v5::RetainHandling::from_u8(handling).unwrap())
    ) -> (TopicFilter, v5::SubscriptionOptions) {
        let options = v5::SubscriptionOptions { max_qos, no_local, retain_as_published, retain_handling };
        (TopicFilter::try_from(&*format!("+/{filter}/#")).unwrap(), options)
    }
}

prop_compose! {
    fn subscribe()(
        (pid, topics, user_properties) in (pid(), vec(request(), 1..5), user_properties()),
        id in option::of(1..268_435_456_u32)
    ) -> v5::Subscribe {
        let subscription_id = id.map(|id| id.try_into().unwrap());
        v5::Subscribe { pid, topics, properties: v5::SubscribeProperties { subscription_id, user_properties } }
    }
}
