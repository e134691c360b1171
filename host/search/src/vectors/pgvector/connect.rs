//! A few connections to PostgreSQL, made when they are needed.

use std::{
    error::Error,
    iter,
    net::IpAddr,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use secrecy::ExposeSecret;
use tidegate_egress::read_secret;
use tidegate_model::{config::SecretRef, lock};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::{
    Client, Config, NoTls,
    config::{Host, SslMode},
};

use super::{VectorError, tls::Tls};

const MAX_CONNECTIONS: usize = 4;
/// For signing in, and for a search. Text search answers without it.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Pool {
    url: SecretRef,
    ca_file: Option<PathBuf>,
    idle: Mutex<Vec<Client>>,
    turns: Semaphore,
}

/// Closes its connection when dropped, since it may be in the middle of a statement.
pub(super) struct Lease<'a> {
    client: Client,
    pool: &'a Pool,
    _turn: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(url: &SecretRef, ca_file: Option<&Path>) -> Pool {
        let (url, ca_file) = (url.clone(), ca_file.map(Path::to_owned));
        Pool { url, ca_file, idle: Mutex::default(), turns: Semaphore::new(MAX_CONNECTIONS) }
    }

    pub async fn take(&self) -> Result<Lease<'_>, VectorError> {
        let turn = self.turns.acquire().await.expect("it is never closed");
        let idle = iter::from_fn(|| lock(&self.idle).pop()).find(|client| !client.is_closed());
        let client = match idle {
            Some(client) => client,
            None => within_limit(self.connect()).await?,
        };
        Ok(Lease { client, pool: self, _turn: turn })
    }

    async fn connect(&self) -> Result<Client, VectorError> {
        let config = parse(read_secret(&self.url)?.expose_secret()).map_err(VectorError::Postgres)?;
        let client = if config.get_ssl_mode() == SslMode::Disable {
            config.connect(NoTls).await.map(drive)
        } else {
            config.connect(Tls::new(self.ca_file.as_deref())?).await.map(drive)
        };
        client.map_err(|error| {
            let cause = describe(&error);
            let remedy = if cause.contains("certificate") {
                "if a private authority signed it, set `ca_file`"
            } else if cause.contains("TLS") {
                "on a network that you trust, add sslmode=disable to the URL"
            } else {
                "check the URL, and that the server is up"
            };
            VectorError::Postgres(format!("{cause}; {remedy}"))
        })
    }
}

impl Lease<'_> {
    pub fn give_back(self) {
        lock(&self.pool.idle).push(self.client);
    }
}

impl Deref for Lease<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A connection's failure reaches its client, which reports it.
fn drive((client, connection): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(connection);
    client
}

pub(super) async fn within_limit<T>(work: impl Future<Output = Result<T, VectorError>>) -> Result<T, VectorError> {
    let late = || VectorError::Postgres(format!("the server did not answer in {} seconds", TIME_LIMIT.as_secs()));
    tokio::time::timeout(TIME_LIMIT, work).await.map_err(|_| late())?
}

/// Leaves out a server's detail, which can quote a row.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// The error never repeats the text, which may hold a password.
fn parse(url: &str) -> Result<Config, String> {
    // Every certificate is verified, so these two ask for nothing more than `require`.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse().map_err(|_| {
        "the URL cannot be read; write postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded, \
         and name an authority with `ca_file`, not sslrootcert"
    })?;
    if !url.contains("sslmode") {
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
            Host::Unix(_) => true,
        };
        let stays_here =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if stays_here { SslMode::Disable } else { SslMode::Require });
    }
    // Finds a server that vanished during a long statement within minutes, where the default takes two hours.
    config.keepalives_idle(config.get_keepalives_idle().min(Duration::from_mins(1)));
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_that_leaves_the_machine_needs_tls_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://a@db.example/b", SslMode::Require),
            ("postgres://a@localhost,db.example/b", SslMode::Require),
            ("host=localhost hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://a@localhost/b?sslmode=verify-full", SslMode::Require),
            ("postgresql://a@db.example/b?sslmode=prefer", SslMode::Prefer),
            ("postgres://a@db.example/b?sslmode=disable", SslMode::Disable),
            ("postgres://a@[::1]:5433/b", SslMode::Disable),
            ("host=/run/postgresql user=a", SslMode::Disable),
        ] {
            assert_eq!(parse(url).unwrap().get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_not_repeated() {
        let error = parse("postgres://a:b@c/d?hunter2=1").unwrap_err();
        assert!(error.contains("cannot be read") && !error.contains("hunter2"));
    }
}
