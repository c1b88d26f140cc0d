//! `[mesh]`: how this node is linked to others.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use super::setting::{Section, Setting};
use super::{Error, is_loopback};

const NEEDS_TLS: &str = "links beyond loopback need mutual TLS; set mesh.tls = { cert, key, ca }";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mesh {
    pub listen: Option<SocketAddr>,
    /// Each is `host:port`.
    pub connect: Vec<String>,
    /// It is set unless every address is on loopback.
    pub tls: Option<MeshTls>,
    /// How much may wait for one other node.
    pub max_queue_size: usize,
    /// How long messages are kept for a node that cannot be reached.
    pub forget_after: Duration,
}

/// PEM files. Both ends of a link show a certificate that `ca` signed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MeshTls {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub ca: PathBuf,
}

impl Mesh {
    /// What its links run over, by Zenoh's name for it.
    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "tls" } else { "tcp" }
    }

    pub(super) fn read(table: Setting) -> Result<Self, Error> {
        if !cfg!(feature = "mesh") {
            return Err(table.error("this build has no mesh; build it with `--features mesh`"));
        }
        let unlinked = table.error("set listen, connect or both");
        let mesh = table.section(Self::read_keys)?;
        if mesh.listen.is_none() && mesh.connect.is_empty() { Err(unlinked) } else { Ok(mesh) }
    }

    fn read_keys(table: &mut Section) -> Result<Self, Error> {
        let tls = table.get("tls", |table| table.section(tls))?;
        let listen = table.get("listen", |setting| {
            let exposed = setting.error(NEEDS_TLS);
            let address = setting.address()?;
            if tls.is_some() || is_loopback(address) { Ok(address) } else { Err(exposed) }
        })?;
        let connect = table.get("connect", |list| {
            let not_a_list = list.expected(r#"a list such as ["127.0.0.1:7447"]"#);
            let nodes = list.list_or_commas().map_err(|_| not_a_list)?;
            nodes.iter().map(|node| node_address(node, tls.as_ref())).collect()
        })?;
        let max_queue_size =
            table.get("max_queue_size", |size| size.size(ByteSize::kib(1)..=ByteSize::tib(1)))?;
        let forget_after = table.get("forget_after", |seconds| seconds.number(1..=u32::MAX))?;
        Ok(Self {
            listen,
            connect: connect.unwrap_or_default(),
            tls,
            max_queue_size: max_queue_size.unwrap_or(256 << 20),
            forget_after: Duration::from_secs(forget_after.unwrap_or(3600).into()),
        })
    }
}

fn tls(table: &mut Section) -> Result<MeshTls, Error> {
    let cert = table.get("cert", Setting::path)?;
    let key = table.get("key", Setting::path)?;
    let ca = table.get("ca", Setting::path)?;
    Ok(MeshTls {
        cert: table.require("cert", cert)?,
        key: table.require("key", key)?,
        ca: table.require("ca", ca)?,
    })
}

fn node_address(setting: &Setting, tls: Option<&MeshTls>) -> Result<String, Error> {
    let text = setting.text()?;
    let is_name =
        |host: &str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let is_local = match (text.parse(), text.rsplit_once(':')) {
        (Ok(address), _) => is_loopback(address),
        (_, Some((host, port))) if is_name(host) && port.parse::<u16>().is_ok() => host == "localhost",
        _ => return Err(setting.expected(r#"a host and port such as "127.0.0.1:7447""#)),
    };
    if is_local || tls.is_some() { Ok(text.into()) } else { Err(setting.error(NEEDS_TLS)) }
}
