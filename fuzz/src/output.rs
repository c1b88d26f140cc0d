//! Reads what the broker writes, with none of its code, and panics at whatever is malformed.

use mqtt_proto::v5::{ErrorV5, Packet, PropertyId};

/// The MQTT 5 packets in `bytes`, less the two kinds that are lawful and that mqtt-proto refuses.
pub fn mqtt_packets(mut bytes: &[u8]) -> Vec<Packet> {
    let mut packets = Vec::new();
    while !bytes.is_empty() {
        let header = mqtt_proto::v5::Header::decode(bytes).unwrap();
        let packet =
            bytes.split_off(..mqtt_proto::total_len(header.remaining_len as usize).unwrap()).unwrap();
        match Packet::decode(packet) {
            Ok(Some(packet)) => packets.push(packet),
            Err(
                ErrorV5::InvalidPayloadFormat
                | ErrorV5::DuplicatedProperty(PropertyId::SubscriptionIdentifier),
            ) => {}
            other => panic!("the broker wrote {packet:02X?}: {other:?}"),
        }
    }
    packets
}

/// The NATS operations in `bytes`, each with its payload.
pub fn nats_operations(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut operations = Vec::new();
    while !bytes.is_empty() {
        let line_len = bytes.iter().position(|&byte| byte == b'\n').expect("a whole line") + 1;
        let line = String::from_utf8_lossy(&bytes[..line_len]);
        let words: Vec<_> = line.strip_suffix("\r\n").expect("CRLF").split([' ', '\t', '\r']).collect();
        let size = |word: &str| word.parse::<usize>().unwrap();
        let body_len = match words[..] {
            ["+OK" | "PONG"] | ["-ERR", _, ..] => 0,
            _ if words.contains(&"") => panic!("an argument is empty in {line:?}"),
            ["MSG", _, _, len] | ["MSG", _, _, _, len] => size(len) + 2,
            ["HMSG", _, _, headers, len] | ["HMSG", _, _, _, headers, len] if size(headers) <= size(len) => {
                size(len) + 2
            }
            _ => panic!("the broker wrote {line:?}"),
        };
        let operation = bytes.split_off(..line_len + body_len).expect("a whole payload");
        assert!(operation.ends_with(b"\r\n"), "the payload is not as long as {line:?} says");
        operations.push(operation);
    }
    operations
}
