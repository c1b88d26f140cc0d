//! One TCP connection to the broker, through QEMU's user-mode network.

use alloc::{vec, vec::Vec};
use core::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::{
    iface::{Config, Interface, SocketHandle, SocketSet},
    socket::tcp::{Socket, SocketBuffer, State},
    time::Instant,
    wire::{EthernetAddress, IpCidr},
};
use xinu_rules::link::Broken;

use super::ethernet::Ethernet;
use crate::arch::{nic, timer};

const GUEST: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
/// The gateway, which also stands for the host's 127.0.0.1.
const HOST: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
const BUFFER: usize = 32 * 1024;
const FIRST_PORT: u16 = 49152;

pub struct Tcp {
    ethernet: Ethernet,
    interface: Interface,
    sockets: SocketSet<'static>,
    socket: SocketHandle,
    broker: SocketAddrV4,
    port: u16,
}

impl Tcp {
    pub fn new(mut broker: SocketAddrV4) -> Self {
        if *broker.ip() == Ipv4Addr::LOCALHOST {
            broker.set_ip(HOST);
        }
        let mut ethernet = Ethernet(nic::find().expect("the link needs a virtio network card"));
        let config = Config::new(EthernetAddress(ethernet.0.mac_address()).into());
        let mut interface = Interface::new(config, &mut ethernet, now());
        interface.update_ip_addrs(|addresses| addresses.extend([IpCidr::new(GUEST.into(), 24)]));
        interface.routes_mut().add_default_ipv4_route(HOST).expect("room for one route");

        let mut socket = Socket::new(SocketBuffer::new(vec![0; BUFFER]), SocketBuffer::new(vec![0; BUFFER]));
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(None);
        let mut sockets = SocketSet::new(Vec::new());
        let socket = sockets.add(socket);
        Self { ethernet, interface, sockets, socket, broker, port: FIRST_PORT }
    }

    /// Starts a connection, from a new port so that nothing left of the last is taken for part of it.
    pub fn connect(&mut self) {
        self.port = self.port.checked_add(1).unwrap_or(FIRST_PORT);
        let socket = self.sockets.get_mut::<Socket>(self.socket);
        socket.connect(self.interface.context(), self.broker, self.port).expect("a broker's address");
    }

    pub fn abort(&mut self) {
        self.socket().abort();
        self.poll();
    }

    /// Exchanges frames with the card.
    pub fn poll(&mut self) {
        self.interface.poll(now(), &mut self.ethernet, &mut self.sockets);
    }

    /// Hands what has arrived to `take`, and says whether there was any.
    pub fn receive(&mut self, take: impl FnOnce(&[u8])) -> Result<bool, Broken> {
        let socket = self.socket();
        if !socket.can_recv() {
            let is_alive = matches!(socket.state(), State::SynSent | State::Established);
            return if is_alive { Ok(false) } else { Err(Broken::Closed) };
        }
        socket.recv(|bytes| (bytes.len(), take(bytes))).map(|()| true).or(Err(Broken::Closed))
    }

    /// Sends as much of `bytes` as there is room for, and leaves the rest.
    pub fn send(&mut self, bytes: &mut Vec<u8>) {
        // A socket that is not connected takes nothing, and `receive` reports one that has closed.
        bytes.drain(..self.socket().send_slice(bytes).unwrap_or(0));
        self.poll();
    }

    fn socket(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(self.socket)
    }
}

fn now() -> Instant {
    Instant::from_millis(timer::now().cast_signed())
}
