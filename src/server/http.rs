//! `/metrics` and `/healthz` for anyone who can reach them; the JSON reports for this machine.

use std::net::{IpAddr, SocketAddr};

use axum::{
    Json, Router,
    extract::{ConnectInfo, Request, State},
    http::{StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::Serialize;
use tokio::net::TcpListener;

use crate::{broker::Broker, config::is_loopback};

pub async fn serve(socket: TcpListener, broker: &'static Broker) {
    let routes = Router::new()
        .route("/clients", get(move || json(|| broker.clients())))
        .route("/routes", get(move || json(|| broker.routes())))
        .route(
            "/nodes",
            get(move || json(|| broker.mesh().map_or(serde_json::json!([]), |mesh| mesh.report()))),
        )
        .route_layer(middleware::from_fn(only_loopback))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .with_state(broker);
    // It pauses after a failed accept, and never returns.
    let _ = axum::serve(socket, routes.into_make_service_with_connect_info::<SocketAddr>()).await;
}

async fn metrics(State(broker): State<&'static Broker>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        broker.counters().render(&broker.gauges()),
    )
}

async fn health(State(broker): State<&'static Broker>) -> impl IntoResponse {
    if broker.is_healthy() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be written\n")
    }
}

/// A report can be long, so it is made off the threads that serve clients.
async fn json<T: Serialize>(report: impl FnOnce() -> T + Send + 'static) -> Response {
    let response = tokio::task::spawn_blocking(|| Json(report()).into_response()).await;
    response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn only_loopback(
    ConnectInfo(caller): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    // A web page can point a name of its own at 127.0.0.1, and then call from this machine.
    let names_this_machine = request.headers().get(header::HOST).is_none_or(|host| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let host = authority.host();
            host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        })
    });
    if is_loopback(caller) && names_this_machine {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "only for callers on loopback, by address or as localhost\n").into_response()
    }
}
