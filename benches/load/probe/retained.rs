//! Retained messages: the time to start with a million, to subscribe to a few, and to replay them all.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use crate::{
    broker::Broker,
    client::{Client, Endpoint, Frame, Publish, Scratch, Service},
    figure::{Figure, Readings, quantile},
};

const SMALL_STORE: usize = 1000;
const LARGE_STORE: usize = 1_000_000;
const BATCH: usize = 1000;

/// It starts with a wildcard, so a search by prefix does not help. Both stores hold the same matches.
const FILTER: &str = "+/device7/+";
const MATCHES: usize = 100;
const SUBSCRIPTIONS: usize = 21;

pub fn measure(broker: &mut Broker) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    retain(&broker.endpoint, 0..SMALL_STORE, scratch)?;
    let in_small_store = median_replay(&broker.endpoint, scratch)?;
    retain(&broker.endpoint, SMALL_STORE..LARGE_STORE, scratch)?;

    // Start-up ends with the first replay, so that loading after the port opens counts too.
    let started = broker.restart()?;
    replay(&broker.endpoint, FILTER, MATCHES, scratch)?;
    let start_up = started.elapsed().as_secs_f64();

    let in_large_store = median_replay(&broker.endpoint, scratch)?;
    replay(&broker.endpoint, "#", LARGE_STORE, scratch).context("while checking that all were kept")?;
    Ok(Readings(vec![
        (Figure::StartUp, start_up),
        (Figure::SubscribeInSmallStore, in_small_store),
        (Figure::SubscribeInLargeStore, in_large_store),
    ]))
}

/// One new client after another subscribes to all of `count` messages.
pub fn measure_replay(broker: &Broker, count: usize, length: Duration) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    retain(&broker.endpoint, 0..count, scratch)?;
    broker.await_rest()?;
    let cost =
        broker.cpu_for_each(length, || replay(&broker.endpoint, "#", count, scratch).map(|_| count))?;
    Ok(Readings(vec![(Figure::PerCpuSecond, cost.recip())]))
}

/// The last of each batch is QoS 1, and its acknowledgement shows that the batch was taken.
fn retain(endpoint: &Endpoint, numbers: Range<usize>, scratch: &mut Scratch) -> Result<()> {
    let mut client = Client::connect(endpoint, "writer", Service::Qos0, scratch)?;
    let mut frames = Vec::new();
    for n in numbers {
        let path = &format!("site{}/device{}/key{}", n / 10 % 10, n / 100, n % 10);
        let qos = (n + 1).is_multiple_of(BATCH).into();
        let message = Publish { path, payload: &[b'.'; 48], qos, id: 1, retain: true, ..Publish::default() };
        endpoint.protocol.publish(&message, &mut frames);
        if qos > 0 {
            client.send(&frames)?;
            client.expect(1, scratch, |frame| matches!(frame, Frame::Acknowledgement))?;
            frames.clear();
        }
    }
    Ok(())
}

fn median_replay(endpoint: &Endpoint, scratch: &mut Scratch) -> Result<f64> {
    let times = (0..SUBSCRIPTIONS).map(|_| replay(endpoint, FILTER, MATCHES, scratch));
    Ok(quantile(&mut times.collect::<Result<Vec<_>>>()?, 0.5))
}

/// The seconds from a new client's SUBSCRIBE to the last of its `matches`.
fn replay(endpoint: &Endpoint, filter: &str, matches: usize, scratch: &mut Scratch) -> Result<f64> {
    let mut client = Client::connect(endpoint, "reader", Service::Qos0, scratch)?;
    let request = endpoint.protocol.subscribe(&[filter.into()], Service::Qos0);
    let sent = Instant::now();
    client.send(&request)?;
    client.expect(matches, scratch, |frame| matches!(frame, Frame::Message(_)))?;
    Ok(sent.elapsed().as_secs_f64())
}
