//! Who may come in through a listener, whatever protocol they speak.

use std::{
    fmt::Display,
    net::SocketAddr,
    num::NonZero,
    pin::Pin,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use tokio::sync::Semaphore;

use crate::{
    access::Identity,
    broker::{Broker, Named},
    wire::Dialect,
};

/// Hashing gets half the cores, so a storm of logins leaves the rest to those who are in.
static HASHERS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2)));

pub struct Door {
    pub broker: &'static Broker,
    admits_anonymous: AtomicBool,
}

/// What the transport knows of a client.
pub struct Visitor {
    pub address: SocketAddr,
    /// The common name in its certificate.
    pub certified_user: Option<Arc<str>>,
}

/// What a client says of itself.
pub struct Credentials {
    pub user: Option<String>,
    pub password: Option<Vec<u8>>,
}

/// Who a client has proved to be. A user name that nothing vouches for is anonymous.
pub struct Proof {
    pub user: Option<Arc<str>>,
    pub has_password: bool,
}

/// [`Door::authenticate`] under way.
pub type Authentication<T = Proof> = Pin<Box<dyn Future<Output = Result<T, Rejection>> + Send>>;

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("it is anonymous; give it a user in auth.password_file, or set auth.allow_anonymous = true")]
    Anonymous,
    #[error("wrong user name or password for user {0:?}")]
    WrongPassword(String),
    #[error("it connected again while this connection waited for its session on another node")]
    Overtaken,
}

impl Door {
    pub fn new(broker: &'static Broker, admits_anonymous: bool) -> Self {
        Self { broker, admits_anonymous: AtomicBool::new(admits_anonymous) }
    }

    pub fn set_admits_anonymous(&self, admits: bool) {
        self.admits_anonymous.store(admits, Relaxed);
    }

    pub fn admits_anonymous(&self) -> bool {
        self.admits_anonymous.load(Relaxed)
    }

    /// Logs that a client has come in.
    pub fn announce(Identity { client_id, user }: &Identity, address: SocketAddr, dialect: Dialect) {
        let named = Named(client_id, Some(address));
        match user {
            Some(user) => tracing::info!("{named} connected over {dialect} as user {user:?}"),
            None => tracing::info!("{named} connected over {dialect}"),
        }
    }

    /// Counts and logs a client that is turned away before it has a name.
    pub fn refuse(&self, address: SocketAddr, reason: impl Display) {
        self.broker.counters().refused.add(1);
        tracing::info!("client ({address}) refused: {reason}");
    }

    pub async fn authenticate(
        &self,
        certified_user: Option<Arc<str>>,
        credentials: Credentials,
    ) -> Result<Proof, Rejection> {
        if certified_user.is_some() {
            return Ok(Proof { user: certified_user, has_password: false });
        }
        let Some(user) = credentials.user.filter(|_| self.broker.access().users().is_some()) else {
            let anonymous = Proof { user: None, has_password: false };
            return if self.admits_anonymous() { Ok(anonymous) } else { Err(Rejection::Anonymous) };
        };
        let Some(password) = credentials.password else { return Err(Rejection::WrongPassword(user)) };
        let _turn = HASHERS.acquire().await;
        let (access, name) = (self.broker.access(), user.clone());
        let verified = tokio::task::spawn_blocking(move || {
            access.users().is_some_and(|users| users.verify(&name, &password))
        });
        // A reload may have removed the user meanwhile.
        if verified.await.unwrap_or(false)
            && self.broker.access().users().is_some_and(|users| users.contains(&user))
        {
            Ok(Proof { user: Some(user.into()), has_password: true })
        } else {
            Err(Rejection::WrongPassword(user))
        }
    }
}
