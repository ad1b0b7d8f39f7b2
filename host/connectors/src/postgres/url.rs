//! The setting `url`. No message shows any of it but the hosts and the database.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use schemaduct_sdk::Settings;
use schemaduct_sdk::settings::{Scalar, unknown_name};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::PostgresDestination;
use super::tls::Tls;

/// The parameters that tokio-postgres reads, besides those of [`Tls`].
const PARAMETERS: [&str; 18] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "load_balance_hosts",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "target_session_attrs",
    "tcp_user_timeout",
    "user",
];
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The system's default would leave a server that has vanished unnoticed for two hours.
const KEEPALIVE: Duration = Duration::from_secs(10);

/// How to reach a PostgreSQL database. It prints without its credentials.
#[derive(Clone, Debug)]
pub struct PostgresUrl {
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Scalar for PostgresUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let is_ours = |scheme: &str| ["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase());
        let (_, rest) = (text.split_once("://").filter(|(scheme, _)| is_ours(scheme)))
            .ok_or("expected `postgres://USER:PASSWORD@HOST:PORT/DATABASE`")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        // A password with one of these in it would be taken for the host and the database, which are printed.
        if rest.contains('@') {
            return Err("write `/` in a password as `%2F` and `?` as `%3F`, and `@` after the host as `%40`".into());
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (tls, others) = split_query(query)?;

        // tokio-postgres ends the credentials at the first `@`.
        let authority = match authority.rsplit_once('@') {
            Some((credentials, hosts)) => format!("{}@{hosts}", credentials.replace('@', "%40")),
            None => authority.into(),
        };
        let config = format!("postgres://{authority}{path}?{others}").parse::<Config>();
        let mut config = config.map_err(|error| error.source().unwrap_or(&error).to_string())?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host; for a socket, give its folder as in `?host=/run/postgresql`".into());
        }
        config.ssl_mode(tls.negotiation());
        complete(&mut config);
        Ok(Self { config, tls })
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.escape_debug().to_string(),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let hosts: Vec<_> = named.collect();
        let addresses = || self.config.get_hostaddrs().iter().map(ToString::to_string).collect();
        let ports = self.config.get_ports();
        for (index, host) in (if hosts.is_empty() { addresses() } else { hosts }).iter().enumerate() {
            let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
            write!(f, "{}{host}:{port}", if index == 0 { "" } else { "," })?;
        }
        self.config.get_dbname().iter().try_for_each(|database| write!(f, "/{}", database.escape_debug()))
    }
}

/// Gives the TLS parameters, and the query without them.
fn split_query(query: &str) -> Result<(Tls, String), String> {
    let keys = |parameters: Vec<schemaduct_sdk::settings::Parameter>| parameters.into_iter().map(|one| one.key);
    let tls_keys: Vec<_> = keys(Tls::parameters()).collect();
    let (mut tls, mut others) = (Vec::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or("a parameter has no `=`; write `&` in a value as `%26`")?;
        if PARAMETERS.contains(&key) {
            others.push(pair);
        } else if tls_keys.iter().any(|known| known == key) {
            tls.push((key, percent_decode_str(value).decode_utf8().map_err(|_| format!("`{key}` is not UTF-8"))?));
        } else {
            let settings: Vec<_> = keys(PostgresDestination::parameters()).collect();
            if settings.iter().any(|setting| setting == key) {
                return Err(format!("`{key}` is a setting of its own, and no part of the URL"));
            }
            let known = settings.iter().chain(&tls_keys).map(String::as_str).chain(PARAMETERS);
            return Err(unknown_name("parameter", key, known));
        }
    }
    Ok((Tls::from_pairs(tls).map_err(|faults| faults.to_string())?, others.join("&")))
}

fn complete(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("schemaduct");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(KEEPALIVE);
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(KEEPALIVE);
    }
}
