//! What a QoS 1 or 2 publisher waits for: the end of its message's journey, or for a broadcast, of all.

use std::{mem, sync::Arc, task::Waker};

use parking_lot::Mutex;

use super::journey::Journey;
use crate::broker::{Receipt, Verdict};

#[derive(Clone)]
pub struct Promise(Arc<Shared>);

struct Shared {
    once: Option<u16>,
    state: Mutex<State>,
}

struct State {
    /// The journeys that have not ended.
    open: usize,
    receipt: Receipt,
    is_kept: bool,
    waker: Option<Waker>,
    /// At QoS 2, the journeys that have ended well and wait for the others.
    gathered: Vec<Journey>,
    /// Those made for the same QoS 2 message when it was sent again.
    followers: Vec<Promise>,
}

impl Promise {
    /// The receipt, which is never `Travelling`. Until there is one, `waker` is woken when there is.
    pub fn poll(&self, waker: &Waker) -> Option<Receipt> {
        let mut state = self.0.state.lock();
        if !state.is_kept {
            state.waker = Some(waker.clone());
        }
        state.is_kept.then_some(state.receipt)
    }

    pub(super) fn new(once: Option<u16>) -> Self {
        let (waker, gathered, followers) = Default::default();
        let state = State {
            open: 1,
            receipt: Verdict::NoReceivers.into(),
            is_kept: false,
            waker,
            gathered,
            followers,
        };
        Self(Arc::new(Shared { once, state: Mutex::new(state) }))
    }

    /// The packet identifier of a QoS 2 message.
    pub(super) fn once(&self) -> Option<u16> {
        self.0.once
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn add_journey(&self) {
        self.0.state.lock().open += 1;
    }

    pub(super) fn add_follower(&self, follower: Self) {
        let followers = &mut self.0.state.lock().followers;
        // The connections that waited for the others have gone.
        followers.retain(|follower| Arc::strong_count(&follower.0) > 1);
        followers.push(follower);
    }

    pub(super) fn gather(&self, journey: Journey) {
        self.0.state.lock().gathered.push(journey);
    }

    /// Ends one journey. After the last, returns what they come to and those that were gathered.
    pub(super) fn end_journey(&self, receipt: Receipt) -> Option<(Receipt, Vec<Journey>)> {
        let mut state = self.0.state.lock();
        state.receipt = merge(state.receipt, receipt);
        state.open -= 1;
        (state.open == 0).then(|| (state.receipt, mem::take(&mut state.gathered)))
    }

    pub(super) fn keep(&self, receipt: Receipt) {
        let mut state = self.0.state.lock();
        (state.receipt, state.is_kept) = (receipt, true);
        let (waker, followers) = (state.waker.take(), mem::take(&mut state.followers));
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        followers.iter().for_each(|follower| follower.keep(receipt));
    }
}

/// One receipt for two parts of a broadcast. A part that may yet be sent again outweighs one that was taken.
pub(super) fn merge(a: Receipt, b: Receipt) -> Receipt {
    let weight = |verdict: &Verdict| match verdict {
        Verdict::NoReceivers | Verdict::Travelling => 0,
        Verdict::Denied => 1,
        Verdict::Refused => 2,
        Verdict::Taken => 3,
        Verdict::Unstored(_) | Verdict::Stranded(_) => 4,
    };
    Receipt { verdict: std::cmp::max_by_key(a.verdict, b.verdict, weight), ticket: a.ticket.max(b.ticket) }
}
