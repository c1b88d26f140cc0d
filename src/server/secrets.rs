//! What SIGHUP reloads: users, ACLs and certificates. All of it is read before any of it is used.

use std::sync::Arc;

use rustls::ServerConfig;

use crate::{
    access::Access,
    config::{Auth, Error, Listener},
    transport::tls,
};

pub struct Secrets {
    pub access: Access,
    /// One for each listener.
    pub listeners: Vec<Guard>,
}

pub struct Guard {
    pub tls: Option<Arc<ServerConfig>>,
    pub admits_anonymous: bool,
}

impl Secrets {
    pub fn load(auth: &Auth, listeners: &[Listener]) -> Result<Self, Error> {
        let guard = |listener: &Listener| {
            let tls = listener.tls.as_ref().map(tls::server_config).transpose()?;
            Ok(Guard { tls, admits_anonymous: auth.admits_anonymous(listener) })
        };
        Ok(Self {
            access: Access::load(auth)?,
            listeners: listeners.iter().map(guard).collect::<Result<_, _>>()?,
        })
    }
}

/// Says at start-up what to set, where the settings are safe but unlikely to be what was meant.
pub fn advise(auth: &Auth, listeners: &[Listener]) {
    if auth.password_file.is_some() {
        return;
    }
    for listener in listeners.iter().filter(|listener| !listener.requires_certificates()) {
        if !auth.admits_anonymous(listener) {
            tracing::warn!(
                "the listener on {} admits nobody: set auth.password_file, or auth.allow_anonymous = true to admit anyone",
                listener.bind
            );
        } else if auth.acl_file.is_some() {
            tracing::warn!(
                "every client on {} is anonymous to the ACL, whatever user it names: set auth.password_file",
                listener.bind
            );
        }
    }
}
