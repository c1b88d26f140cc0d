//! Nodes in a mesh, each a process of its own on loopback.

mod cable;
mod failures;
mod links;
mod nats;
mod restarts;
mod retained;
mod routing;
mod sessions;
mod stages;

use serde_json::Value;

use self::cable::Cable;
use crate::support::{Broker, Client, Login, Message, Setup, Signal, eventually};

/// A node that connects to `others`, with further `toml` that may start with keys of `[mesh]`.
fn setup(others: &[std::net::SocketAddr], toml: &str) -> Setup {
    let connect: Vec<_> = others.iter().map(ToString::to_string).collect();
    Setup::new(&format!("[mesh]\nlisten = '127.0.0.1:0'\nconnect = {connect:?}\n{toml}"))
}

fn node(others: &[&Broker], toml: &str) -> Broker {
    setup(&others.iter().map(|other| other.address("mesh")).collect::<Vec<_>>(), toml).start()
}

/// A - B - C, of which the ends can restart. `toml` is for A.
fn line(toml: &str) -> [Broker; 3] {
    let b = node(&[], "");
    let (a, c) = (node(&[&b], toml), node(&[&b], ""));
    await_mesh(&[&a, &b, &c]);
    [a, b, c]
}

/// Two nodes, and the cable between them. `toml` is for the first.
fn pair(toml: &str) -> (Broker, Broker, Cable) {
    let a = node(&[], toml);
    let cable = Cable::to(a.address("mesh"));
    let b = setup(&[cable.address], "").start();
    await_mesh(&[&a, &b]);
    (a, b, cable)
}

fn id(node: &Broker) -> String {
    node.json("/nodes")[0]["id"].as_str().unwrap().into()
}

/// What `viewer` says of the node `id`.
fn view(viewer: &Broker, id: &str) -> Value {
    let nodes = viewer.json("/nodes");
    nodes.as_array().unwrap().iter().find(|node| node["id"] == id).cloned().unwrap_or_default()
}

#[track_caller]
fn await_state(viewer: &Broker, id: &str, state: &str) {
    eventually(&format!("node {id} is {state}"), || view(viewer, id)["state"] == state);
}

/// Waits until each node sees every other, and knows what that holds.
#[track_caller]
fn await_mesh(nodes: &[&Broker]) {
    let lists = ["groups", "shared_groups", "clients", "bindings", "endpoints"];
    for (at, node) in nodes.iter().enumerate() {
        let id = id(node);
        for (_, viewer) in nodes.iter().enumerate().filter(|(other, _)| *other != at) {
            eventually(&format!("node {id} is known"), || {
                let (own, seen) = (view(node, &id), view(viewer, &id));
                let is_told = view(node, &self::id(viewer))["queued_bytes"] == 0;
                is_told && seen["state"] == "up" && lists.iter().all(|list| own[list] == seen[list])
            });
        }
    }
}

/// Cuts the cable, and waits until both ends have noticed.
#[track_caller]
fn partition(a: &Broker, b: &Broker, cable: &Cable) {
    cable.cut();
    await_state(a, &id(b), "unreachable");
    await_state(b, &id(a), "unreachable");
}

#[track_caller]
fn heal(a: &Broker, b: &Broker, cable: &Cable) {
    cable.mend();
    await_mesh(&[a, b]);
}
