//! The groups of settings that the registry processors embed.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{FrameEncoder, IdPlacement, WireSettings, side_of};
use crate::settings::{Check, ConfigFile, LimitSettings, RegistryUrl, Secret, StoreSettings};
use crate::{Context, Error, Field, Template, Usage, choice, settings};
use schemaduct_registry_client::{ClientProperties, Config, SchemaSource, Version};
use schemaduct_serdes::wire::{Layout, WireFormat};
use schemaduct_serdes::{EncodeOptions, SchemaFiles, Strategy, SubjectResolver};

settings! {
    /// The settings of all registry processors.
    #[derive(Clone, Debug)]
    pub struct CommonSettings {
        /// The field to convert, which is replaced in place. A tombstone or null passes through.
        pub field: Field => "field" = ".Payload.After",
        /// Whether the logical types of Kafka Connect and Debezium are real dates, times and decimals, and not the numbers
        /// and bytes that they are stored as.
        pub connect_types: bool => "connectTypes" = "true",
        /// Where the schemas are.
        pub registry: RegistrySettings => "",
    }
}

settings! {
    /// How to reach a schema registry, and the limits on what it and its messages may hold.
    #[derive(Clone, Debug)]
    pub struct RegistrySettings {
        /// The registry: `http(s)://...`, comma-separated for failover; `glue://REGION/REGISTRY`; or `embedded:FILE`
        /// for a durable local one. By default the `--registry` flag, then the variable `SCHEMADUCT_REGISTRY`.
        pub url: RegistryUrl => "url",
        /// A Java `client.properties` or a kcat file, from which the registry, its login and TLS are taken where no
        /// other setting gives them. By default the `-F` flag, then the variable `SCHEMADUCT_CONFIG`.
        pub file: ConfigFile => "config",
        /// The user or API key for basic authentication.
        pub basic_username: Option<String> => "auth.basic.username",
        /// That user's password.
        pub basic_password: Option<Secret> => "auth.basic.password",
        /// A fixed bearer token.
        pub bearer_token: Option<Secret> => "auth.bearer.token",
        /// Where OAuth client credentials are exchanged for a token.
        pub oauth_token_url: Option<Secret> => "auth.oauth.tokenUrl",
        /// The OAuth client.
        pub oauth_client_id: Option<String> => "auth.oauth.clientId",
        /// That client's secret.
        pub oauth_client_secret: Option<Secret> => "auth.oauth.clientSecret",
        /// The OAuth scopes to ask for, separated by spaces.
        pub oauth_scope: Option<String> => "auth.oauth.scope",
        /// Confluent Cloud's `lsrc-` ID of the registry.
        pub confluent_cluster: Option<String> => "auth.confluent.cluster",
        /// Confluent Cloud's identity pool.
        pub confluent_identity_pool: Option<String> => "auth.confluent.identityPool",
        /// A PEM file of the certificates to trust, instead of the host's roots.
        pub tls_ca_cert: Option<PathBuf> => "tls.ca.cert",
        /// A PEM file with a client certificate, then any intermediates.
        pub tls_client_cert: Option<PathBuf> => "tls.client.cert",
        /// A PEM file with the certificate's private key: PKCS#1, SEC1 or PKCS#8.
        pub tls_client_key: Option<PathBuf> => "tls.client.key",
        /// The password of an encrypted PKCS#8 key.
        pub tls_client_key_password: Option<Secret> => "tls.client.keyPassword",
        /// Certificates and keys as Java keeps them.
        pub stores: StoreSettings => "tls",
        /// The context of schema IDs, and of subjects that name none, such as `.dev`.
        pub context: Option<String> => "registry.context",
        /// How long to wait out an outage of the registry. By default a pipeline waits for ever.
        pub timeout: Option<Duration> => "registry.timeout",
        /// How long one request may take.
        pub request_timeout: Duration => "registry.requestTimeout" = "30s",
        /// How messages name their schemas.
        pub wire: WireSettings => "registry",
        /// Bounds on size and nesting.
        pub limits: LimitSettings => "limits",
    }

    fn check(&self, check: &mut Check) {
        if self.tls_ca_cert.is_some() && self.stores.truststore.is_some() {
            check.fault("tls.ca.cert", "contradicts `tls.truststore.path`");
        }
        if self.tls_client_cert.is_some() && self.stores.keystore.is_some() {
            check.fault("tls.client.cert", "contradicts `tls.keystore.path`");
        }
        if let Some(Err(error)) = self.url.0.as_ref().and(self.properties()).map(ClientProperties::registry) {
            check.fault("config", error);
        }
        // Without a URL the program brings its own schemas, and nothing here is used.
        for fault in self.url.0.iter().flat_map(|_| self.config().validate()) {
            check.fault(fault.key, fault.message);
        }
        self.wire.check_for(&self.url, check);
    }
}

settings! {
    /// Which schema an encoder writes with. Each strategy has its own keys.
    #[derive(Clone, Debug)]
    pub struct SchemaSettings {
        /// For `preRegistered`: the subject. It may be a template, such as
        /// `{{ index .Metadata "opencdc.collection" }}-value`.
        pub registered_subject: Option<Template> => "schema.preRegistered.subject",
        /// For `preRegistered`: a version number, or `latest`.
        pub version: Version => "schema.preRegistered.version" = "latest",
        /// How often to ask the registry which version is the latest.
        pub refresh: Duration => "schema.refresh" = "5m",
        /// For `file`: the schema file to register.
        pub path: Option<PathBuf> => "schema.file.path",
        /// For `file`: the subject to register it under. It may be a template.
        pub file_subject: Option<Template> => "schema.file.subject",
        /// Where a record gets its schema's ID: in a `prefix`, or in a Kafka `header`. Confluent's header holds the
        /// schema's GUID.
        pub id_placement: IdPlacement => "schema.idPlacement" = "prefix",
        /// What to do with a schema that has a `ruleSet`, such as field encryption, which is never applied.
        pub rules: Rules => "rules" = "error",
    }
}

choice! {
    /// What to do with a schema that has rules.
    pub enum Rules {
        /// Refuses it, since fields that are meant to be encrypted would be written in the clear, or read as ciphertext.
        Error = "error",
        /// Uses it all the same.
        Ignore = "ignore",
    }
}

choice! {
    /// What an encoder does with a key that the schema lacks.
    pub enum UnknownKeys {
        /// Fails the record.
        Error = "error",
        /// Leaves the key out.
        Drop = "drop",
    }
}

impl RegistrySettings {
    /// The registry's schemas. Plugins with equal settings share one connection and one cache.
    pub fn connect(&self, context: &Context) -> Result<Arc<dyn SchemaSource>, Error> {
        context.schemas(&self.config())
    }

    /// How frames name their schemas.
    pub fn wire_format(&self) -> WireFormat {
        self.wire.for_registry(&self.url)
    }

    /// Connects to the registry, for subjects whose plans write its wire format.
    pub fn resolver(
        &self,
        strategy: Strategy,
        options: EncodeOptions,
        context: &Context,
    ) -> Result<SubjectResolver, Error> {
        Ok(SubjectResolver::new(
            self.connect(context)?,
            strategy,
            EncodeOptions { wire: self.wire_format(), ..options },
        ))
    }

    /// The registry client's configuration, completed from the file of `config`.
    pub fn config(&self) -> Config {
        match self.properties().and_then(|properties| properties.registry().ok()) {
            Some(file) => self.own_config().or(file),
            None => self.own_config(),
        }
    }

    /// What the file of `config` holds, if it is meant for this registry.
    fn properties(&self) -> Option<&ClientProperties> {
        let origins = |url: Option<Secret>| url.map(|url| Config::new(url).origins()).unwrap_or_default();
        self.file.for_registries(&origins(self.file.properties()?.registry_url()), &origins(self.url.0.clone()))
    }

    fn own_config(&self) -> Config {
        let settings = self.clone();
        Config {
            url: settings.url.0.unwrap_or_default(),
            basic_username: settings.basic_username,
            basic_password: settings.basic_password,
            bearer_token: settings.bearer_token,
            oauth_token_url: settings.oauth_token_url,
            oauth_client_id: settings.oauth_client_id,
            oauth_client_secret: settings.oauth_client_secret,
            oauth_scope: settings.oauth_scope,
            confluent_cluster: settings.confluent_cluster,
            confluent_identity_pool: settings.confluent_identity_pool,
            tls_ca_cert: settings.tls_ca_cert,
            tls_client_cert: settings.tls_client_cert,
            tls_client_key: settings.tls_client_key,
            tls_client_key_password: settings.tls_client_key_password,
            tls_stores: settings.stores.stores(),
            context: settings.context,
            timeout: settings.timeout,
            request_timeout: settings.request_timeout,
            max_schema_size: settings.limits.schema.0,
            max_nesting: settings.limits.nesting.get(),
        }
    }
}

impl SchemaSettings {
    /// The subject of `preRegistered` or `file`, whichever is set.
    pub fn subject(&self) -> Option<&Template> {
        self.file_subject.as_ref().or(self.registered_subject.as_ref())
    }

    /// What an encoder of `field` needs and leaves, with these settings.
    pub fn usage(&self, field: &Field) -> Usage {
        FrameEncoder::usage(field, self.subject()).with_id_in_header(self.id_placement == IdPlacement::Header)
    }

    /// The subject with its strategy. `read` loads a schema file.
    pub fn strategy(
        &self,
        read: impl FnOnce(&Path) -> Result<SchemaFiles, Error>,
    ) -> Result<(Template, Strategy), Error> {
        let subject = self.subject().ok_or_else(|| Error::config("the settings name no subject"))?;
        let strategy = match (&self.path, self.version) {
            (Some(path), _) => Strategy::Files(read(path)?.into()),
            (None, Version::Number(number)) => Strategy::Version(number),
            (None, Version::Latest) => Strategy::Latest { refresh: self.refresh },
        };
        Ok((subject.clone(), strategy))
    }

    /// Connects to the registry, for an encoder with these settings.
    pub fn resolver(
        &self,
        common: &CommonSettings,
        strategy: Strategy,
        options: EncodeOptions,
        context: &Context,
    ) -> Result<SubjectResolver, Error> {
        let refusal =
            |why| Err(Error::config(format_args!("`schema.idPlacement: header` cannot be used, since {why}")));
        match (self.id_placement, side_of(&common.field), common.registry.wire_format().layout) {
            (IdPlacement::Header, None, _) => refusal("only `.Key` and `.Payload.After` have schema headers"),
            (IdPlacement::Header, _, Layout::Glue { .. }) => refusal("AWS Glue's wire format has no headers"),
            _ => Ok(common
                .registry
                .resolver(strategy, EncodeOptions { connect_types: common.connect_types, ..options }, context)?
                .with_id_placement(self.id_placement.into())
                .with_rules_ignored(self.rules == Rules::Ignore)),
        }
    }

    /// Checks that the keys of the chosen strategy are set, and that no other strategy's are, which would be ignored.
    /// `more` adds the keys of a format's own strategies, each with whether it is set.
    pub fn check_for(&self, strategy: &str, more: &[(&str, bool)], check: &mut Check) {
        let keys = [
            ("schema.preRegistered.subject", self.registered_subject.is_some()),
            ("schema.file.path", self.path.is_some()),
            ("schema.file.subject", self.file_subject.is_some()),
        ];
        for &(key, is_set) in keys.iter().chain(more) {
            match (key.split('.').nth(1) == Some(strategy), is_set) {
                (true, false) => check.fault(key, format_args!("is required with `schema.strategy: {strategy}`")),
                (false, true) => check.fault(key, format_args!("is not used with `schema.strategy: {strategy}`")),
                _ => {}
            }
        }
    }
}
