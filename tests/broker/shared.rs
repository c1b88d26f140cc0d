//! Shared subscriptions: each message goes to one member of the group, and to one that is alive.

use crate::support::*;

const JOBS: &str = "$share/crew/work/jobs";

#[test]
fn members_of_any_version_share_the_messages() {
    let broker = Broker::start();
    for (filter, qos) in [(JOBS, 0), ("$share/crew/work/#", 1), ("$share/crew/+/jobs", 2)] {
        let mut members = VERSIONS
            .map(|version| broker.subscriber(Login::new(&version.to_string()).version(version), filter, qos));
        broker.publish_all(Message::series("work/jobs", qos, 0..300, 0));
        let shares = gather(&mut members, 300);
        assert!(shares.iter().all(|share| share.len() >= 50 && share.is_sorted()), "{shares:?}");
    }
}

#[test]
fn each_group_delivers_apart_from_other_groups_and_plain_subscriptions() {
    let broker = Broker::start();
    let mut client = broker.connect("client");
    for (filter, id) in
        [(JOBS, 1), ("$share/other/work/jobs", 2), ("$share/crew/work/+", 3), ("work/jobs", 4)]
    {
        client.subscribe_with(&[filter], packets::options(1), Some(id));
    }
    broker.publish(Message::new("work/jobs", "x").qos(1));
    let mut ids = [(); 4].map(|()| client.message().subscription_ids);
    ids.sort();
    assert_eq!(ids, [[1], [2], [3], [4]]);
    client.expect_nothing();
}

#[test]
fn a_shared_subscription_replays_nothing_retained() {
    let broker = Broker::start();
    broker.publish(Message::new("work/jobs", "x").retained());
    broker.subscriber("member", JOBS, 0).expect_nothing();
}

#[test]
fn absent_and_former_members_get_nothing_while_one_is_connected() {
    let broker = Broker::start();
    let absent = broker.absent_subscriber("absent", JOBS, 1);
    let [mut former, mut live] = ["former", "live"].map(|id| broker.subscriber(id, JOBS, 1));
    assert_eq!(former.unsubscribe(JOBS), 0);
    for qos in 0..=1 {
        broker.publish_all(Message::series("work/jobs", qos, 0..100, 0));
        live.expect_numbers(0..100);
    }
    former.expect_nothing();
    broker.connect(absent).expect_nothing();
}

#[test]
fn what_a_dead_member_had_not_acknowledged_goes_to_a_live_one() {
    let broker = Broker::start();
    for login in [Login::new("doomed"), Login::new("doomed").persistent()] {
        // With this window, most of its share is still queued when it dies.
        let mut doomed = broker.subscriber(login.receive_maximum(5), JOBS, 1);
        let mut live = [broker.subscriber("live", JOBS, 1)];
        broker.publish_all(Message::series("work/jobs", 1, 0..200, 0));
        doomed.unacknowledged_message();
        doomed.reset();
        gather(&mut live, 200);
    }
    broker.connect(Login::new("doomed").persistent()).expect_nothing();
}

#[test]
fn a_dead_members_backlog_is_handed_on_even_from_disk() {
    let broker = Broker::start();
    let doomed = broker.subscriber(Login::new("doomed").receive_maximum(1), JOBS, 1);
    broker.publish_all(Message::series("work/jobs", 1, 0..3_000, 8 * KIB));
    let mut live = [broker.subscriber("live", JOBS, 1)];
    doomed.reset();
    gather(&mut live, 3_000);
}

#[test]
fn a_qos_2_message_once_sent_stays_with_its_member() {
    let broker = Broker::start();
    let login = Login::new("chosen").persistent();
    let mut chosen = broker.subscriber(&login, JOBS, 2);
    broker.publish(Message::new("work/jobs", "x").qos(2));
    chosen.unacknowledged_message();
    let mut other = broker.subscriber("other", JOBS, 2);
    chosen.reset();
    broker.wait_for_metric("topic16_connections", 1);
    // [MQTT-4.8.2-4]
    other.expect_nothing();
    assert!(broker.connect(login).expect("work/jobs", "x").dup);
}

#[test]
fn with_every_member_absent_messages_wait_and_survive_a_crash() {
    let mut broker = Broker::start();
    let logins = ["a", "b"].map(|id| broker.absent_subscriber(id, JOBS, 1));
    broker.publish_all(Message::series("work/jobs", 1, 0..100, 0));
    broker.restart(Signal::KILL);
    gather(&mut logins.map(|login| broker.connect(login)), 100);
}

/// Reads until the members hold each of `0..count` exactly once, and returns who got which.
#[track_caller]
fn gather(members: &mut [Client], count: usize) -> Vec<Vec<usize>> {
    let mut shares = vec![Vec::new(); members.len()];
    eventually("the group has every message", || {
        for (member, share) in members.iter_mut().zip(&mut shares) {
            share.extend(member.drain().iter().map(Message::number));
        }
        shares.concat().len() >= count
    });
    let mut all = shares.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..count));
    shares
}
