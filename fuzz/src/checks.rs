//! What must hold of the broker whatever a client sends.

use mqtt_proto::v5::Packet;
use topic16::internals::{Nats, Protocol};

use crate::{BROKER, Line, nats_operations, rig};

/// What came of a client's input.
#[derive(Debug, PartialEq)]
struct Outcome {
    ending: String,
    heard_in_mqtt: Vec<Packet>,
    heard_in_nats: Vec<u8>,
}

/// Sends `input` at once, and again in pieces. The connection must end alike, and subscribers in both
/// protocols must hear the same. Returns what the client was sent each time.
pub fn assert_split_makes_no_difference<P: Protocol>(input: &[u8], piece_len: usize) -> [Vec<u8>; 2] {
    let (at_once, first) = play::<P>([input]);
    let (in_pieces, second) = play::<P>(input.chunks(piece_len));
    assert_eq!(at_once, in_pieces);
    [first, second]
}

/// Once every client has left, the broker holds nothing.
pub fn assert_idle() {
    rig::run_tasks();
    assert_eq!(BROKER.gauges(), Default::default());
    assert_eq!(BROKER.messages_at_stages(), 0);
}

fn play<'a, P: Protocol>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (Outcome, Vec<u8>) {
    let (mut mqtt, mut nats, mut client) = (Line::client(), Line::<Nats>::open(), Line::<P>::open());
    assert!(mqtt.subscribe("#"));
    nats.send(b"CONNECT {\"headers\":true}\r\nSUB > 1\r\n");

    pieces.into_iter().for_each(|piece| client.send(piece));
    let ending = client.close();

    let (mut heard_in_mqtt, heard_in_nats) = (mqtt.packets(), nats.receive());
    nats_operations(&heard_in_nats);
    for packet in &mut heard_in_mqtt {
        let Packet::Publish(publish) = packet else { panic!("a bystander was sent {packet:?}") };
        // What is left of it depends on the clock.
        publish.properties.message_expiry_interval = None;
    }
    drop((mqtt, nats));
    assert_idle();
    (Outcome { ending, heard_in_mqtt, heard_in_nats }, client.receive())
}
