//! The messages that wait at one stage: for its answer, or for their sender's earlier ones.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use hashbrown::{HashMap, hash_map::Entry};

use super::{Traveller, question};
use crate::{
    broker::{NodeId, losses::Losses},
    store::OwnerId,
};

/// How long a stage may leave a message unanswered, once it has answered those before it.
const PATIENCE: Duration = Duration::from_secs(5);

/// A session, which of its connections, and its node unless that is this one.
pub type Connection = (OwnerId, u32, Option<NodeId>);

pub struct Station {
    /// Who has been asked. No other connection has seen the questions.
    pub asked: Option<Connection>,
    pub losses: Losses,
    /// In the order of their numbers. The first is unanswered.
    slots: VecDeque<Slot>,
    first: u64,
    /// The numbers of each sender's messages.
    lanes: HashMap<u64, VecDeque<u64>>,
    /// When a message before the first was last answered.
    progress: Instant,
    messages: usize,
    message_bytes: usize,
}

struct Slot {
    traveller: Option<Traveller>,
    is_answered: bool,
    /// When it was asked about, or answered.
    touched: Option<Instant>,
}

impl Station {
    pub fn new(now: Instant) -> Self {
        let (asked, losses, slots, lanes) = Default::default();
        // An answer that a client kept from an earlier run must not fit.
        let first = fastrand::u64(..1 << 63);
        Self { asked, losses, slots, first, lanes, progress: now, messages: 0, message_bytes: 0 }
    }

    pub fn messages(&self) -> usize {
        self.messages
    }

    pub fn bytes(&self) -> usize {
        self.message_bytes + self.slots.len() * size_of::<Slot>()
    }

    pub fn next_number(&self) -> u64 {
        self.first + self.slots.len() as u64
    }

    /// Whether an earlier message of the same sender is here.
    pub fn is_blocked(&self, traveller: &Traveller) -> bool {
        self.lanes.contains_key(&traveller.journey.plan.lane)
    }

    /// Keeps a message that the stage was asked about at `asked_at`, or else one that is blocked.
    pub fn keep(&mut self, traveller: Traveller, asked_at: Option<Instant>) {
        let number = self.next_number();
        self.lanes.entry(traveller.journey.plan.lane).or_default().push_back(number);
        self.messages += 1;
        self.message_bytes += size(&traveller);
        self.slots.push_back(Slot {
            traveller: Some(traveller),
            is_answered: asked_at.is_none(),
            touched: asked_at,
        });
    }

    /// Settles an unanswered message, and adds those that may go on to `moving`. With no payload
    /// it goes no further, and is returned.
    pub fn settle(
        &mut self,
        number: u64,
        payload: Option<&[u8]>,
        answered_at: Option<Instant>,
        moving: &mut VecDeque<Traveller>,
    ) -> Option<Traveller> {
        let at = usize::try_from(number.checked_sub(self.first)?).ok()?;
        let slot = self.slots.get_mut(at).filter(|slot| !slot.is_answered)?;
        (slot.is_answered, slot.touched) = (true, answered_at);
        let traveller = slot.traveller.as_mut()?;
        let lane = traveller.journey.plan.lane;
        self.message_bytes -= size(traveller);
        let stopped = if let Some(payload) = payload {
            question::amend(&mut traveller.journey.message, payload);
            self.message_bytes += size(traveller);
            None
        } else {
            self.messages -= 1;
            slot.traveller.take()
        };
        self.clear_lane(lane, moving);
        while let Some(slot) = self.slots.pop_front_if(|slot| slot.is_answered) {
            self.first += 1;
            self.progress = self.progress.max(slot.touched.unwrap_or(self.progress));
        }
        stopped
    }

    /// The number of the oldest unanswered message.
    pub fn oldest(&self) -> Option<u64> {
        (!self.slots.is_empty()).then_some(self.first)
    }

    pub fn is_overdue(&self, now: Instant) -> bool {
        let asked_at = self.slots.front().and_then(|slot| slot.touched);
        asked_at.is_some_and(|asked_at| now >= asked_at.max(self.progress) + PATIENCE)
    }

    /// Gives memory back, if nothing waits.
    pub fn shrink(&mut self) {
        if self.slots.is_empty() {
            (self.slots, self.lanes) = Default::default();
        }
    }

    fn clear_lane(&mut self, lane: u64, moving: &mut VecDeque<Traveller>) {
        let Entry::Occupied(mut numbers) = self.lanes.entry(lane) else { return };
        let at = |number: u64| (number - self.first) as usize;
        while let Some(number) = numbers.get_mut().pop_front_if(|number| self.slots[at(*number)].is_answered)
        {
            if let Some(mut traveller) = self.slots[at(number)].traveller.take() {
                self.messages -= 1;
                self.message_bytes -= size(&traveller);
                traveller.journey.passed += 1;
                moving.push_back(traveller);
            }
        }
        if numbers.get().is_empty() {
            numbers.remove();
        }
    }
}

fn size(traveller: &Traveller) -> usize {
    traveller.journey.message.size()
}
