//! Micro-benchmarks of the core. Two sizes of table show how much each cost depends on what else is there.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use topic16_core::{Names, Table, Topic16};

type Routes = Table<u32, ()>;

const ADDRESS: Topic16 = Topic16::new(1, 0x3F);
const BROADCAST: Topic16 = Topic16::new(0, ADDRESS.topic());
const SIZES: [u32; 2] = [10, 1_000_000];

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(std::time::Duration::from_millis(300))
        .measurement_time(std::time::Duration::from_secs(1));
    targets = dispatch, broadcast, subscribe, names
}
criterion_main!(benches);

fn dispatch(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("dispatch");
    for others in SIZES {
        for receivers in [1, 100] {
            let mut routes = elsewhere(others);
            add(&mut routes, (0..receivers).map(|_| ADDRESS));
            group.throughput(Throughput::Elements(receivers));
            group.bench_function(format!("to {receivers} beside {others}"), |bencher| {
                bencher.iter(|| publish(&routes, ADDRESS));
            });
        }
    }
}

fn broadcast(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("broadcast");
    for groups in [1, 16, u8::MAX] {
        let mut routes = Routes::default();
        add(&mut routes, (1..=groups).map(|group| Topic16::new(group, ADDRESS.topic())));
        group.throughput(Throughput::Elements(groups.into()));
        group.bench_function(format!("to {groups} groups"), |bencher| {
            bencher.iter(|| publish(&routes, BROADCAST));
        });
    }
}

fn subscribe(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("subscribe and unsubscribe");
    for others in SIZES {
        let mut crowded = Routes::default();
        add(&mut crowded, (0..others).map(|_| ADDRESS));
        for (place, mut routes) in [("elsewhere", elsewhere(others)), ("at the address", crowded)] {
            group.bench_function(format!("{others} {place}"), |bencher| {
                bencher.iter(|| {
                    routes.subscribe(black_box(ADDRESS), u32::MAX, ()).unwrap();
                    routes.unsubscribe(black_box(ADDRESS), u32::MAX).unwrap();
                });
            });
        }
    }
}

fn names(criterion: &mut Criterion) {
    let mut names = Names::default();
    for n in 0..200 {
        names.lease(&format!("house{n}/temperature{n}")).unwrap();
    }
    let mut group = criterion.benchmark_group("names");
    for (state, path) in [("live", "house7/temperature9"), ("new", "garden/humidity")] {
        group.bench_function(format!("resolve a {state} path"), |bencher| {
            bencher.iter(|| names.address(black_box(path)));
        });
        group.bench_function(format!("lease and release a {state} path"), |bencher| {
            bencher.iter(|| {
                let address = names.lease(black_box(path)).unwrap();
                names.release(address);
            });
        });
    }
}

/// A table of `count` subscriptions, spread over all addresses that a publish to [`ADDRESS`] misses.
fn elsewhere(count: u32) -> Routes {
    let addresses = (0..=u16::MAX).cycle().map(Topic16::from);
    let mut routes = Routes::default();
    add(
        &mut routes,
        addresses.filter(|address| ![ADDRESS, BROADCAST].contains(address)).take(count as usize),
    );
    routes
}

/// Gives each address a new subscriber.
fn add(routes: &mut Routes, addresses: impl Iterator<Item = Topic16>) {
    for (address, subscriber) in addresses.zip(routes.len() as u32..) {
        routes.subscribe(address, subscriber, ()).unwrap();
    }
}

fn publish(routes: &Routes, address: Topic16) {
    routes.dispatch(black_box(address), |_, subscriber, ()| {
        black_box(*subscriber);
    });
}
