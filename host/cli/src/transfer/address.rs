//! Takes a URL apart. No message shows any of it, since it may hold a password.

use percent_encoding::percent_decode_str;

/// Keys of libpq's and ODBC's connection strings. The first are in no path, and the others may name its folders.
const CONNECTION_KEYS: [&str; 6] = ["password", "pwd", "sslpassword", "dbname", "hostaddr", "sslmode"];
const FOLDER_KEYS: [&str; 5] = ["host", "port", "user", "server", "service"];

/// The parts of a URL, still percent-encoded. A path with no scheme is a `file` URL that has no escapes.
pub(super) struct Address<'a> {
    pub(super) scheme: Option<String>,
    /// All between the scheme and the query.
    pub(super) place: &'a str,
    query: &'a str,
}

/// The `place` of a server.
pub(super) struct Server<'a> {
    pub(super) user: Option<&'a str>,
    pub(super) password: Option<&'a str>,
    pub(super) hosts: &'a str,
    pub(super) path: &'a str,
}

impl<'a> Address<'a> {
    pub(super) fn new(url: &'a str) -> Self {
        let (front, query) = url.split_once('?').unwrap_or((url, ""));
        let is_scheme = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte));
        let split = front.split_once("://").or_else(|| Some(("file", front.strip_prefix("file:")?)));
        match split.filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, place)) => Self { scheme: Some(scheme.to_ascii_lowercase()), place, query },
            None => Self { scheme: None, place: front, query },
        }
    }

    /// Whether it has no scheme and yet names a server. A file would be named after it, and its password with it.
    pub(super) fn is_mistaken_for_path(&self) -> bool {
        let place = self.place.to_ascii_lowercase();
        let keys =
            place.rsplit('=').skip(1).filter_map(|before| before.trim_end().rsplit([' ', '\t', '\n', ';']).next());
        let is_known = |key| CONNECTION_KEYS.contains(&key) || (FOLDER_KEYS.contains(&key) && !place.contains('/'));
        // The rest of a password that has a `?` is in the query.
        let has_login = place.split_once(':').is_some_and(|(_, rest)| rest.contains('@') || self.query.contains('@'));
        self.scheme.is_none() && (has_login || place.contains("://") || keys.into_iter().any(is_known))
    }

    pub(super) fn server(&self) -> Result<Server<'a>, String> {
        let (authority, path) = self.place.split_once('/').unwrap_or((self.place, ""));
        // The rest of such a password would be taken for a path or a key, and those are printed.
        let mut keys = self.query.split('&').filter_map(|pair| pair.split('=').next());
        if path.contains('@') || keys.any(|key| key.contains('@')) {
            return Err("write `/` in a password as `%2F`, and `?` as `%3F`".into());
        }
        let (login, hosts) =
            authority.rsplit_once('@').map_or((None, authority), |(login, hosts)| (Some(login), hosts));
        let (user, password) = login.and_then(|login| login.split_once(':')).unzip();
        Ok(Server { user: user.or(login), password, hosts, path })
    }

    /// The keys and values of the query. A `+` is no space, so that a time can have its zone.
    pub(super) fn pairs(&self) -> Result<Vec<(String, String)>, String> {
        let pairs = self.query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (key, value) = pair.split_once('=').ok_or("a query key has no `=`; write `&` in a value as `%26`")?;
            Ok((decoded(key)?, decoded(value)?))
        });
        pairs.collect()
    }
}

pub(super) fn decoded(text: &str) -> Result<String, String> {
    percent_decode_str(text)
        .decode_utf8()
        .map(Into::into)
        .map_err(|_| "an escape is not UTF-8; write `%` as `%25`".into())
}
