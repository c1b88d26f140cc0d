//! Gives one password file and one ACL file to both topic16 and Mosquitto, and compares what they allow.

use std::net::{SocketAddr, TcpListener};

use super::fixtures::*;
use crate::support::{Client, Login, Message, Process, topic16};

const ACL: &str = "\
topic read lobby/#
topic write lobby/door
pattern readwrite own/%u/#
pattern write log/%c
pattern deny own/+/locked
pattern read news/+

user root
topic #

user ann
topic deny house/safe/#
topic house/#
topic read own/+/locked
topic write two words

user bob
topic read +/light
topic deny news/secret
user ann
topic write $app/#
";

const PATHS: &str = "lobby,lobby/door,own/ann,own/ann/x,own/bob/x,own/ann/locked,own/bob/locked,own/%u/x,own//x,\
                     log/ann,log/guest,log/guest/x,news/today,news/secret,news,news/,house,house/light,/light,\
                     house/safe,house/safe/code,two words,$app/light";

/// For each client, the paths that it may write and those that it hears.
fn rights(address: SocketAddr) -> Vec<(Vec<&'static str>, Vec<String>)> {
    let connect = |login| Client::connect(Client::dial(address), login);
    let mut root = connect(Login::new("publisher").user("root", PASSWORD));
    let probe = |login| {
        let mut client = connect(login);
        let message = |path| Message::new(path, "1").qos(1);
        let written =
            PATHS.split(',').filter(|&path| client.try_publish(message(path)) != NOT_AUTHORIZED).collect();
        client.subscribe("#", 0);
        root.try_publish_all(PATHS.split(',').map(message));
        (written, client.drain().into_iter().map(|message| message.topic).collect())
    };
    [Login::new("guest"), user("ann"), user("bob"), user("root"), user("carol")].map(probe).into()
}

#[test]
fn the_same_files_mean_the_same_to_mosquitto() {
    let broker = guarded(ACL);
    let setup = &broker.setup;
    run(topic16().args(["passwd", &setup.argument("passwd"), "carol"]).stdin(input(PASSWORD))).unwrap();
    reload(&broker, "reloaded");

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    // Started by root, it would otherwise become a user that cannot read these files.
    let settings = "user root\nallow_anonymous true\npassword_file passwd\nacl_file acl";
    setup.write("mosquitto.conf", format!("listener {} 127.0.0.1\n{settings}\n", address.port()));
    let mut command = setup.command("mosquitto");
    command.args(["-c", "mosquitto.conf"]);
    let mosquitto = Process::spawn(command);
    mosquitto.wait_for_log(&["running"]);

    let expected = rights(address);
    assert_eq!(expected[0].0, ["lobby/door", "log/guest"]);
    assert_eq!(rights(broker.address("mqtt")), expected);
}
