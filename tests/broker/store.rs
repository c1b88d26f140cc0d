//! What is on disk, when it gets there, and what happens to a store that cannot be used.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use redb::{Database, ReadableTable, TableDefinition};

use crate::retained::{expect_states, states};
use crate::support::*;

const COMMITS: &str = "topic16_store_commits_total";

#[test]
fn acknowledged_retained_messages_and_their_removal_survive_a_kill() {
    let mut broker = Broker::start();
    broker.publish_all(states(101, 1, 0));
    broker.restart(Signal::KILL);
    broker.publish(Message::new("state/100", "").qos(2).retained());
    broker.restart(Signal::KILL);
    expect_states(&mut broker.subscriber("late", "#", 1), 100);
}

#[test]
fn retained_qos_0_is_on_disk_at_a_clean_stop_and_within_a_second() {
    let mut broker = Broker::start();
    broker.publish_all(states(50, 0, 0));
    broker.restart(Signal::TERM);
    broker.publish_all(states(100, 0, 0).skip(50));
    // The second half is for the disk of a busy machine.
    sleep(Duration::from_secs(2));
    broker.restart(Signal::KILL);
    expect_states(&mut broker.subscriber("late", "#", 0), 100);
}

#[test]
fn a_session_is_on_disk_before_each_acknowledgement() {
    let mut broker = Broker::start();
    let login = Login::new("client").persistent();
    let _client = broker.connect(&login);
    broker.restart(Signal::KILL);

    let mut client = broker.connect(&login);
    assert!(client.welcome.session_present);
    let options = SubscriptionOptions { no_local: true, retain_as_published: true, ..packets::options(1) };
    client.subscribe_with(&["kept/+", "dropped/t"], options, Some(9));
    broker.restart(Signal::KILL);

    let mut client = broker.connect(&login);
    assert_eq!(client.unsubscribe("dropped/t"), 0);
    broker.restart(Signal::KILL);

    broker.publish_all(["dropped/t", "kept/t"].map(|topic| Message::new(topic, "x").qos(2).retained()));
    broker.restart(Signal::KILL);

    let mut client = broker.connect(&login);
    let message = client.expect("kept/t", "x");
    assert_eq!((message.qos, message.retain, message.subscription_ids), (1, true, vec![9]));
    client.publish(Message::new("kept/own", "x").qos(1));
    client.expect_nothing();

    let _clean = broker.connect("client");
    broker.restart(Signal::KILL);
    assert!(!broker.connect(login).welcome.session_present);
}

#[test]
fn a_half_done_qos_2_publish_is_remembered_across_a_kill() {
    let mut broker = Broker::start();
    let sleeper = broker.absent_subscriber("sleeper", "a/b", 2);
    let login = Login::new("publisher").persistent();
    for number in 0..2 {
        for dup in [false, true] {
            let mut publisher = broker.connect(&login);
            publisher.send(Message { dup, ..Message::numbered("a/b", number, 0).qos(2) }.packet(9));
            assert_eq!(publisher.receive(), Some(Reply::Pubrec { id: 9, code: 0 }));
            broker.restart(Signal::KILL);
        }
        let mut publisher = broker.connect(&login);
        publisher.send(packets::pubrel(9));
        assert_eq!(publisher.receive(), Some(Reply::Pubcomp { id: 9, code: 0 }));
        broker.restart(Signal::KILL);
    }
    let mut sleeper = broker.connect(sleeper);
    sleeper.expect_numbers(0..2);
    sleeper.expect_nothing();
}

#[test]
fn delivered_messages_and_clean_sessions_do_not_come_back() {
    let mut broker = Broker::start();
    let login = broker.absent_subscriber("sleeper", "a/b", 1);
    let _slow = broker.subscriber("slow", "a/b", 1);
    broker.publish_all(Message::series("a/b", 1, 0..2_000, 8 * KIB));
    let mut sleeper = broker.connect(&login);
    sleeper.expect_numbers(0..2_000);
    sleeper.disconnect();
    broker.restart(Signal::TERM);
    assert_eq!([broker.metric("topic16_sessions"), broker.metric("topic16_queued_messages")], [1, 0]);
    broker.connect(login).expect_nothing();
}

#[test]
fn qos_0_touches_no_disk_and_durable_messages_share_commits() {
    let broker = Broker::start();
    let mut subscriber = broker.subscriber(Login::new("durable").persistent(), "a/b", 1);
    eventually("the session's commit is counted", || broker.metric(COMMITS) > 0);
    sleep(Duration::from_millis(200));
    let before = broker.metric(COMMITS);
    broker.publish_all(Message::series("a/b", 0, 0..5_000, 0));
    subscriber.expect_numbers(0..5_000);
    assert_eq!(broker.metric(COMMITS), before);

    broker.publish_all(Message::series("a/b", 1, 0..5_000, 0));
    assert!((1..1_000).contains(&(broker.metric(COMMITS) - before)));
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_alone() {
    let mut broker = Broker::start();
    broker.publish_all(states(3, 1, 0));
    broker.stop(Signal::TERM);
    assert_eq!(swap_format(&broker.setup, 2), 1);
    let refusal = broker.setup.refusal();
    assert!(refusal.contains(Setup::STORE) && refusal.contains("format"), "{refusal}");

    assert_eq!(swap_format(&broker.setup, 1), 2);
    broker.start_again();
    expect_states(&mut broker.subscriber("late", "#", 0), 3);
}

#[test]
fn a_directory_that_another_broker_holds_is_refused() {
    let broker = Broker::start();
    let refusal = broker.setup.refusal();
    assert!(refusal.contains(broker.setup.path("data").to_str().unwrap()), "{refusal}");
    broker.publish_all(states(1, 1, 0));
    assert_eq!(fs::read_dir(broker.setup.path("data")).unwrap().count(), 1);
}

#[test]
fn a_damaged_store_is_moved_aside_and_reported() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        // A change that leaves every record readable, so that only a checksum can tell.
        |file| {
            file.chunks_exact_mut(16).filter(|chunk| *chunk == [b' '; 16]).for_each(|chunk| chunk[0] = b'!')
        },
        |file| *file = b"not a database".repeat(1_000),
        |file| file.truncate(file.len() / 3),
        |file| file.truncate(100),
        |file| file[4 * KIB..].fill(0xA5),
    ];
    let mut broker = Broker::start();
    let (store, directory) = (broker.setup.path(Setup::STORE), broker.setup.path("data"));
    let mut damaged = Vec::new();
    for damage in damages {
        broker.publish_all(states(500, 1, 100));
        broker.stop(Signal::TERM);
        let mut file = fs::read(&store).unwrap();
        damage(&mut file);
        fs::write(&store, &file).unwrap();
        damaged.push(file.len() as u64);

        broker.start_again();
        broker.wait_for_log(&["store.redb.damaged-"]);
        broker.subscriber("late", "#", 0).expect_nothing();
    }
    // Even two that fail within one second must both be kept.
    let aside = fs::read_dir(directory).unwrap().map(Result::unwrap).filter(|entry| entry.path() != store);
    let mut sizes: Vec<_> = aside.map(|entry| entry.metadata().unwrap().len()).collect();
    sizes.sort_unstable();
    damaged.sort_unstable();
    assert_eq!(sizes, damaged);
}

/// Writes the store's format number, and returns the one that was there.
fn swap_format(setup: &Setup, format: u64) -> u64 {
    let database = Database::open(setup.path(Setup::STORE)).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut meta = transaction.open_table(TableDefinition::<&str, u64>::new("meta")).unwrap();
    let old = meta.get("format").unwrap().expect("a format number").value();
    meta.insert("format", format).unwrap();
    drop(meta);
    transaction.commit().unwrap();
    old
}
