//! PUBACK and PUBREC: what they say, and those that wait for a chain of stages to end.

use std::{collections::VecDeque, task::Waker};

use crate::{
    broker::{Promise, Receipt, Verdict},
    message::QoS,
    wire::{
        Dialect,
        mqtt::{
            Code, Fault,
            encode::{PubAckReason, Reply},
        },
    },
};

/// A QoS 1 or 2 PUBLISH that has to be acknowledged.
#[derive(Clone, Copy)]
pub struct Owed {
    pub id: u16,
    pub qos: QoS,
}

/// Messages that are at stages, and those published after them, in order.
#[derive(Default)]
pub struct Receipts(VecDeque<(Owed, Expected)>);

pub enum Expected {
    Known(Receipt),
    Promised(Promise),
}

impl Owed {
    #[inline]
    pub fn reply(self, verdict: Verdict, dialect: Dialect) -> Result<Reply, Fault> {
        let reason = match verdict {
            Verdict::Taken => PubAckReason::Success,
            Verdict::NoReceivers => PubAckReason::NoMatchingSubscribers,
            Verdict::Denied => PubAckReason::NotAuthorized,
            // Any acknowledgement in MQTT 3 would say that it is safe.
            Verdict::Unstored(loss) | Verdict::Stranded(loss) if dialect != Dialect::Mqtt5 => {
                let reason = format!("its messages are refused: {}", loss.explanation());
                return Err(Fault::new(Code::QuotaExceeded, reason));
            }
            Verdict::Refused | Verdict::Unstored(_) => PubAckReason::QuotaExceeded,
            Verdict::Stranded(_) | Verdict::Travelling => PubAckReason::ImplementationSpecificError,
        };
        let id = self.id;
        Ok(if self.qos == QoS::AtLeastOnce {
            Reply::PubAck { id, reason }
        } else {
            Reply::PubRec { id, reason }
        })
    }
}

impl Receipts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, owed: Owed, expected: Expected) {
        self.0.push_back((owed, expected));
    }

    /// The first, if it is known. If not, `waker` is woken when it is.
    pub fn poll(&mut self, waker: &Waker) -> Option<(Owed, Receipt)> {
        let receipt = match &self.0.front()?.1 {
            Expected::Known(receipt) => *receipt,
            Expected::Promised(promise) => promise.poll(waker)?,
        };
        self.0.pop_front().map(|(owed, _)| (owed, receipt))
    }
}
