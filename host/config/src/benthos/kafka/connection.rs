//! How Benthos's Kafka clients reach a cluster and log in.

use schemaduct_sdk::settings;
use schemaduct_sdk::settings::{Check, Entry, Items, NodeKind, Secret, Span};

use super::tuning::take_path;
use crate::benthos::{Dialect, entries, entry, text};

settings! {
    pub(super) struct ConnectionSettings {
        addresses: Vec<String> => "addresses",
        seed_brokers: Vec<String> => "seed_brokers",
        client_id: Option<String> => "client_id",
        rack_id: Option<String> => "rack_id",
        tls: bool => "tls.enabled" = "false",
        skip_cert_verify: Option<String> => "tls.skip_cert_verify",
        root_cas: Option<Secret> => "tls.root_cas",
        root_cas_file: Option<Secret> => "tls.root_cas_file",
        client_certs: Items<ClientCert> => "tls.client_certs",
        mechanism: Option<String> => "sasl.mechanism",
        user: Option<String> => "sasl.user",
        username: Option<String> => "sasl.username",
        password: Option<Secret> => "sasl.password",
        token: Option<Secret> => "sasl.token",
        access_token: Option<Secret> => "sasl.access_token",
        has_oauth: bool => "sasl.oauth2.enabled" = "false",
        oauth_client: Option<String> => "sasl.oauth2.client_key",
        oauth_secret: Option<Secret> => "sasl.oauth2.client_secret",
        oauth_url: Option<Secret> => "sasl.oauth2.token_url",
        oauth_scopes: Vec<String> => "sasl.oauth2.scopes",
        extensions: Option<String> => "sasl.extensions",
        aws_region: Option<String> => "sasl.aws.region",
        aws_profile: Option<String> => "sasl.aws.credentials.profile",
        aws_role: Option<String> => "sasl.aws.credentials.role",
        aws_external_id: Option<Secret> => "sasl.aws.credentials.role_external_id",
    }

    fn check(&self, check: &mut Check) {
        if self.addresses.is_empty() && self.seed_brokers.is_empty() {
            check.fault("addresses", "is required, or else `seed_brokers`");
        }
        if self.client_certs.0.len() > 1 {
            check.fault("tls.client_certs", "only one certificate is supported");
        }
    }
}

settings! {
    struct ClientCert {
        cert: Option<Secret> => "cert",
        cert_file: Option<Secret> => "cert_file",
        key: Option<Secret> => "key",
        key_file: Option<Secret> => "key_file",
        password: Option<Secret> => "password",
    }
}

impl Dialect<'_, '_> {
    /// Gives the settings of all three clients one shape, without those that have no effect.
    pub(super) fn normalize_kafka(&mut self, settings: &mut Vec<Entry>) {
        // `kafka` has one `sasl`, and the other kinds a list, of which one item is supported.
        for Entry { value, .. } in settings.iter_mut().filter(|entry| entry.key == "sasl") {
            if let NodeKind::List(mechanisms) = &mut value.kind
                && mechanisms.len() <= 1
            {
                *value = mechanisms.pop().unwrap_or_default();
            }
        }
        for path in ["sasl.extensions", "sasl.oauth2.extensions"] {
            let Some(Entry { span, value, .. }) = take_path(settings, path) else { continue };
            let pairs: Vec<_> =
                entries(&value).iter().map(|pair| format!("{}={}", pair.key, text(&pair.value))).collect();
            if pairs.iter().any(|pair| pair.contains(',')) || !text(&value).is_empty() {
                self.report.fault(span, format_args!("`{path}`: must be keys with values, and hold no comma"));
            }
            settings.extend((!pairs.is_empty()).then(|| entry(span, "sasl.extensions", &pairs.join(","))));
        }
        self.remove_tuning(settings);
    }
}

impl ConnectionSettings {
    /// The connector's settings, with its `own`.
    pub(super) fn with(&self, own: &[(&str, Option<&str>)], span: Span) -> Vec<Entry> {
        fn either<'a>(text: &'a Option<Secret>, file: &'a Option<Secret>) -> Option<&'a str> {
            text.as_ref().or(file.as_ref()).map(Secret::expose)
        }
        let servers = [&self.addresses[..], &self.seed_brokers].concat().join(",");
        let identity = self.client_certs.0.first();
        let general = [
            ("servers", Some(&*servers)),
            ("clientID", self.client_id.as_deref()),
            ("properties.client.rack", self.rack_id.as_deref()),
            ("tls.enabled", self.tls.then_some("true")),
        ];
        let tls = [
            ("insecureSkipVerify", self.skip_cert_verify.as_deref()),
            ("caCert", either(&self.root_cas, &self.root_cas_file)),
            ("clientCert", identity.and_then(|identity| either(&identity.cert, &identity.cert_file))),
            ("clientKey", identity.and_then(|identity| either(&identity.key, &identity.key_file))),
            ("clientKeyPassword", identity.and_then(|identity| identity.password.as_ref()).map(Secret::expose)),
        ];
        let sasl = [
            ("saslMechanism", self.mechanism.as_deref()),
            ("saslUsername", self.user.as_deref().or(self.username.as_deref())),
            ("saslPassword", self.password.as_ref().map(Secret::expose)),
            ("oauth.token", either(&self.token, &self.access_token).filter(|_| !self.has_oauth)),
            ("oauth.extensions", self.extensions.as_deref()),
            ("aws.region", self.aws_region.as_deref()),
            ("aws.profile", self.aws_profile.as_deref()),
            ("aws.roleArn", self.aws_role.as_deref()),
            ("aws.externalId", self.aws_external_id.as_ref().map(Secret::expose)),
        ];
        let scope = self.oauth_scopes.join(" ");
        let oauth = [
            ("oauth.tokenUrl", self.oauth_url.as_ref().map(Secret::expose)),
            ("oauth.clientId", self.oauth_client.as_deref()),
            ("oauth.clientSecret", self.oauth_secret.as_ref().map(Secret::expose)),
            ("oauth.scope", Some(&*scope).filter(|scope| !scope.is_empty())),
        ];
        let login = sasl.iter().chain(oauth.iter().filter(|_| self.has_oauth));
        let uses_sasl = self.mechanism.as_deref() != Some("none");
        let pairs = general.iter().chain(tls.iter().filter(|_| self.tls)).chain(login.filter(|_| uses_sasl));
        pairs.chain(own).filter_map(|&(key, value)| Some(entry(span, key, value?))).collect()
    }
}
