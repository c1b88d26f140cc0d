//! Writes each broker's configuration: defaults for topic16, and for a peer the settings under
//! which it is fastest and drops nothing. Each logs its connections, as it does by default.

use std::{ffi::OsString, fs, net::SocketAddr, path::Path};

use anyhow::Result;
use rustls::pki_types::CertificateDer;

use super::{Kind, Setup, process::TOPIC16_CONFIG};
use crate::client::{Protocol, Transport};

pub struct Config<'a> {
    pub directory: &'a Path,
    pub address: SocketAddr,
    pub setup: Setup,
}

impl Config<'_> {
    /// Returns the arguments that make the broker read what was written.
    pub fn write(&self, kind: Kind) -> Result<[OsString; 2]> {
        let (flag, name, text) = match kind {
            Kind::Topic16 | Kind::Baseline => {
                ("--config", TOPIC16_CONFIG, self.topic16() + self.write_acl("[auth]\nacl_file = \"acl\"\n")?)
            }
            Kind::FlashMq => (
                "--config-file",
                "flashmq.conf",
                self.flashmq() + self.write_acl("mosquitto_acl_file acl\n")?,
            ),
            Kind::Mosquitto => ("-c", "mosquitto.conf", self.mosquitto() + self.write_acl("acl_file acl\n")?),
            Kind::NatsServer => ("-c", "nats.conf", format!("listen: \"{}\"\n", self.address)),
        };
        let file = self.directory.join(name);
        fs::write(&file, text)?;
        Ok([flag.into(), file.into()])
    }

    /// Returns the self-signed certificate, for clients to trust.
    pub fn write_certificate(&self) -> Result<CertificateDer<'static>> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let certificate =
            rcgen::CertificateParams::new([self.address.ip().to_string()])?.self_signed(&key)?;
        fs::write(self.directory.join("cert.pem"), certificate.pem())?;
        fs::write(self.directory.join("key.pem"), key.serialize_pem())?;
        Ok(certificate.der().clone())
    }

    /// Returns `setting`, which names the file, if there is one. Every rule binds the test's clients, and
    /// the one that lets their messages through comes last.
    fn write_acl(&self, setting: &'static str) -> Result<&'static str> {
        if self.setup.acl_rules == 0 {
            return Ok("");
        }
        let rule = |n: usize| match n % 4 {
            0 => format!("topic readwrite area{n}/#\n"),
            1 => format!("topic read +/meter{n}\n"),
            2 => format!("topic deny house0/secret{n}\n"),
            _ => format!("pattern write fleet{n}/%c/#\n"),
        };
        let rules: String = (1..self.setup.acl_rules).map(rule).collect();
        fs::write(self.directory.join("acl"), rules + "topic readwrite +/t\n")?;
        Ok(setting)
    }

    fn topic16(&self) -> String {
        let listener = match (self.setup.protocol, self.setup.transport) {
            (Protocol::Nats, _) => "protocol = \"nats\"",
            (_, Transport::Tcp) => "",
            (_, Transport::Tls) => "tls = { cert = \"cert.pem\", key = \"key.pem\" }",
            (_, Transport::WebSocket) => "protocol = \"websocket\"",
        };
        let (address, workers) = (self.address, self.setup.workers);
        format!(
            "data_dir = \"data\"\n\
             workers = {workers}\n\
             [http]\n\
             bind = \"127.0.0.1:0\"\n\
             [[listener]]\n\
             bind = \"{address}\"\n\
             {listener}\n"
        )
    }

    fn flashmq(&self) -> String {
        let listener = match self.setup.transport {
            Transport::Tcp => "protocol mqtt",
            Transport::Tls => "protocol mqtt\nfullchain cert.pem\nprivkey key.pem",
            Transport::WebSocket => "protocol websockets",
        };
        let (ip, port, workers) = (self.address.ip(), self.address.port(), self.setup.workers);
        format!(
            "thread_count {workers}\n\
             allow_anonymous true\n\
             client_max_write_buffer_size 67108864\n\
             max_qos_msg_pending_per_client 65535\n\
             max_qos_bytes_pending_per_client 67108864\n\
             listen {{\n\
             inet_protocol ip4\n\
             inet4_bind_address {ip}\n\
             port {port}\n\
             tcp_nodelay true\n\
             {listener}\n\
             }}\n"
        )
    }

    fn mosquitto(&self) -> String {
        let tls =
            if self.setup.transport == Transport::Tls { "certfile cert.pem\nkeyfile key.pem" } else { "" };
        let (ip, port) = (self.address.ip(), self.address.port());
        // As root it would become another user, who cannot read its files.
        format!(
            "user root\n\
             listener {port} {ip}\n\
             {tls}\n\
             allow_anonymous true\n\
             persistence false\n\
             set_tcp_nodelay true\n\
             max_inflight_messages 0\n\
             max_queued_messages 0\n"
        )
    }
}
