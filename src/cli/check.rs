//! `topic16 check`: reads all that the broker would, and binds and writes nothing.

use std::io::Write;

use super::terminal::inert;
use crate::access::Access;
use crate::config::Source;
use crate::transport::tls;

pub fn run(source: &Source, output: &mut impl Write) -> anyhow::Result<()> {
    let config = source.load()?;
    Access::load(&config.auth)?;
    for listener in &config.listeners {
        listener.tls.as_ref().map(tls::server_config).transpose()?;
        let admitted = if listener.requires_certificates() {
            "clients with a certificate"
        } else {
            match (config.auth.password_file.is_some(), config.auth.admits_anonymous(listener)) {
                (true, true) => "users with a password, and anonymous clients",
                (true, false) => "users with a password",
                (false, true) => "anonymous clients",
                (false, false) => "nobody: set auth.password_file, or auth.allow_anonymous = true",
            }
        };
        writeln!(output, "listener {}://{} admits {admitted}", listener.scheme(), listener.bind)?;
    }
    writeln!(output, "http {}", config.http)?;
    if let Some(mesh) = &config.mesh {
        tls::check_mesh(mesh)?;
        let scheme = mesh.scheme();
        mesh.listen.iter().try_for_each(|bind| writeln!(output, "mesh listens on {scheme}://{bind}"))?;
        mesh.connect.iter().try_for_each(|node| writeln!(output, "mesh connects to {scheme}://{node}"))?;
    }
    writeln!(output, "data_dir {}", inert(&config.data_dir.to_string_lossy()))?;

    let groups = config.names.groups().map(|pin| ("group", pin));
    for (kind, (number, name)) in groups.chain(config.names.topics().map(|pin| ("topic", pin))) {
        writeln!(output, "{kind} {number:#04X} {}", name.replace('\n', "\\n"))?;
    }
    for (group, group_name) in config.names.groups() {
        for (topic, topic_name) in config.names.topics() {
            let path = inert(&format!("{group_name}/{topic_name}"));
            writeln!(output, "address {} {path}", topic16_core::Topic16::new(group, topic))?;
        }
    }
    for (endpoint, stages) in &config.endpoints {
        writeln!(output, "endpoint {endpoint} [{}]", stages.join(", "))?;
    }
    Ok(writeln!(output, "the configuration is valid")?)
}
