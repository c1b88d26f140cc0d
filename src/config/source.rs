//! Builds a [`Config`] in layers: defaults, then the file, then `TOPIC16_*` variables, then flags.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use config::{ConfigError, Environment, File, FileFormat, Map, Value};
use topic16_core::{Names, PinError};

use super::setting::{Section, Setting};
use super::{
    Auth, Config, DEFAULT_HTTP, DEFAULT_LISTEN, Error, Limits, Listener, Mesh, Protocol, TextFile, Tls,
};

/// What the command line said. It is kept so that a reload reads the same file under the same flags.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub file: Option<PathBuf>,
    /// One plain MQTT listener, in place of those in the file.
    pub listen: Option<SocketAddr>,
    pub http: Option<SocketAddr>,
    pub data_dir: Option<PathBuf>,
}

impl Source {
    pub fn load(&self) -> Result<Config, Error> {
        self.load_with(variables()?)
    }

    pub(super) fn load_with(&self, variables: Map<String, String>) -> Result<Config, Error> {
        let file = self.file.as_deref().map(TextFile::read).transpose()?;
        let path = self.file.as_deref().unwrap_or(Path::new("the environment"));
        let merged = merge(path, file.as_ref().map_or("", TextFile::text), variables)?;
        let config = Setting::root(merged, path).section(|root| self.read(root))?;
        refuse_shared_address(&config)?;
        Ok(config)
    }

    fn read(&self, root: &mut Section) -> Result<Config, Error> {
        let data_dir = root.get("data_dir", Setting::path)?;
        let workers = root.get("workers", |workers| workers.number(1..=1024))?;
        let listeners = root.get("listener", listeners)?;
        let http = root.get("http", |http| http.section(|http| http.get("bind", Setting::address)))?;
        let mut names = Names::default();
        root.get("groups", |groups| pin(groups, |name, number| names.pin_group(name, number)))?;
        root.get("topics", |topics| pin(topics, |name, number| names.pin_topic(name, number)))?;
        Ok(Config {
            data_dir: self.data_dir.clone().or(data_dir).map_or_else(default_data_dir, Ok)?,
            workers: workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get)),
            listeners: match (self.listen, listeners) {
                (None, Some(listeners)) => listeners,
                (bind, _) => vec![Listener::plain(bind.unwrap_or(DEFAULT_LISTEN))],
            },
            http: self.http.or(http.flatten()).unwrap_or(DEFAULT_HTTP),
            auth: root.get("auth", |table| table.section(auth))?.unwrap_or_default(),
            names,
            mesh: root.get("mesh", Mesh::read)?,
            limits: root.get("limits", |table| table.section(Limits::read))?.unwrap_or_default(),
            endpoints: root.get("endpoints", super::endpoints::read)?.unwrap_or_default(),
        })
    }
}

/// The variables that stand for keys. A stray one only earns a warning, since others set them too:
/// Kubernetes exports `TOPIC16_PORT` for a service of that name.
fn variables() -> Result<Map<String, String>, Error> {
    let mut variables = Map::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        match name.strip_prefix("TOPIC16_") {
            // The command line reads these.
            None | Some("CONFIG" | "LISTEN" | "LOG") => {}
            Some(key) if key.contains("__") || ["DATA_DIR", "WORKERS"].contains(&key) => {
                let value = value.into_string().map_err(|_| Error::new(&name, "this is not UTF-8"))?;
                variables.insert(name.into_owned(), value);
            }
            Some(_) => tracing::warn!("ignoring {name}: keys are written like TOPIC16_HTTP__BIND"),
        }
    }
    Ok(variables)
}

fn merge(path: &Path, toml: &str, variables: Map<String, String>) -> Result<Value, Error> {
    let environment = Environment::with_prefix("TOPIC16").prefix_separator("_").separator("__");
    let merged = config::Config::builder()
        .add_source(File::from_str(toml, FileFormat::Toml))
        .add_source(environment.ignore_empty(true).source(Some(variables)))
        .build();
    merged.map(|merged| merged.cache).map_err(|error| syntax_error(path, toml, &error))
}

/// The parser's own report is a drawing of several lines, which a log cannot hold.
fn syntax_error(path: &Path, toml: &str, error: &ConfigError) -> Error {
    if let ConfigError::FileParse { cause, .. } = error
        && let Some(error) = cause.downcast_ref::<toml::de::Error>()
        && let Some(before) = error.span().and_then(|span| toml.get(..span.start))
    {
        let above = before.matches('\n').count();
        let line = toml.lines().nth(above).unwrap_or_default().trim();
        return Error::on_line(path, above + 1, format_args!("{} in {line:?}", error.message()));
    }
    Error::in_file(path, error.to_string().replace('\n', " "))
}

fn default_data_dir() -> Result<PathBuf, Error> {
    let state = dirs::state_dir().or_else(dirs::data_local_dir);
    Ok(state.ok_or_else(|| Error::new("data_dir", "set it, since this user has no home"))?.join("topic16"))
}

fn listeners(list: Setting) -> Result<Vec<Listener>, Error> {
    let none = list.error("the list is empty");
    let listeners: Vec<_> = list.list()?.into_iter().map(|table| table.section(listener)).collect();
    if listeners.is_empty() { Err(none) } else { listeners.into_iter().collect() }
}

fn listener(table: &mut Section) -> Result<Listener, Error> {
    let bind = table.get("bind", Setting::address)?;
    let protocol = table.get("protocol", protocol)?.unwrap_or(Protocol::Mqtt);
    let tls = table.get("tls", |table| table.section(tls))?;
    Ok(Listener { bind: table.require("bind", bind)?, protocol, tls })
}

fn protocol(setting: Setting) -> Result<Protocol, Error> {
    match setting.text() {
        Ok("mqtt") => Ok(Protocol::Mqtt),
        Ok("websocket") => Ok(Protocol::Websocket),
        Ok("nats") => Ok(Protocol::Nats),
        _ => Err(setting.expected(r#""mqtt", "websocket" or "nats""#)),
    }
}

fn tls(table: &mut Section) -> Result<Tls, Error> {
    let cert = table.get("cert", Setting::path)?;
    let key = table.get("key", Setting::path)?;
    let client_ca = table.get("client_ca", Setting::path)?;
    Ok(Tls { cert: table.require("cert", cert)?, key: table.require("key", key)?, client_ca })
}

fn auth(table: &mut Section) -> Result<Auth, Error> {
    Ok(Auth {
        password_file: table.get("password_file", Setting::path)?,
        acl_file: table.get("acl_file", Setting::path)?,
        allow_anonymous: table.get("allow_anonymous", Setting::flag)?,
    })
}

fn pin(table: Setting, mut pin: impl FnMut(&str, u8) -> Result<(), PinError>) -> Result<(), Error> {
    table.entries()?.iter().try_for_each(|(name, setting)| {
        pin(name, setting.number(0..=u8::MAX)?).map_err(|error| setting.error(error))
    })
}

fn refuse_shared_address(config: &Config) -> Result<(), Error> {
    let mut taken = vec![config.http];
    for Listener { bind, .. } in &config.listeners {
        if bind.port() != 0 && taken.contains(bind) {
            return Err(Error::new(
                bind,
                "this address is bound twice; give each listener, and http, its own",
            ));
        }
        taken.push(*bind);
    }
    Ok(())
}
