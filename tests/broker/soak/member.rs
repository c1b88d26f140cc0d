//! One client of the soak's crowd. It behaves badly, and still has a right to every message of its feed.

use std::io::Write;
use std::net::TcpStream;

use fastrand::Rng;

use super::feeds::{Feeds, NOISE, WILLS};
use crate::support::*;

/// It reads on at least one visit in this many, so that the crowd's backlog has a steady size.
const LONGEST_STALL: usize = 3;

pub struct Member<'a> {
    index: usize,
    feeds: &'a Feeds,
    random: Rng,
    connection: Option<Connection>,
    /// Another connection, which is stuck inside its CONNECT.
    stranger: Option<TcpStream>,
    /// The first number that it has a right to and has not had.
    owed: usize,
    /// A filter that matches nothing, and is never used twice.
    whim: Option<String>,
    /// Visits since it last read.
    stall: usize,
    pub connections: usize,
    pub takeovers: usize,
    pub wills: usize,
    pub checked: usize,
}

struct Connection {
    client: Client,
    latest: Option<usize>,
    /// It has sent half a packet, so it can say nothing more.
    is_stuck: bool,
}

impl<'a> Member<'a> {
    pub fn new(index: usize, feeds: &'a Feeds, random: Rng) -> Self {
        let (connection, stranger, owed, whim, stall, connections, takeovers, wills, checked) =
            Default::default();
        Self {
            index,
            feeds,
            random,
            connection,
            stranger,
            owed,
            whim,
            stall,
            connections,
            takeovers,
            wills,
            checked,
        }
    }

    /// Connects, and so takes over from any connection that it has.
    pub fn join(&mut self) {
        let version = VERSIONS[1 + self.random.usize(..2)];
        let login = Login::new(&self.id()).version(version).will(Message::new(WILLS, "").qos(1));
        let login = if self.is_persistent() { login.persistent() } else { login };
        let mut client = Client::connect(Client::dial(self.feeds.address), login);
        assert_eq!(client.welcome.session_present, self.is_persistent() && self.connections > 0);
        if !client.welcome.session_present {
            let topic = Feeds::topic(self.feed());
            client.subscribe(&if self.random.bool() { topic } else { topic.replace("feed", "+") }, 1);
            self.owed = self.feeds.unsent(self.feed());
            if self.index % 500 < 2 {
                client.subscribe(NOISE, 0);
            }
        }
        self.connections += 1;
        self.wills += 1;
        if let Some(mut earlier) =
            self.connection.replace(Connection { client, latest: None, is_stuck: false })
        {
            self.takeovers += 1;
            while earlier.client.receive().is_some() {}
        }
    }

    pub fn visit(&mut self) {
        self.stall += 1;
        if self.stall >= LONGEST_STALL {
            self.catch_up();
        }
        let Some(Connection { client, is_stuck, .. }) = &mut self.connection else { return self.join() };
        match self.random.u8(if *is_stuck { 70..100 } else { 0..100 }) {
            0..20 => self.catch_up(),
            20..40 => {}
            40..55 => {
                let whim = format!("whim{}/{}", self.random.u64(..), ["t", "+/#"][self.random.usize(..2)]);
                client.subscribe(&whim, 1);
                if let Some(earlier) = self.whim.replace(whim) {
                    client.unsubscribe(&earlier);
                }
            }
            55..60 => {
                client.send_bytes(&client.encode(Message::numbered(NOISE, 0, 2 * KIB).packet(0))[..KIB]);
                *is_stuck = true;
            }
            60..62 => {
                self.stranger.insert(Client::dial(self.feeds.address)).write_all(b"\x10\x20\0").unwrap()
            }
            62..70 => {
                self.catch_up();
                self.say_goodbye();
                self.join();
            }
            70..83 => self.join(),
            83..94 => {
                self.connection.take().unwrap().client.reset();
                self.join();
            }
            94..97 => self.connection.take().unwrap().client.reset(),
            _ => self.connection = None,
        }
    }

    /// Takes what it is still owed, and leaves no session behind.
    pub fn retire(&mut self) {
        self.catch_up();
        self.say_goodbye();
        self.stranger = None;
        if self.is_persistent() {
            Client::connect(Client::dial(self.feeds.address), self.id().as_str()).disconnect();
        }
    }

    /// Reads all that the broker has vouched for. Only a new connection may go back, and none may skip.
    fn catch_up(&mut self) {
        if self.connection.as_ref().is_none_or(|connection| connection.is_stuck) {
            self.join();
        }
        self.stall = 0;
        let (topic, end) = (Feeds::topic(self.feed()), self.feeds.unacknowledged(self.feed()));
        let Connection { client, latest, .. } = self.connection.as_mut().unwrap();
        while self.owed < end {
            let message = client.message();
            if message.topic == NOISE {
                continue;
            }
            let number = message.number();
            let is_due = latest.map_or(number <= self.owed, |latest| number == latest + 1);
            assert!(
                is_due && message.topic == topic && message.qos == 1,
                "member {} is owed {} of {topic}, and after {latest:?} got {message:?}",
                self.index,
                self.owed
            );
            (*latest, self.owed) = (Some(number), self.owed.max(number + 1));
            self.checked += 1;
        }
    }

    fn say_goodbye(&mut self) {
        self.connection.take().unwrap().client.disconnect();
        self.wills -= 1;
    }

    fn id(&self) -> String {
        format!("member-{}", self.index)
    }

    fn feed(&self) -> usize {
        self.index % self.feeds.count
    }

    fn is_persistent(&self) -> bool {
        self.index.is_multiple_of(3)
    }
}
