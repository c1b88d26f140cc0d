//! What a publisher is told of its message.

use super::delivery::Outcome;
use crate::{metrics::Loss, store::Ticket};

/// What to tell a publisher, once the ticket is durable.
#[derive(Debug, Clone, Copy)]
pub struct Receipt {
    pub verdict: Verdict,
    pub ticket: Ticket,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Taken,
    NoReceivers,
    /// Every receiver was at a limit of its own.
    Refused,
    Denied,
    /// It has to be stored and cannot be, so nobody got it and it must not be acknowledged.
    Unstored(Loss),
    /// It has stages to pass. At QoS 1 and 2, `Batch::take_promise` has the receipt to come.
    Travelling,
    /// It did not get past a stage.
    Stranded(Loss),
}

impl Receipt {
    /// For the message at a place in a run.
    #[inline]
    pub(super) fn of(outcome: Outcome, place: usize) -> Self {
        let verdict = match outcome.refused {
            _ if outcome.is_taken_at(place) => Verdict::Taken,
            Some(Loss::StoreFull) => Verdict::Unstored(Loss::StoreFull),
            Some(_) => Verdict::Refused,
            None => Verdict::NoReceivers,
        };
        Self { verdict, ticket: outcome.ticket }
    }
}

impl From<Verdict> for Receipt {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, ticket: Ticket::default() }
    }
}
