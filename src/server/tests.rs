//! What only a test inside the process can bring about.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use bytes::BytesMut;
use mqttbytes::{
    Error, QoS,
    v4::{self, Connect, Packet, PubAck, PubComp, PubRec, PubRel, Publish, Subscribe},
};

use crate::{config::Source, transport::workers::Home};

const PATIENCE: Duration = Duration::from_secs(40);

/// A client with a persistent session.
struct Client(TcpStream, BytesMut);

/// Each message makes both connections wait for the disk, and each wait may span a move.
#[test]
fn connections_lose_no_message_and_no_wake_as_they_move_between_workers() {
    let directory = tempfile::tempdir().unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (http, data_dir) = ("127.0.0.1:0".parse().ok(), Some(directory.path().into()));
    thread::spawn(move || super::run(Source { file: None, listen: Some(address), http, data_dir }));
    let (mut publisher, mut reader) = (Client::connect(address, "pub"), Client::connect(address, "sub"));
    reader.send(|out| Subscribe { pkid: 1, ..Subscribe::new("house/t", QoS::ExactlyOnce) }.write(out));
    assert!(matches!(reader.receive(), Packet::SubAck(_)));

    let mut random = fastrand::Rng::with_seed(16);
    let mut shake = |client: &mut Client| {
        (if random.bool() { Home::Lead } else { Home::Pool }).call(2).unwrap();
        client.send(|out| v4::PingReq.write(out));
    };
    for pkid in 1..=100 {
        let qos = if pkid % 2 == 0 { QoS::AtLeastOnce } else { QoS::ExactlyOnce };
        publisher.send(|out| Publish { pkid, ..Publish::new("house/t", qos, pkid.to_string()) }.write(out));
        shake(&mut publisher);
        shake(&mut reader);
        let Packet::Publish(message) = reader.receive() else { panic!("expected message {pkid}") };
        assert_eq!(message.payload, pkid.to_string());
        if qos == QoS::AtLeastOnce {
            assert_eq!(publisher.receive(), Packet::PubAck(PubAck::new(pkid)));
            reader.send(|out| PubAck::new(message.pkid).write(out));
            continue;
        }
        assert_eq!(publisher.receive(), Packet::PubRec(PubRec::new(pkid)));
        publisher.send(|out| PubRel::new(pkid).write(out));
        reader.send(|out| PubRec::new(message.pkid).write(out));
        shake(&mut reader);
        assert_eq!(reader.receive(), Packet::PubRel(PubRel::new(message.pkid)));
        reader.send(|out| PubComp::new(message.pkid).write(out));
        assert_eq!(publisher.receive(), Packet::PubComp(PubComp::new(pkid)));
    }
}

impl Client {
    fn connect(address: SocketAddr, id: &str) -> Self {
        let tries = (0..PATIENCE.as_millis()).inspect(|_| thread::sleep(Duration::from_millis(1)));
        let socket = tries.into_iter().find_map(|_| TcpStream::connect(address).ok()).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut client = Self(socket, BytesMut::new());
        client.send(|out| Connect { clean_session: false, keep_alive: 0, ..Connect::new(id) }.write(out));
        assert!(matches!(client.receive(), Packet::ConnAck(_)));
        client
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> Result<usize, Error>) {
        let mut packet = BytesMut::new();
        write(&mut packet).unwrap();
        self.0.write_all(&packet).unwrap();
    }

    /// The next packet that is not a PINGRESP.
    fn receive(&mut self) -> Packet {
        loop {
            match v4::read(&mut self.1, 1024) {
                Ok(Packet::PingResp) => {}
                Err(Error::InsufficientBytes(_)) => {
                    let mut byte = [0];
                    self.0.read_exact(&mut byte).unwrap();
                    self.1.extend(byte);
                }
                packet => return packet.unwrap(),
            }
        }
    }
}
