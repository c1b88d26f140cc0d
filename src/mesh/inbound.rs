//! Giving one peer's records to the broker, in order.

use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    holdings::{Holding, Holdings},
    node::Node,
    notes::Key,
    peer::{Frame, Peer},
    record::Record,
};
use crate::{
    broker::{Mesh, Reply},
    store::Ticket,
};

/// Frames that wait for one commit.
const FRAMES_A_ROUND: usize = 64;

impl Node {
    pub async fn take_from(&'static self, peer: &'static Peer, mut inbox: UnboundedReceiver<Frame>) {
        let mut frames = Vec::new();
        while inbox.recv_many(&mut frames, FRAMES_A_ROUND).await > 0 {
            let (mut ticket, mut last) = Default::default();
            for frame in frames.drain(..) {
                ticket = self.take_frame(peer, &frame).max(ticket);
                last = Some((frame.life, frame.end));
                // Subscribers write what they got while it is still in the cache.
                tokio::task::yield_now().await;
            }
            self.until_durable(ticket).await;
            last.into_iter().for_each(|(life, end)| peer.mark_taken(life, end));
        }
    }

    /// What a frame stores reaches the disk in one commit with the stream's position, so that after a
    /// crash it is either sent again or passed over.
    fn take_frame(&'static self, peer: &'static Peer, frame: &Frame) -> Ticket {
        let _hold = self.broker.store().hold();
        let (mut rest, mut ticket) = (&frame.bytes[..], Ticket::default());
        while !rest.is_empty() {
            let Ok((record, after)) = postcard::take_from_bytes(rest) else {
                tracing::error!("node {} sent records that cannot be read; they are passed over", peer.id);
                break;
            };
            ticket = ticket.max(self.take_record(peer, record));
            rest = after;
        }
        if ticket == Ticket::default() {
            return ticket;
        }
        self.note(&Key::Stream(peer.id), Some(&(frame.life, frame.end)))
    }

    fn take_record(&'static self, peer: &'static Peer, record: Record<'_>) -> Ticket {
        match record {
            Record::Run(origin, messages) => {
                peer.received.fetch_add(if origin.is_copy { 0 } else { messages.len() as u64 }, Relaxed);
                return self.broker.publish_from(&origin, &messages);
            }
            Record::Holdings(list) => {
                let mut holdings = Holdings::default();
                list.into_iter().for_each(|holding| holdings.apply(holding));
                let claims = holdings.sessions.clone();
                *peer.holdings.write() = holdings;
                claims.iter().for_each(|(identity, claim)| self.weigh_claim(peer, identity, *claim));
                self.settle_bindings();
                self.moves.changed.notify_waiters();
                if peer.is_reachable() && !peer.has_greeted.swap(true, Relaxed) {
                    tracing::info!("node {} joined", peer.id);
                    self.note(&Key::Acquaintance(peer.id), Some(&true));
                }
            }
            Record::Holding(holding) => {
                peer.holdings.write().apply(holding.clone());
                match holding {
                    Holding::Session(identity, claim) => {
                        claim.inspect(|claim| self.weigh_claim(peer, &identity, *claim));
                        self.moves.changed.notify_waiters();
                    }
                    Holding::Binding(..) => self.settle_bindings(),
                    Holding::Group(..) | Holding::Share(..) => {}
                }
            }
            Record::Hello => self.greet(peer),
            Record::Declaration(declaration) => self.take_declaration(declaration.into_owned()),
            Record::Question(stage, number, question) => {
                if let Err(loss) = self.broker.take_question(stage, question) {
                    self.reply(peer.id, Reply { stage, number, outcome: Err(loss) });
                }
            }
            Record::Reply(reply) => self.broker.take_reply(peer.id, &reply),
            Record::Move(of, step) => return self.take_step(peer, of, step),
        }
        Ticket::default()
    }
}
