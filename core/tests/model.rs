//! Each structure against a plain model, under a seeded stream of changes.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use topic16_core::{AddressFull, DenseMap, Names, Table, Topic16};

const SEED: u64 = 0x013F;

/// Yields each step's number and whether it should add. The odds swing, so that a structure fills and
/// empties several times.
fn steps(count: u32) -> impl Iterator<Item = (u32, bool)> {
    let mut random = Rng::with_seed(!SEED);
    (0..count).map(move |step| (step, (step * 8 / count).is_multiple_of(2) != (random.u8(..16) == 0)))
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[test]
fn a_dense_map_is_a_map() {
    let mut random = Rng::with_seed(SEED);
    for keys in [8, 9, 100] {
        let (mut map, mut model) = (DenseMap::default(), BTreeMap::new());
        for (step, adds) in steps(5_000) {
            let key = random.u8(..keys);
            match (adds, random.bool()) {
                (true, true) => assert_eq!(map.insert(key, step), model.insert(key, step)),
                (true, false) => assert_eq!(map.get_or_default(key), model.entry(key).or_default()),
                (false, _) => assert_eq!(map.remove(&key), model.remove(&key)),
            }
            let probe = random.u8(..keys);
            assert_eq!(map.get(&probe), model.get(&probe));
            assert_eq!(sorted(map.entries().to_vec()), sorted(model.clone()));
        }
    }
}

#[test]
fn a_table_is_a_list_of_subscriptions() {
    const CAP: usize = 10;
    let mut random = Rng::with_seed(SEED);
    let mut table = Table::<u8, u32, CAP>::default();
    let mut model = BTreeMap::<(Topic16, u8), u32>::new();
    for (step, adds) in steps(12_000) {
        let mut edge = || [0, 1, 128, 255][random.usize(..4)];
        let (address, published) = (Topic16::new(edge(), edge()), Topic16::new(edge(), edge()));
        let who = random.u8(..14);
        let held = |model: &BTreeMap<(Topic16, u8), u32>| {
            sorted(model.iter().filter(|(key, _)| key.1 == who).map(|(key, &value)| (key.0, value)))
        };

        if adds {
            let is_full = model.keys().filter(|key| key.0 == address && key.1 != who).count() == CAP;
            let expected =
                if is_full { Err(AddressFull(address)) } else { Ok(model.insert((address, who), step)) };
            assert_eq!(table.subscribe(address, who, step), expected);
        } else if random.u8(..40) > 0 {
            assert_eq!(table.unsubscribe(address, who), model.remove(&(address, who)));
        } else {
            let mut removed = Vec::new();
            table.unsubscribe_all(who, |address, value| removed.push((address, value)));
            assert_eq!(sorted(removed), held(&model));
            model.retain(|key, _| key.1 != who);
        }

        let mut reached = Vec::new();
        table.dispatch(published, |address, &who, &value| reached.push(((address, who), value)));
        let hears = |at: Topic16| {
            at.topic() == published.topic()
                && (at.group() == published.group() || at.group() == 0 || published.group() == 0)
        };
        assert_eq!(sorted(reached), sorted(model.clone().into_iter().filter(|(key, _)| hears(key.0))));
        assert!(table.held_by(who).eq(held(&model).into_iter().map(|(address, _)| address)));
        assert_eq!(table.len(), model.len());
    }
}

#[test]
fn names_are_those_pinned_or_leased_and_share_no_number() {
    let mut random = Rng::with_seed(SEED);
    let mut names = Names::default();
    names.pin_group("0", 7).unwrap();
    names.pin_topic("0", 0).unwrap();
    let mut leases = vec![(0, 0, Topic16::new(7, 0))];
    let mut refusals = BTreeSet::new();
    for (_, adds) in steps(5_000) {
        let groups: BTreeMap<_, _> = leases.iter().map(|&(group, _, at)| (group, at.group())).collect();
        let topics: BTreeMap<_, _> = leases.iter().map(|&(_, topic, at)| (topic, at.topic())).collect();
        let by_name = |(number, name): (u8, &str)| (name.parse::<u16>().unwrap(), number);
        assert_eq!(sorted(names.groups().map(by_name)), sorted(groups.clone()));
        assert_eq!(sorted(names.topics().map(by_name)), sorted(topics.clone()));

        if adds {
            let (group, topic) = (random.u16(..400), random.u16(..400));
            let filter = format!("{group}/{topic}");
            let fits = (
                groups.len() < 255 || groups.contains_key(&group),
                topics.len() < 256 || topics.contains_key(&topic),
            );
            let address = names.lease(&filter);
            assert_eq!(address.is_some(), fits == (true, true));
            match address {
                Some(address) => {
                    assert_eq!(
                        (names.address(&filter), names.filter(address)),
                        (Some(address), Some(filter))
                    );
                    leases.push((group, topic, address));
                }
                None => _ = refusals.insert(fits),
            }
        } else if leases.len() > 1 {
            // The first stands for the pins.
            names.release(leases.swap_remove(random.usize(1..leases.len())).2);
        }
    }
    assert_eq!(refusals.len(), 3, "groups, topics and both must each have run out");
}
