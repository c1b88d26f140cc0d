//! Two nodes of a mesh: the cost of the hop between them, and the time that they take to join.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{flood, traffic::Traffic};
use crate::{
    broker::Broker,
    client::{Client, Frame, Publish, Scratch, Service},
    figure::{Figure, Readings},
};

const SUBSCRIPTIONS: usize = 50_000;

/// Publishers are on one node and subscribers on the other.
pub fn measure_hop(
    near: &mut Broker,
    traffic: &Traffic,
    warm_up: Duration,
    length: Duration,
) -> Result<Readings> {
    let address = near.listen_for_mesh()?;
    let far = near.start_neighbour(address)?;
    near.await_log("joined")?;
    flood::measure_between(near, &far, traffic, warm_up, length)
}

/// Each subscription has a group of its own, which is the most that a node could have to say.
pub fn measure_join(full: &mut Broker) -> Result<Readings> {
    let address = full.listen_for_mesh()?;
    let mut scratch = Scratch::default();
    let filters: Vec<_> = (0..SUBSCRIPTIONS).map(|n| format!("site{n}/t")).collect();
    let mut reader = Client::connect(&full.endpoint, "reader", Service::Qos0, &mut scratch)?;
    reader.subscribe(&filters, Service::Qos0, &mut scratch)?;

    let started = Instant::now();
    let other = full.start_neighbour(address)?;
    other.await_log("joined")?;
    let mut frames = Vec::new();
    for path in &filters {
        other.endpoint.protocol.publish(&Publish { path, ..Publish::default() }, &mut frames);
    }
    let mut publisher = Client::connect(&other.endpoint, "publisher", Service::Qos0, &mut scratch)?;
    publisher.send(&frames)?;
    reader.expect(SUBSCRIPTIONS, &mut scratch, |frame| matches!(frame, Frame::Message(_)))?;
    Ok(Readings(vec![(Figure::Join, started.elapsed().as_secs_f64())]))
}
