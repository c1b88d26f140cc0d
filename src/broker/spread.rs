//! Spreading messages over the members of a shared group, or of several that count as one.

use super::{
    backlog::Backlog,
    delivery::{Outcome, Parcel},
    run::{Encodings, Run},
    share::{Member, Share},
};
use crate::{
    access::Access,
    message::{Message, QoS, Terms},
    metrics::Loss,
    store::OwnerId,
};

/// Cuts a QoS 0 run into even parts, one for each member that can take it. `in_turn` lists the
/// members, from the one whose turn it is. What all are too full for is counted against `backlog`.
pub fn spread<'a, I: Iterator<Item = &'a Member>>(
    mut messages: &[Message<'_>],
    members: usize,
    in_turn: impl Fn() -> I,
    backlog: &Backlog,
    access: &Access,
    publisher: Option<OwnerId>,
) -> Outcome {
    let (mut outcome, encodings) = (Outcome::default(), &mut Encodings::default());
    let mut parts = members;
    while let Some(first) = messages.first() {
        let part = &messages[..messages.len().div_ceil(parts.max(1))];
        parts = parts.saturating_sub(1);
        let mut is_any_full = false;
        let taken = in_turn().filter(|member| member.accepts(access, first.path, publisher)).find_map(
            |Member { session, subscription, tap }| {
                let mut state = session.lock();
                if session.is_full(state.link.as_ref()?) {
                    is_any_full = true;
                    return None;
                }
                let run = &mut Run::new(part, encodings);
                let Some(tap) = tap else {
                    let terms = Terms::of(first, [subscription]);
                    let outcome = session.deliver(&mut state, run, terms, &mut Parcel::default(), None);
                    return outcome.is_taken().then_some(part.len());
                };
                let room = tap.room();
                tap.deliver(&mut state, run).is_taken().then_some(room.min(part.len()))
            },
        );
        if taken.is_some() {
            outcome.merge(Outcome::all_taken(Default::default()));
        }
        if taken.is_none() && is_any_full {
            outcome.refused = Some(Loss::OutboxFull);
            backlog.lose(&mut backlog.lock(), Loss::OutboxFull, part.len());
        }
        messages = &messages[taken.unwrap_or(part.len())..];
    }
    outcome
}

/// Delivers a run to the matching groups that have taps among their members. Those of one name are
/// one NATS queue, whatever their filters, so each message goes to one member of them all.
pub fn deliver_to_queues(
    shares: &mut [&Share],
    messages: &[Message<'_>],
    parcel: &mut Parcel,
    access: &Access,
    publisher: Option<OwnerId>,
) -> Outcome {
    shares.sort_unstable_by_key(|share| share.name());
    let mut outcome = Outcome::default();
    for queue in shares.chunk_by(|a, b| a.name() == b.name()) {
        let members = queue.iter().map(|share| share.members.len()).sum();
        // Which groups meet depends on the path, so they keep no common turn.
        let in_turn = || {
            let all = queue
                .iter()
                .flat_map(|share| share.members.entries().iter().map(move |(_, member)| (share, member)));
            all.cycle().skip(fastrand::usize(..members)).take(members)
        };
        outcome.merge(match queue {
            [only] => only.deliver(messages, parcel, access, publisher),
            _ if messages[0].qos == QoS::AtMostOnce => {
                let in_turn = || in_turn().map(|(_, member)| member);
                spread(messages, members, in_turn, &queue[0].backlog, access, publisher)
            }
            _ => in_turn().next().map_or_else(Outcome::default, |(share, _)| {
                share.deliver(messages, parcel, access, publisher)
            }),
        });
    }
    outcome
}
