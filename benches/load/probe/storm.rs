//! Storms of clients that connect, subscribe and leave.

use std::time::Duration;

use anyhow::Result;

use crate::{
    broker::Broker,
    client::{Client, Scratch, Service},
    figure::{Figure, Readings},
};

const FILTERS_A_CLIENT: usize = 1000;

/// Those who are there already when a visitor comes.
pub struct Bystanders {
    pub clients: usize,
    /// From the client's number.
    pub filters: fn(usize) -> Vec<String>,
}

/// `count` clients connect at once, and all leave, again and again.
pub fn measure_connects(broker: &Broker, count: usize, length: Duration) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let cost = broker.cpu_for_each(length, || {
        let knock = |n| Client::knock(&broker.endpoint, &format!("device{n}"), Service::Qos0);
        let mut clients = (0..count).map(knock).collect::<Result<Vec<_>>>()?;
        clients.iter_mut().try_for_each(|client| client.await_answer(scratch)).map(|()| count)
    })?;
    Ok(Readings(vec![(Figure::Connections, cost.recip())]))
}

/// The cost includes removing the subscriptions, as their clients leave.
pub fn measure_subscriptions(broker: &Broker, count: usize) -> Result<Readings> {
    let crowd = Bystanders { clients: count / FILTERS_A_CLIENT, filters: Bystanders::assorted_filters };
    let cost = broker.cpu_for_each(Duration::ZERO, || {
        drop(crowd.connect(broker)?);
        broker.await_rest().map(|()| count)
    })?;
    Ok(Readings(vec![(Figure::Subscriptions, cost.recip())]))
}

/// A visitor connects, subscribes as the first bystander does, and leaves.
pub fn measure_visits(broker: &Broker, bystanders: &Bystanders, length: Duration) -> Result<Readings> {
    let scratch = &mut Scratch::default();
    let filters: Vec<_> = (bystanders.filters)(0).into_iter().take(10).collect();
    let mut visit = || {
        let mut visitor = Client::connect(&broker.endpoint, "visitor", Service::Qos0, scratch)?;
        visitor.subscribe(&filters, Service::Qos0, scratch).map(|()| 1)
    };
    let alone = broker.cpu_for_each(length / 2, &mut visit)?;
    let _there = bystanders.connect(broker)?;
    broker.await_rest()?;
    let in_company = broker.cpu_for_each(length / 2, visit)?;
    Ok(Readings(vec![(Figure::Visits, in_company.recip()), (Figure::CostOverEmpty, in_company / alone)]))
}

impl Bystanders {
    /// Filters that no other client has, of every kind.
    pub fn assorted_filters(client: usize) -> Vec<String> {
        let filter = |n: usize| match n % 4 {
            0 => format!("site{client}/meter{n}"),
            1 => format!("site{client}/floor{}/lamp{n}/set", n % 7),
            2 => format!("+/site{client}/alarm{n}"),
            _ => format!("site{client}/gateway{n}/#"),
        };
        (0..FILTERS_A_CLIENT).map(filter).collect()
    }

    pub fn connect(&self, broker: &Broker) -> Result<Vec<Client>> {
        let scratch = &mut Scratch::default();
        let connect = |n| {
            let mut client =
                Client::connect(&broker.endpoint, &format!("device{n}"), Service::Qos0, scratch)?;
            client.subscribe(&(self.filters)(n), Service::Qos0, scratch).map(|()| client)
        };
        (0..self.clients).map(connect).collect()
    }
}
