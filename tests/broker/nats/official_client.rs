//! async-nats, beside the Mosquitto clients.

use async_nats::{ConnectOptions, HeaderMap, RequestErrorKind};
use futures_util::StreamExt;
use tokio::time::timeout;

use super::start;
use crate::deploy::fixtures::{EC_KEY, Files, MUTUAL_TLS, PASSWORD, TLS, USERS, listener};
use crate::support::*;

async fn connect(broker: &Broker) -> async_nats::Client {
    ConnectOptions::new()
        .request_timeout(Some(PATIENCE))
        .connect(broker.address("nats").to_string())
        .await
        .unwrap()
}

async fn next(subscriber: &mut async_nats::Subscriber) -> async_nats::Message {
    timeout(PATIENCE, subscriber.next()).await.unwrap().unwrap()
}

/// A request to nobody is answered only once all before it is handled.
async fn settle(client: &async_nats::Client) {
    assert_eq!(client.request("nobody", "".into()).await.unwrap_err().kind(), RequestErrorKind::NoResponders);
}

#[tokio::test(flavor = "multi_thread")]
async fn its_request_is_answered_by_an_mqtt_client() {
    let broker = start();
    let device =
        MosquittoSub::start(broker.address("mqtt"), 1, &["-V", "5", "-t", "lamp/ask", "-F", "%R|%P|%p"]);
    let client = connect(&broker).await;
    let mut headers = HeaderMap::new();
    headers.insert("Unit", "lux");
    let asking =
        tokio::spawn(async move { client.request_with_headers("lamp.ask", headers, "?".into()).await });

    let request = device.messages().remove(0);
    let (inbox, rest) = request.split_once('|').unwrap();
    assert_eq!(rest, "Unit:lux|?");
    let answer = ["-V", "5", "-t", inbox, "-m", "300", "-D", "publish", "user-property", "Age", "2"];
    mosquitto_pub(broker.address("mqtt"), &answer);
    let answer = asking.await.unwrap().unwrap();
    assert_eq!(
        (&answer.payload[..], answer.headers.unwrap().get("Age").unwrap().as_str()),
        (&b"300"[..], "2")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn it_answers_the_request_of_an_mqtt_client() {
    let broker = start();
    let client = connect(&broker).await;
    let mut requests = client.queue_subscribe("time.*", "clocks".into()).await.unwrap();
    settle(&client).await;
    let asker =
        MosquittoSub::start(broker.address("mqtt"), 1, &["-V", "5", "-t", "lamp/v1.2", "-F", "%D %p"]);
    let request =
        "-V 5 -q 1 -t time/utc -n -D publish response-topic lamp/v1.2 -D publish correlation-data 42";
    mosquitto_pub(broker.address("mqtt"), &request.split(' ').collect::<Vec<_>>());

    let request = next(&mut requests).await;
    assert_eq!(request.subject.as_str(), "time.utc");
    client.publish(request.reply.unwrap(), "noon".into()).await.unwrap();
    assert_eq!(asker.messages(), ["42 noon"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_of_every_size_arrive_whole_and_in_order() {
    let broker = start();
    let client = connect(&broker).await;
    let mut subscriber = client.subscribe("a.>").await.unwrap();
    let sizes = (0..3000).map(|number| number / 3).chain([3 * MIB, 0]);
    for size in sizes.clone() {
        client.publish("a.b", vec![size as u8; size].into()).await.unwrap();
    }
    for size in sizes {
        assert!(next(&mut subscriber).await.payload == vec![size as u8; size]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_upgrades_to_tls_and_is_known_by_password_or_certificate() {
    let listeners = [TLS, MUTUAL_TLS].map(|tls| listener(&format!("protocol = 'nats'\n{tls}"))).concat();
    let setup = Setup::new(&format!("{USERS}{listeners}")).certified();
    setup.add_users(&["ann"]);
    setup.issue("lamp", "ca", EC_KEY);
    let broker = setup.start();
    let [ca, certificate, key] = ["ca.pem", "lamp.pem", "lamp.key"].map(|name| broker.setup.path(name));
    let options = || ConnectOptions::new().connection_timeout(PATIENCE).add_root_certificates(ca.clone());
    let addresses: Vec<_> = broker.addresses("nats+tls").iter().map(ToString::to_string).collect();

    assert!(options().connect(&addresses[0]).await.is_err());
    settle(&options().user_and_password("ann".into(), PASSWORD.into()).connect(&addresses[0]).await.unwrap())
        .await;
    settle(&options().add_client_certificate(certificate, key).connect(&addresses[1]).await.unwrap()).await;
    for user in ["ann", "lamp"] {
        broker.wait_for_log(&[&format!("connected over NATS as user \"{user}\"")]);
    }
}
