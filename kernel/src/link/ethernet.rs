//! The network card, as smoltcp wants to see it.

use alloc::vec::Vec;

use smoltcp::{
    phy::{Device, DeviceCapabilities, RxToken, TxToken},
    time::Instant,
};

use crate::arch::nic::Nic;

const LARGEST_FRAME: usize = 1514;

pub struct Ethernet(pub Nic);

pub struct Received(Vec<u8>);

pub struct Sender<'a>(&'a mut Nic);

impl Device for Ethernet {
    type RxToken<'a> = Received;
    type TxToken<'a> = Sender<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Received, Sender<'_>)> {
        let buffer = self.0.receive().ok()?;
        let frame = buffer.packet().to_vec();
        self.0.recycle_rx_buffer(buffer).expect("the buffer's place is still free");
        Some((Received(frame), Sender(&mut self.0)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Sender<'_>> {
        self.0.can_send().then_some(Sender(&mut self.0))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = LARGEST_FRAME;
        capabilities
    }
}

impl RxToken for Received {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for Sender<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        let mut buffer = self.0.new_tx_buffer(length);
        let result = write(buffer.packet_mut());
        // TCP sends a lost frame again.
        let _ = self.0.send(buffer);
        result
    }
}
