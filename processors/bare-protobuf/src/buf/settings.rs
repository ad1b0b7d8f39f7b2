//! The `bsr` settings.

use std::path::PathBuf;
use std::time::Duration;

use schemaduct_registry_client::Config;
use schemaduct_sdk::settings;
use schemaduct_sdk::settings::{Check, Items, Secret};

settings! {
    /// Which modules of Buf's registry hold the schema, and how they are kept up to date.
    #[derive(Clone, Debug)]
    pub struct BufSettings {
        /// The modules. The first that has the message supplies it.
        pub modules: Items<BufModule> => "bsr",
        /// How long the start waits for each module while its registry is unavailable.
        pub timeout: Duration => "bsr_timeout" = "10s",
        /// About how often the modules are fetched again.
        pub refresh: Duration => "bsr_refresh" = "5m",
    }

    fn check(&self, check: &mut Check) {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        for (key, time) in [("bsr_timeout", self.timeout), ("bsr_refresh", self.refresh)] {
            if time.is_zero() || time > LONGEST {
                check.fault(key, "must be more than zero, and at most a year");
            }
        }
    }
}

settings! {
    /// A module in Buf's registry.
    #[derive(Clone, Debug)]
    pub struct BufModule {
        /// The module's whole name: `host/owner/name`.
        pub module: String => "module",
        /// The registry's address. By default, `https://` and the module's host.
        pub url: Option<Secret> => "url",
        /// The token, which a public module does not need.
        pub api_key: Option<Secret> => "api_key",
        /// A commit, tag or label. By default, the latest.
        pub version: Option<String> => "version",
        /// A PEM file of the certificates to trust, instead of the host's roots.
        pub ca_cert: Option<PathBuf> => "tls.ca.cert",
    }

    fn check(&self, check: &mut Check) {
        let parts: Vec<_> = self.module.split('/').collect();
        if self.url.is_none() && (parts.len() != 3 || parts.contains(&"")) {
            return check.fault("module", "must be `host/owner/name`, unless `url` is set");
        }
        let config = self.config();
        let url_key = if self.url.is_some() { "url" } else { "module" };
        if config.embedded().is_some() || config.url.expose().contains([',', '@']) {
            return check.fault(url_key, "must name one HTTP server, without credentials: those go in `api_key`");
        }
        for fault in config.validate() {
            check.fault(if fault.key == "url" { url_key } else { "api_key" }, fault.message);
        }
    }
}

impl BufModule {
    /// The address of the registry that is asked for the module.
    pub fn location(&self) -> String {
        self.config().location()
    }

    pub(super) fn config(&self) -> Config {
        let host = self.module.split('/').next().unwrap_or_default();
        let url = self.url.clone().unwrap_or_else(|| format!("https://{host}").into());
        Config { bearer_token: self.api_key.clone(), tls_ca_cert: self.ca_cert.clone(), ..Config::new(url) }
    }
}
