//! The soak's traffic: topics that each count up from 0 at QoS 1, and some noise at QoS 0.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use crate::support::*;

pub const NOISE: &str = "noise/bulk";
pub const WILLS: &str = "feed/wills";
const END: &str = "feed/end";

const MESSAGES_A_ROUND: usize = 20;
const BETWEEN_ROUNDS: Duration = Duration::from_millis(25);

/// Message `n` of the run is number `n / count` of feed `n % count`.
pub struct Feeds {
    pub address: SocketAddr,
    pub count: usize,
    begun: AtomicUsize,
    acknowledged: AtomicUsize,
}

impl Feeds {
    pub fn new(address: SocketAddr, count: usize) -> Self {
        Self { address, count, begun: 0.into(), acknowledged: 0.into() }
    }

    pub fn topic(feed: usize) -> String {
        format!("feed/{feed}")
    }

    pub fn published(&self) -> usize {
        self.acknowledged.load(SeqCst)
    }

    /// The feed's first number that has not set out yet.
    pub fn unsent(&self, feed: usize) -> usize {
        self.share_of(feed, self.begun.load(SeqCst))
    }

    /// The feed's first number that the broker has not vouched for yet.
    pub fn unacknowledged(&self, feed: usize) -> usize {
        self.share_of(feed, self.published())
    }

    pub fn publish_until(&self, is_over: impl Fn() -> bool) {
        let mut publisher = Client::connect(Client::dial(self.address), "publisher");
        let message = |n| Message::numbered(Self::topic(n % self.count), n / self.count, n % 300).qos(1);
        while !is_over() {
            let first = self.begun.fetch_add(MESSAGES_A_ROUND, SeqCst);
            let noise = Message::numbered(NOISE, 0, 8 * KIB);
            publisher.publish_all((first..first + MESSAGES_A_ROUND).map(message).chain([noise]));
            self.acknowledged.fetch_add(MESSAGES_A_ROUND, SeqCst);
            sleep(BETWEEN_ROUNDS);
        }
        publisher.publish(Message::new(END, "").qos(1));
    }

    /// Reads every message, once and in order, until the last. Returns how many wills were among them.
    pub fn read_all(&self, mut reader: Client) -> usize {
        let (mut next, mut wills) = (0, 0);
        loop {
            let message = reader.message();
            match message.topic.as_str() {
                END => break,
                WILLS => wills += 1,
                topic => {
                    assert_eq!(
                        (topic, message.number()),
                        (&*Self::topic(next % self.count), next / self.count)
                    );
                    next += 1;
                }
            }
        }
        assert_eq!(next, self.published());
        wills
    }

    fn share_of(&self, feed: usize, messages: usize) -> usize {
        messages.saturating_sub(feed).div_ceil(self.count)
    }
}
