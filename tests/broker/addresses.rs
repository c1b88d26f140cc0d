//! Pinned and leased numbers, as `/routes` shows them and as clients must never notice them.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::*;

const PINS: &str = "[groups]\nhouse = 1\noffice = 2\n[topics]\ntemperature = 0x3F";

#[test]
fn pinned_names_have_their_numbers() {
    let broker = Broker::with(PINS);
    let filters =
        ["house/temperature", "office/temperature", "+/temperature", "house/#", "house/temperature"];
    let _subscribers = filters.map(|filter| broker.subscriber("", filter, 0));
    let expected = json!([
        { "filter": "+/temperature", "address": "0x003F", "table": "topic16", "subscribers": 1 },
        { "filter": "house/#", "address": null, "table": "filter", "subscribers": 1 },
        { "filter": "house/temperature", "address": "0x013F", "table": "topic16", "subscribers": 2 },
        { "filter": "office/temperature", "address": "0x023F", "table": "topic16", "subscribers": 1 },
    ]);
    assert_eq!(Value::from(routes(&broker)), expected);
    assert_eq!(broker.subscriptions(), [4, 1]);
}

#[test]
fn live_names_never_share_a_number_nor_take_a_pinned_one() {
    let broker = Broker::with(PINS);
    let mut client = broker.connect("client");
    client.subscribe_with(&diagonal("old", 300), packets::options(0), None);
    let leased: Vec<_> = routes(&broker).iter().filter_map(address).collect();
    let groups: HashSet<_> = leased.iter().map(|address| address >> 8).collect();
    let topics: HashSet<_> = leased.iter().map(|address| address & 0xFF).collect();
    assert_eq!([leased.len(), groups.len(), topics.len()], [253; 3]);
    assert!(groups.is_disjoint(&[0, 1, 2].into()) && !topics.contains(&0x3F));

    client.subscribe("house/temperature", 0);
    assert_eq!(address_of(&broker, "house/temperature"), Some(0x013F));
}

#[test]
fn star_and_dollar_groups_get_no_number() {
    let broker = Broker::start();
    let mut client = broker.connect("client");
    client.subscribe_with(&["*/t", "$x/t"], packets::options(0), None);
    assert_eq!([address_of(&broker, "*/t"), address_of(&broker, "$x/t")], [None, None]);
}

#[test]
fn publishing_leases_nothing() {
    let broker = Broker::start();
    broker.publish_all(diagonal("published", 300).into_iter().map(|path| Message::new(path, "x").retained()));
    let mut client = broker.connect("client");
    client.subscribe_with(&diagonal("subscribed", 255), packets::options(0), None);
    assert_eq!(broker.subscriptions(), [255, 0]);
}

#[test]
fn a_number_returns_with_its_last_subscription_and_carries_no_old_messages() {
    let broker = Broker::start();
    let old = diagonal("old", 255);
    let [mut first, mut last] = ["first", "last"].map(|id| broker.connect(id));
    first.subscribe_with(&old, packets::options(0), None);
    last.subscribe(&old[7], 0);
    let held = address_of(&broker, &old[7]);
    first.disconnect();
    eventually("the first client's routes are gone", || routes(&broker).len() == 1);
    assert_eq!(address_of(&broker, &old[7]), held);
    last.unsubscribe(&old[7]);

    last.subscribe_with(&diagonal("new", 255), packets::options(0), None);
    assert_eq!(broker.subscriptions(), [255, 0]);
    broker.publish_all(old.into_iter().map(|path| Message::new(path, "x")));
    last.expect_nothing();
}

#[test]
fn a_name_may_be_in_both_tables() {
    let broker = Broker::start();
    let mut hog = broker.connect("hog");
    hog.subscribe_with(&diagonal("hog", 255), packets::options(0), None);
    let mut unnumbered = broker.subscriber("unnumbered", "house/t", 0);
    hog.disconnect();
    eventually("the numbers are free", || broker.subscriptions() == [0, 1]);
    let mut numbered = broker.subscriber("numbered", "house/t", 0);

    unnumbered.subscribe("house/t", 0);
    broker.publish(Message::new("house/t", "x"));
    unnumbered.expect_topics(&["house/t"]);
    numbered.expect_topics(&["house/t"]);

    unnumbered.unsubscribe("house/t");
    broker.publish(Message::new("house/t", "x"));
    unnumbered.expect_nothing();
    numbered.expect_topics(&["house/t"]);
}

#[test]
fn there_may_be_more_topics_than_addresses() {
    const PATHS: usize = 300 * 300;
    let path = |number: usize| format!("g{}/t{}", number / 300, number % 300);
    let broker = Broker::start();
    let mut client = broker.connect("client");
    for filters in (0..PATHS).map(path).collect::<Vec<_>>().chunks(1_000) {
        assert_eq!(client.subscribe_with(filters, packets::options(0), None), [0; 1_000]);
    }
    let [numbered, unnumbered] = broker.subscriptions();
    assert!(numbered > 65_000 && numbered + unnumbered == PATHS, "{numbered} + {unnumbered}");

    broker.publish_all((0..PATHS).map(|number| Message::numbered(path(number), number, 0)));
    for number in 0..PATHS {
        client.expect(&path(number), &number.to_string());
    }
    client.expect_nothing();
}

/// Paths no two of which share a group or a topic.
pub fn diagonal(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}/{prefix}{number}")).collect()
}

fn routes(broker: &Broker) -> Vec<Value> {
    let mut routes = broker.json("/routes").as_array().unwrap().clone();
    routes.sort_by_key(|route| route["filter"].to_string());
    routes
}

fn address(route: &Value) -> Option<u16> {
    route["address"].as_str().map(|text| u16::from_str_radix(&text[2..], 16).unwrap())
}

fn address_of(broker: &Broker, filter: &str) -> Option<u16> {
    address(routes(broker).iter().find(|route| route["filter"] == filter).expect("a route"))
}
