//! How Benthos's settings reach a registry.

use std::path::PathBuf;
use std::time::Duration;

use schemaduct_registry_client::{Config, Store, Stores};
use schemaduct_sdk::registry::{CommonSettings, RegistrySettings};
use schemaduct_sdk::settings::{Check, Items, Parameter, Reader, Secret, Setting};
use schemaduct_sdk::{Context, Field, settings};

settings! {
    /// Those of [`CommonSettings`] that do not change the form of a value.
    #[derive(Clone, Debug)]
    pub(crate) struct OwnSettings {
        /// The field to convert, which is replaced in place. A tombstone or null passes through.
        pub(crate) field: Field => "field" = ".Payload.After",
        /// Where the schemas are.
        pub(crate) registry: RegistrySettings => "",
    }
}

settings! {
    /// The settings that both processors have.
    #[derive(Clone, Debug)]
    pub(crate) struct Connection {
        /// Our own settings, for what Benthos lacks.
        own: OwnSettings => "",
        /// Whether to log in with `basic_auth.username` and `basic_auth.password`.
        has_basic_auth: bool => "basic_auth.enabled" = "false",
        /// The user or API key.
        username: Option<String> => "basic_auth.username",
        /// That user's password.
        password: Option<Secret> => "basic_auth.password",
        /// Must be false: OAuth 1.0 is not supported.
        has_oauth: bool => "oauth.enabled" = "false",
        _oauth: Rest => "oauth",
        /// Must be false: tokens are not signed here.
        has_jwt: bool => "jwt.enabled" = "false",
        _jwt: Rest => "jwt",
        /// Whether to take any certificate from the server, which may then be anyone.
        skips_verification: bool => "tls.skip_cert_verify" = "false",
        /// Must be false: TLS is never renegotiated.
        renegotiates: bool => "tls.enable_renegotiation" = "false",
        /// The certificates to trust, as PEM text.
        root_cas: Option<Secret> => "tls.root_cas",
        /// The same, in a file.
        root_cas_file: Option<PathBuf> => "tls.root_cas_file",
        /// At most one client certificate.
        client_certs: Items<ClientCert> => "tls.client_certs",
        /// Bento's switch for Avro references has no effect, since they are always followed.
        _nested_schemas: Option<bool> => "avro_nested_schemas",
        /// Has no effect, nor has the rest of `transport`: `registry.requestTimeout` bounds each request.
        _dial_timeout: Option<Duration> => "transport.dial_context.timeout",
        _transport: Rest => "transport",
    }

    fn check(&self, check: &mut Check) {
        let refusals = [
            ("oauth.enabled", self.has_oauth, "OAuth 1.0 is not supported; for OAuth 2.0, set `auth.oauth.*`"),
            ("jwt.enabled", self.has_jwt, "signing a token is not supported; give a signed one in `auth.bearer.token`"),
            ("tls.enable_renegotiation", self.renegotiates, "renegotiation is not supported"),
            ("tls.client_certs", self.client_certs.0.len() > 1, "only one certificate is supported"),
            ("tls.root_cas", self.root_cas.is_some() && self.root_cas_file.is_some(), "contradicts `tls.root_cas_file`"),
            ("basic_auth.username", self.has_basic_auth && self.username.is_none(), "is required with `basic_auth.enabled`"),
        ];
        for (key, _, why) in refusals.into_iter().filter(|&(_, is_refused, _)| is_refused) {
            check.fault(key, why);
        }
        let registry = self.common().registry;
        for fault in registry.url.0.iter().flat_map(|_| registry.config().validate()) {
            check.fault(fault.key, fault.message);
        }
    }
}

settings! {
    #[derive(Clone, Debug)]
    struct ClientCert {
        /// The certificate, then any intermediates, as PEM text.
        cert: Option<Secret> => "cert",
        /// The same, in a file.
        cert_file: Option<PathBuf> => "cert_file",
        /// Its private key, as PEM text.
        key: Option<Secret> => "key",
        /// The same, in a file.
        key_file: Option<PathBuf> => "key_file",
        /// The password of an encrypted PKCS#8 key.
        password: Option<Secret> => "password",
    }

    fn check(&self, check: &mut Check) {
        if self.cert.is_some() == self.cert_file.is_some() {
            check.fault("cert", "give either this or `cert_file`");
        }
        if self.key.is_some() == self.key_file.is_some() {
            check.fault("key", "give either this or `key_file`");
        }
    }
}

/// The other keys of a group, whatever they are.
#[derive(Clone, Debug)]
struct Rest;

impl Connection {
    /// The same, in the terms of the other registry processors.
    pub(crate) fn common(&self) -> CommonSettings {
        let OwnSettings { field, registry } = self.own.clone();
        // Benthos has forms of its own for Debezium's types.
        let mut common = CommonSettings { field, connect_types: false, registry };
        let registry = &mut common.registry;
        if self.has_basic_auth && self.username.is_some() {
            registry.basic_username = self.username.clone();
            registry.basic_password = Some(self.password.clone().unwrap_or_default());
        }
        common
    }

    /// A context whose registries are reached with Benthos's `tls` settings.
    pub(crate) fn context(&self, context: &Context) -> Context {
        let (outer, stores) = (context.clone(), self.stores());
        context.with_registries(move |config| {
            outer.schemas(&Config { tls_stores: stores.clone().or(config.tls_stores.clone()), ..config.clone() })
        })
    }

    fn stores(&self) -> Stores {
        let store = |[text_key, file_key]: [_; 2], text: &Option<Secret>, file: &Option<PathBuf>| {
            text.clone().map(|text| Store::text(text_key, text)).or_else(|| Some(Store::file(file_key, file.as_ref()?)))
        };
        let identity = self.client_certs.0.first();
        Stores {
            trust: store(["tls.root_cas", "tls.root_cas_file"], &self.root_cas, &self.root_cas_file),
            certificate: identity.and_then(|one| {
                store(["tls.client_certs.cert", "tls.client_certs.cert_file"], &one.cert, &one.cert_file)
            }),
            key: identity
                .and_then(|one| store(["tls.client_certs.key", "tls.client_certs.key_file"], &one.key, &one.key_file)),
            key_password: identity.and_then(|one| one.password.clone()),
            skips_verification: self.skips_verification,
            ..Stores::default()
        }
    }

    pub(crate) fn own(&self) -> &OwnSettings {
        &self.own
    }
}

impl Setting for Rest {
    fn read(reader: &mut Reader<'_>, group: &str, _: &str) -> Option<Self> {
        for key in reader.keys_below(group) {
            reader.get(&settings::join(group, &key));
        }
        Some(Self)
    }

    fn describe(_: Parameter, _: &mut Vec<Parameter>) {}
}
