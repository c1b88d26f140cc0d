//! QoS 0 to readers that pause or stop: nobody waits, memory is bounded, and every loss is told.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::nats::{both, raw::Raw};
use crate::support::*;

const SIZE: usize = 16 * KIB;
const PER_MIB: usize = MIB / SIZE;

#[test]
fn a_paused_reader_loses_nothing_of_a_burst_and_the_memory_comes_back() {
    let broker = Broker::start();
    let mut paused = broker.subscriber("paused", "a/b", 0);
    let before = broker.rss();
    broker.publish_all(Message::series("a/b", 0, 0..60 * PER_MIB, SIZE));
    assert!(broker.metric("topic16_outbox_bytes") > 30 * MIB);
    paused.expect_numbers(0..60 * PER_MIB);
    broker.wait_for_metric("topic16_outbox_bytes", 0);
    eventually("the memory is given back", || broker.rss() < before + 20 * MIB);
    assert!(broker.peak_rss() < before + 96 * MIB, "grew from {before} to {}", broker.peak_rss());
}

#[test]
fn a_stopped_reader_delays_nobody_and_each_of_its_losses_is_counted() {
    const SENT: usize = 100 * PER_MIB;
    let broker = Broker::with("[limits]\nmax_outbox_size = '2MiB'");
    let mut stopped = broker.subscriber("stopped", "a/b", 0);
    let mut lively = broker.subscriber("lively", "a/b", 0);
    let mut publisher = broker.connect("publisher");
    let before = broker.rss();
    for first in (0..SENT).step_by(PER_MIB) {
        publisher.publish_all(Message::series("a/b", 0, first..first + PER_MIB, SIZE));
        lively.expect_numbers(first..first + PER_MIB);
    }
    assert!(broker.rss() < before + 24 * MIB);
    assert!(broker.wait_for_logs(&["client \"stopped\"", "dropping messages"], 1).len() < 10);

    let dropped = broker.dropped("outbox_full");
    let kept: Vec<_> = (dropped..SENT).map(|_| stopped.message().number()).collect();
    assert!(kept.len() >= PER_MIB && kept.is_sorted_by(|earlier, later| earlier < later));
    publisher.publish(Message::new("a/b", "caught up"));
    stopped.expect("a/b", "caught up");
}

#[test]
fn a_full_outbox_loses_no_qos_1_message() {
    let broker = Broker::with("[limits]\nmax_outbox_size = '1MiB'");
    let mut stopped = broker.subscriber("stopped", "a/+", 1);
    broker.publish_all(Message::series("a/noise", 0, 0..24 * PER_MIB, SIZE));
    assert!(broker.dropped("outbox_full") > 0);
    broker.publish_all(Message::series("a/vital", 1, 0..4 * PER_MIB, SIZE));
    let vital = std::iter::repeat_with(|| stopped.message()).filter(|message| message.qos == 1);
    assert!(vital.take(4 * PER_MIB).map(|message| message.number()).eq(0..4 * PER_MIB));
}

#[test]
fn at_the_total_bound_the_largest_outbox_is_shed_first() {
    let broker = Broker::with("[limits]\nmax_total_outbox_size = '40MiB'");
    let _hog = broker.subscriber("hog", "a/hog", 0);
    let mut modest = broker.subscriber("modest", "a/modest", 0);
    broker.publish_all(Message::series("a/modest", 0, 0..8 * PER_MIB, SIZE));
    broker.publish_all(Message::series("a/hog", 0, 0..56 * PER_MIB, SIZE));
    broker.publish_all(Message::series("a/modest", 0, 8 * PER_MIB..12 * PER_MIB, SIZE));

    broker.wait_for_log(&["client \"hog\"", "limits.max_total_outbox_size"]);
    assert!(broker.dropped("outboxes_full") > 0);
    eventually("the outboxes are within the bound", || broker.metric("topic16_outbox_bytes") <= 41 * MIB);
    modest.expect_numbers(0..12 * PER_MIB);
}

#[test]
fn many_stopped_readers_stay_within_the_total_bound() {
    let broker = Broker::with("[limits]\nmax_total_outbox_size = '16MiB'");
    let _stopped: Vec<_> = (0..10).map(|_| broker.subscriber("", "a/b", 0)).collect();
    let before = broker.rss();
    broker.publish_all(Message::series("a/b", 0, 0..60 * PER_MIB, SIZE));
    assert!(broker.rss() < before + 48 * MIB, "grew from {before} to {}", broker.rss());
}

/// That total is also what a clean stop waits for.
#[test]
fn a_long_qos_1_payload_counts_once_towards_the_total_until_it_is_written() {
    let broker = Broker::start();
    let mut readers = ["first", "second"].map(|id| broker.subscriber(id, "a/b", 1));
    broker.publish(Message::numbered("a/b", 0, 15 * MIB).qos(1));
    assert_eq!(broker.metric("topic16_outbox_bytes"), 15 * MIB);
    readers.iter_mut().for_each(|reader| reader.expect_numbers([0]));
    broker.wait_for_metric("topic16_outbox_bytes", 0);
}

#[test]
fn a_client_that_hoards_replies_is_shed_though_it_subscribes_to_nothing() {
    let broker = Broker::with("[limits]\nmax_total_outbox_size = '256KiB'");
    let mut hoarder = broker.connect("hoarder");
    socket2::SockRef::from(&hoarder.stream).set_recv_buffer_size(4 * KIB).unwrap();
    let pings = hoarder.encode(Packet::Pingreq).repeat(128 * KIB);
    eventually("the hoarder is disconnected", || {
        hoarder.send_bytes(&pings);
        !broker.log_lines(&["\"hoarder\"", "disconnected", "limits.max_total_outbox_size"]).is_empty()
    });
    broker.wait_for_metric("topic16_outbox_bytes", 0);
}

#[test]
fn replays_to_stopped_readers_come_within_the_total_bound_with_nobody_publishing() {
    let broker = Broker::with("[limits]\nmax_total_outbox_size = '20MiB'");
    let paths = ["a/0", "a/1", "a/2", "a/3"];
    broker.publish_all(paths.map(|path| Message::numbered(path, 0, 12 * MIB).retained()));
    let _stopped = paths.map(|path| broker.subscriber("", path, 0));
    broker.wait_for_logs(&["disconnected", "limits.max_total_outbox_size"], 3);
    eventually("the outboxes are within the bound", || broker.metric("topic16_outbox_bytes") <= 20 * MIB);
}

#[test]
fn readers_of_a_long_message_share_one_copy_however_their_packets_differ() {
    const LONG: usize = 6 * MIB;
    // Room for four copies: one of each message, and of the last one more for the queues.
    let broker = Broker::with(&both("[limits]\nmax_total_outbox_size = '26MiB'"));
    let message = |number| Message::numbered("a/b", number, LONG);
    broker.publish(message(0).retained());
    let subscriber = |id| {
        let mut client = broker.connect("");
        client.subscribe_with(&["a/b"], packets::options(id as u8 % 2), Some(id));
        client
    };
    let before = broker.rss();
    let mut readers: Vec<_> = (1..=16).map(subscriber).collect();
    let mut taps: Vec<_> = (1..=8).map(|sid| Raw::after(&broker, &format!("SUB a.b {sid}\r\n"))).collect();
    broker.publish_all([Message::new("a/b", "1"), message(2)]);
    broker.publish(message(3).qos(1));

    for (reader, id) in readers.iter_mut().zip(1..) {
        for expected in [message(0), Message::new("a/b", "1"), message(2), message(3)] {
            let got = reader.message();
            assert!(got.payload == expected.payload && got.subscription_ids == [id]);
        }
    }
    for (tap, sid) in taps.iter_mut().zip(1..) {
        let long = |number| format!("MSG a.b {sid} {LONG}\r\n{}", message(number).text());
        assert!(tap.exchange("") == [format!("MSG a.b {sid} 1\r\n1"), long(2), long(3)]);
    }
    broker.wait_for_metric("topic16_outbox_bytes", 0);
    assert!(broker.peak_rss() < before + 80 * MIB, "grew from {before} to {}", broker.peak_rss());
}

#[test]
fn a_reader_that_neither_reads_nor_speaks_times_out() {
    let broker = Broker::start();
    let _frozen = broker.subscriber(Login::new("frozen").keep_alive(2), "a/b", 0);
    broker.publish_all(Message::series("a/b", 0, 0..16 * PER_MIB, SIZE));
    broker.wait_for_log(&["\"frozen\"", "disconnected"]);
    broker.wait_for_metric("topic16_outbox_bytes", 0);
    broker.wait_for_metric("topic16_connections", 0);
}

#[test]
fn a_reader_that_is_far_behind_can_still_publish() {
    let broker = Broker::start();
    let mut behind = broker.subscriber("behind", "a/b", 0);
    let mut listener = broker.subscriber("listener", "c/d", 0);
    broker.publish_all(Message::series("a/b", 0, 0..16 * PER_MIB, SIZE));
    behind.send(Message::new("c/d", "still here").packet(0));
    listener.expect("c/d", "still here");
}

#[test]
fn two_clients_that_flood_each_other_without_reading_hold_up_nobody() {
    for (workers, qos, loss) in [(1, 0, "outbox_full"), (2, 0, "outbox_full"), (1, 1, "queue_full")] {
        let limits = "[limits]\nmax_outbox_size = '1MiB'\nmax_queue_size = '1MiB'";
        let broker = Broker::with(&format!("workers = {workers}\n{limits}"));
        let mut bystander = broker.subscriber("bystander", "c/d", 1);
        let flooders = [("a", "b"), ("b", "a")].map(|(own, other)| (broker.subscriber(own, own, qos), other));
        let before = broker.rss();
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            for (mut flooder, other) in flooders {
                scope.spawn(move || {
                    let burst =
                        flooder.encode(Message::numbered(other, 0, KIB).qos(qos).packet(1)).repeat(64);
                    while !is_over.load(Relaxed) {
                        flooder.send_bytes(&burst);
                    }
                });
            }
            let served = scope.spawn(|| {
                for id in ["client \"a\"", "client \"b\""] {
                    broker.wait_for_log(&[id, "dropping messages"]);
                }
                let dropped = broker.dropped(loss);
                for number in 0..10 {
                    bystander.ping();
                    bystander.publish(Message::numbered("c/d", number, 0).qos(1));
                    bystander.expect_numbers([number]);
                    broker.connect("newcomer").disconnect();
                }
                eventually("the flood goes on", || broker.dropped(loss) > dropped);
            });
            let served = served.join();
            is_over.store(true, Relaxed);
            served.unwrap();
        });
        assert!(broker.peak_rss() < before + 96 * MIB, "grew from {before} to {}", broker.peak_rss());
    }
}
