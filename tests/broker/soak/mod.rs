//! A crowd of clients that connect, stall, reset and take each other over, while numbered QoS 1
//! messages flow to all of them. `CLIENTS` and `SOAK_SECONDS` set the size, and `SEED` picks another run.

mod feeds;
mod member;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Rlimit, getrlimit, setrlimit};

use self::{feeds::Feeds, member::Member};
use crate::support::*;

const MEMBERS_A_FEED: usize = 10;
/// Threads that visit the members. Between two visits, a member neither reads nor writes.
const VISITORS: usize = 4;
const BETWEEN_VISITS: Duration = Duration::from_millis(10);
const MEMORY_SAMPLES: u32 = 20;

#[test]
fn a_restless_crowd_loses_nothing_and_leaves_nothing_behind() {
    let (clients, length) = (knob("CLIENTS", 100) as usize, Duration::from_secs(knob("SOAK_SECONDS", 4)));
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();

    // So that the stalled readers of noise reach their limit, and what they hold does not hide a leak.
    let broker = Broker::with("[limits]\nmax_outbox_size = '256KiB'");
    let sockets = broker.open_sockets();
    let feeds = &Feeds::new(broker.address("mqtt"), clients.div_ceil(MEMBERS_A_FEED));
    let mut random = Rng::with_seed(knob("SEED", 16));
    let mut crowd: Vec<_> = (0..clients).map(|index| Member::new(index, feeds, random.fork())).collect();
    let logins = [Login::new("steady"), Login::new("durable").persistent()];
    let readers = logins.map(|login| broker.subscriber(login, "feed/#", 1));

    let is_over = &AtomicBool::new(false);
    let (memory, wills_heard) = thread::scope(|scope| {
        let readers = readers.map(|reader| scope.spawn(|| feeds.read_all(reader)));
        scope.spawn(|| feeds.publish_until(|| is_over.load(Relaxed)));
        let memory = scope.spawn(|| stir(&mut crowd, &broker, length)).join();
        is_over.store(true, Relaxed);
        (memory.unwrap(), readers.map(|reader| reader.join().unwrap()))
    });
    broker.connect("durable").disconnect();

    let total = |count: fn(&Member<'_>) -> usize| crowd.iter().map(count).sum::<usize>();
    let wills = total(|member| member.wills);
    println!("{clients} clients made {} connections", total(|member| member.connections));
    println!("{} of those were taken over, and {wills} left a will", total(|member| member.takeovers));
    println!("{} QoS 1 messages were published, and both steady readers got all", feeds.published());
    println!("the crowd checked {} deliveries", total(|member| member.checked));
    println!("{} QoS 0 messages were dropped at full outboxes", broker.dropped("outbox_full"));
    println!("the broker took {:.1?} of CPU time", broker.cpu_time());
    assert_eq!(wills_heard, [wills; 2]);

    eventually("every gauge is at zero", || raised_gauges(&broker).is_empty());
    eventually("every socket is closed", || broker.open_sockets() <= sockets);
    println!("every gauge is at zero, and {:.1} MiB are resident", mebibytes(broker.rss()));

    // The first quarter is left out, since backlogs and the store's cache are still filling then.
    let quarters: Vec<_> = memory.chunks(memory.len() / 4).map(|part| *part.iter().min().unwrap()).collect();
    assert!(quarters[3] <= quarters[1] + quarters[1] / 10 + 4 * MIB, "memory grows: {quarters:?}");
}

/// Brings the crowd in, visits each member in turn for `length`, and sends them home.
/// Returns the broker's resident memory at even steps in between.
fn stir(crowd: &mut [Member<'_>], broker: &Broker, length: Duration) -> Vec<usize> {
    in_parallel(crowd, |members| members.iter_mut().for_each(Member::join));
    let start = Instant::now();
    let sample = |step| {
        let end = start + length * step / MEMORY_SAMPLES;
        in_parallel(crowd, |members| {
            let mut visits = 0;
            while Instant::now() < end {
                members[visits % members.len()].visit();
                visits += 1;
                sleep(BETWEEN_VISITS);
            }
            members.rotate_left(visits % members.len());
        });
        let (seconds, rss) = (start.elapsed().as_secs(), broker.rss());
        let [open, queued] =
            ["topic16_connections", "topic16_queued_messages"].map(|name| broker.metric(name));
        println!(
            "{seconds:5} s: {:6.1} MiB resident, {open} connections, {queued} messages queued",
            mebibytes(rss)
        );
        rss
    };
    let memory = (1..=MEMORY_SAMPLES).map(sample).collect();
    in_parallel(crowd, |members| members.iter_mut().for_each(Member::retire));
    memory
}

fn in_parallel<T: Send>(all: &mut [T], work: impl Fn(&mut [T]) + Sync) {
    thread::scope(|scope| {
        for part in all.chunks_mut(all.len().div_ceil(VISITORS)) {
            scope.spawn(|| work(part));
        }
    });
}

/// The lines of `/metrics` that show a gauge above zero.
fn raised_gauges(broker: &Broker) -> Vec<String> {
    let page = broker.get("/metrics").body;
    let gauges = page.split("# TYPE ").filter_map(|family| family.split_once(" gauge\n"));
    let series: Vec<_> =
        gauges.flat_map(|(name, lines)| lines.lines().filter(move |line| line.starts_with(name))).collect();
    assert!(series.len() >= 9, "{page}");
    series.into_iter().filter(|line| !line.ends_with(" 0")).map(Into::into).collect()
}

fn mebibytes(bytes: usize) -> f64 {
    bytes as f64 / MIB as f64
}
