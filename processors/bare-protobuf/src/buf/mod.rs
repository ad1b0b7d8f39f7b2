//! Schemas from Buf's registry, kept up to date.

mod reflection;
mod settings;

use std::fmt::Display;
use std::sync::Arc;
use std::thread;

use schemaduct_net::{Cancel, ErrorKind};
use schemaduct_sdk::Error;
use schemaduct_serdes::protobuf::{Options, Schema};
use schemaduct_value::Paths;

use crate::conversion::{Plans, SharedPlans};
use reflection::Module;
pub use settings::{BufModule, BufSettings};

/// Keeps the plans up to date until it is dropped.
pub(crate) struct Refresh {
    cancel: Cancel,
}

/// Fetches the modules, and goes on doing so in the background.
pub(crate) fn follow(
    settings: &BufSettings,
    message: &str,
    options: Options,
    paths: Paths,
) -> Result<(Arc<SharedPlans>, Refresh), Error> {
    let cancel = Cancel::new();
    let load = |module| Module::load(module, settings.timeout, &options.limits, &cancel);
    let modules = settings.modules.0.iter().map(load).collect::<Result<_, _>>().map_err(|error| match error.kind {
        ErrorKind::Outage => Error::failed(format_args!("{error}; gave up waiting for it (bsr_timeout)")),
        _ => Error::config(error),
    })?;
    let mut modules = Modules { modules, message: message.into(), options, paths };
    let current = SharedPlans::new(modules.plans()?);

    let (shared, interval, stop) = (Arc::clone(&current), settings.refresh, cancel.clone());
    let poll = move || {
        // The jitter keeps processes that started together from asking together.
        while stop.sleep(interval.mul_f64(0.8 + 0.4 * fastrand::f64())) {
            modules.refresh(&shared);
        }
    };
    thread::Builder::new().name("bsr-refresh".into()).spawn(poll).map_err(Error::failed)?;
    Ok((current, Refresh { cancel }))
}

impl Drop for Refresh {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

struct Modules {
    modules: Vec<Module>,
    message: String,
    options: Options,
    paths: Paths,
}

impl Modules {
    fn refresh(&mut self, current: &SharedPlans) {
        let mut has_changed = false;
        for module in &mut self.modules {
            match module.update() {
                Ok(changed) => has_changed |= changed,
                Err(error) if error.kind == ErrorKind::Cancelled => return,
                Err(error) => tracing::warn!("keeping the last schema: {error}"),
            }
        }
        match has_changed.then(|| self.plans()) {
            None => {}
            Some(Ok(plans)) => {
                current.replace(plans);
                tracing::info!("the schema of {} has changed in Buf's registry, and is now in use", self.message);
            }
            Some(Err(error)) => tracing::warn!("keeping the last schema, since the new one cannot be used: {error}"),
        }
    }

    /// The message from the first module that has it. The others supply types for `Any`, where they do not clash.
    fn plans(&self) -> Result<Plans, Error> {
        let compile = |files: &[u8]| Schema::from_descriptor_set(files, &self.options.limits);
        let mut misses = Vec::new();
        for (index, owner) in self.modules.iter().enumerate() {
            let in_module = |error: &dyn Display| Error::config(error).at(&owner.name);
            let mut schema = compile(owner.files()).map_err(|why| in_module(&why))?;
            if let Err(miss) = Plans::new(&schema, &self.message, self.options, &self.paths) {
                misses.push(in_module(&miss).to_string());
                continue;
            }
            let mut files = owner.files().to_vec();
            for other in self.modules[..index].iter().chain(&self.modules[index + 1..]) {
                // One set after another is a set, in which the first file of each name counts.
                let joined = [&files, other.files()].concat();
                match compile(&joined) {
                    Ok(wider) => (schema, files) = (wider, joined),
                    Err(clash) => tracing::warn!("{} is left out beside {}: {clash}", other.name, owner.name),
                }
            }
            return Plans::new(&schema, &self.message, self.options, &self.paths).map_err(|why| in_module(&why));
        }
        Err(Error::config(misses.join("; ")))
    }
}
