//! `schemaduct registry export`

use std::collections::BTreeMap;

use schemaduct_registry_client::{Admin, ErrorKind, Result, context_of};
use schemaduct_sdk::Error;

use super::file::{Archive, Context, Subject, Version};
use crate::connection::Connection;
use crate::registry::print_untrusted;

/// Print the whole registry as JSON, for `import`: schemas with their IDs, deleted versions, config and modes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry export --registry http://localhost:8081 > registry.json")]
pub(crate) struct Export {
    #[command(flatten)]
    connection: Connection,
}

struct Reader<'a> {
    admin: Admin<'a>,
    has_modes: bool,
}

impl Export {
    pub(in crate::registry) fn execute(self) -> Result<(), Error> {
        let registry = self.connection.open_existing()?;
        let admin = crate::registry::admin(&*registry.schemas, "export")?;
        let (mut contexts, names): (Vec<_>, Vec<_>) =
            super::local_names(&registry, admin.all_scopes()?).into_iter().partition(|name| name == context_of(name));
        if !super::has_context(&registry) {
            contexts.extend(admin.contexts()?);
        }
        let reader = Reader::new(admin)?;
        let subjects = names.into_iter().map(|name| reader.subject(name)).collect::<Result<Vec<_>>>()?;
        let archive = Archive::new(reader.contexts(&contexts, &subjects)?, subjects);
        print_untrusted(serde_json::to_string_pretty(&archive).map_err(Error::failed)?.lines())?;
        tracing::info!("exported {}", archive.summary());
        Ok(())
    }
}

impl<'a> Reader<'a> {
    fn new(admin: Admin<'a>) -> Result<Self> {
        let has_modes = match admin.mode("") {
            Err(error) if error.kind() == ErrorKind::Setup => {
                tracing::warn!("the export has no modes, since the registry does not give them: {error}");
                false
            }
            mode => mode.map(|_| true)?,
        };
        Ok(Self { admin, has_modes })
    }

    fn subject(&self, name: String) -> Result<Subject> {
        let version = |(number, deleted)| Ok(Version::new(self.admin.version(&name, number)?, deleted));
        let versions = self.admin.all_versions(&name)?.into_iter().map(version).collect::<Result<_>>()?;
        Ok(Subject { config: self.admin.config(&name)?, mode: self.mode(&name)?, versions, name })
    }

    /// `listed` are those that the registry names, which need hold no schema.
    fn contexts(&self, listed: &[String], subjects: &[Subject]) -> Result<Vec<Context>> {
        // A registry gives a context's highest ID only together with one of its schemas.
        let mut some_ids = BTreeMap::from([("", None)]);
        some_ids.extend(listed.iter().map(|scope| (scope.as_str(), None)));
        some_ids
            .extend(subjects.iter().filter_map(|one| Some((context_of(&one.name), Some(one.versions.first()?.id)))));
        let mut contexts: Vec<Context> = Vec::new();
        for (scope, id) in some_ids {
            // Some registries answer for a context with what it inherits, which must not become its own.
            let registry = contexts.first();
            let config =
                self.admin.config(scope)?.filter(|own| registry.is_none_or(|all| all.config.as_ref() != Some(own)));
            let mode = self.mode(scope)?.filter(|own| registry.is_none_or(|all| all.mode.as_ref() != Some(own)));
            let max_id =
                id.map(|id| self.admin.schema(scope, id)).transpose()?.flatten().and_then(|(_, max_id)| max_id);
            let name = if scope.is_empty() { "." } else { scope.trim_matches(':') };
            contexts.push(Context { name: name.into(), config, mode, max_id });
        }
        Ok(contexts)
    }

    fn mode(&self, scope: &str) -> Result<Option<String>> {
        if self.has_modes { self.admin.mode(scope) } else { Ok(None) }
    }
}
