//! A connection with no socket.

use std::task::{Context, Waker};

use mqtt_proto::{Pid, QoS, v5};
use topic16::internals::{Ending, Intake, Mqtt, Protocol, Sending, Visitor};

use crate::{
    mqtt_packets,
    rig::{self, DOOR, RUNTIME},
};

pub struct Line<P: Protocol> {
    protocol: P,
    unread: Vec<u8>,
    sending: Sending,
    output: Vec<u8>,
    /// Why it has ended.
    ending: Option<String>,
}

impl<P: Protocol> Line<P> {
    pub fn open() -> Self {
        let visitor = Visitor { address: ([127, 0, 0, 1], 1).into(), certified_user: None };
        let (unread, sending, output, ending) = Default::default();
        Self { protocol: P::new(&DOOR, visitor), unread, sending, output, ending }
    }

    /// Returns once the protocol has done all that it can with these bytes.
    pub fn send(&mut self, bytes: &[u8]) {
        let _runtime = RUNTIME.enter();
        self.unread.extend_from_slice(bytes);
        if self.ending.is_none()
            && let Err(ending) = self.run()
        {
            self.end(ending);
        }
    }

    /// What the broker has written since the last call.
    pub fn receive(&mut self) -> Vec<u8> {
        rig::run_tasks();
        self.send(&[]);
        std::mem::take(&mut self.output)
    }

    /// Closes it, unless the broker has. Returns why it ended.
    pub fn close(&mut self) -> String {
        self.ending.clone().unwrap_or_else(|| {
            self.end(Ending::Closed);
            self.close()
        })
    }

    fn run(&mut self) -> Result<(), Ending> {
        loop {
            self.protocol.poll_output(&mut Context::from_waker(Waker::noop()), &mut self.sending)?;
            if self.write() > 0 || self.protocol.intake() != Intake::Open {
                continue;
            }
            if self.unread.is_empty() {
                return Ok(());
            }
            match self.protocol.handle_input(&self.unread)? {
                0 if self.protocol.intake() == Intake::Open => return Ok(()),
                taken => drop(self.unread.drain(..taken)),
            }
        }
    }

    fn write(&mut self) -> usize {
        let before = self.output.len();
        self.sending.slices().for_each(|slice| self.output.extend_from_slice(&slice));
        self.sending.advance(self.output.len() - before);
        self.output.len() - before
    }

    fn end(&mut self, ending: Ending) {
        self.ending = Some(ending.to_string());
        self.protocol.handle_end(ending, &mut self.sending);
        self.write();
    }
}

impl Line<Mqtt> {
    /// An MQTT 5 client that has been admitted.
    pub fn client() -> Self {
        let mut line = Self::open();
        line.exchange(v5::Connect::new("".into(), 0));
        line
    }

    /// Whether the subscription is granted. The filter is a valid one.
    pub fn subscribe(&mut self, filter: &str) -> bool {
        let request = (filter.try_into().unwrap(), v5::SubscriptionOptions::new(QoS::Level0));
        match &self.exchange(v5::Subscribe::new(Pid::default(), vec![request]))[..] {
            [v5::Packet::Suback(ack)] => ack.topics == [v5::SubscribeReasonCode::GrantedQoS0],
            other => panic!("expected SUBACK for {filter:?}, got {other:?}"),
        }
    }

    pub fn exchange(&mut self, packet: impl Into<v5::Packet>) -> Vec<v5::Packet> {
        self.send(packet.into().encode().unwrap().as_ref());
        self.packets()
    }

    pub fn packets(&mut self) -> Vec<v5::Packet> {
        mqtt_packets(&self.receive())
    }
}

impl<P: Protocol> Drop for Line<P> {
    fn drop(&mut self) {
        self.close();
    }
}
