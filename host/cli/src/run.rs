//! `schemaduct run` and `schemaduct validate`

use std::path::PathBuf;

use schemaduct_pipeline::{Catalogue, Extent, Options, Pipeline};
use schemaduct_registry_client::{Cancel, Secret};
use schemaduct_sdk::settings::Defaults;

use crate::log::LogOptions;
use crate::registries::Registries;
use crate::{Failed, monitor, progress, signals};

/// Run the pipelines in Conduit or Benthos-style files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct run orders.yaml --drain --registry http://localhost:8081")]
pub(crate) struct Run {
    #[command(flatten)]
    files: Files,
    /// End each source when it has nothing more, instead of waiting
    #[arg(long)]
    drain: bool,
    /// Where sources keep their positions between runs
    #[arg(long, value_name = "DIR", default_value = ".schemaduct")]
    state_dir: PathBuf,
    /// Forget the saved positions
    #[arg(long)]
    from_start: bool,
    /// Give a pipeline up after this many restarts in a row that deliver nothing [default: no limit]
    #[arg(long, value_name = "N")]
    max_restarts: Option<u32>,
    /// Serve /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9090
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    #[command(flatten)]
    pub(crate) log: LogOptions,
}

/// Check pipeline files, without running them or connecting to anything
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct validate pipelines/")]
pub(crate) struct Validate {
    #[command(flatten)]
    files: Files,
}

#[derive(clap::Args)]
struct Files {
    /// Pipeline files, or folders of .yaml and .yml files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The schema registry of processors that have no `url`: http(s)://..., glue://... or embedded:FILE
    #[arg(long, value_name = "URL", env = "SCHEMADUCT_REGISTRY", hide_env_values = true)]
    registry: Option<String>,
    /// A Java client.properties or a kcat file, for Kafka connectors and processors that have no `config`
    #[arg(short = 'F', long, value_name = "FILE", env = "SCHEMADUCT_CONFIG", hide_env_values = true)]
    config: Option<String>,
}

impl Files {
    fn load(&self, catalogue: &Catalogue) -> Result<Vec<Pipeline>, Failed> {
        let registry = self.registry.as_deref().map(str::trim).filter(|url| !url.is_empty()).map(Secret::from);
        let config = self.config.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from);
        let defaults = Defaults { registry, config, registry_required: true };
        schemaduct_config::load(&self.paths, catalogue, &defaults).map_err(|diagnostics| {
            diagnostics.iter().for_each(|diagnostic| tracing::error!("{diagnostic}"));
            Failed::CONFIG
        })
    }
}

impl Validate {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        match self.files.load(catalogue)?.len() {
            1 => tracing::info!("1 pipeline is ready to run"),
            count => tracing::info!("{count} pipelines are ready to run"),
        }
        Ok(())
    }
}

impl Run {
    pub(crate) fn execute(self, catalogue: &Catalogue) -> Result<(), Failed> {
        let pipelines = self.files.load(catalogue)?;
        let (stop, give_up, registries) = (Cancel::new(), Cancel::new(), Registries::default());
        let serve = |address: String| monitor::serve(&address, pipelines.len(), registries.clone(), stop.clone());
        let metrics = self.metrics.map(serve).transpose()?;
        let options = Options {
            context: registries.context(give_up.clone()),
            drain: self.drain,
            stop,
            state_dir: Some(self.state_dir),
            from_start: self.from_start,
            max_restarts: self.max_restarts,
            metrics,
            ..Options::default()
        };
        signals::watch(options.stop.clone(), give_up)?;
        to_the_end(pipelines, &options)
    }
}

/// Runs `pipelines`. One that fails is reported at once, and the others go on.
pub(crate) fn to_the_end(pipelines: Vec<Pipeline>, options: &Options) -> Result<(), Failed> {
    let prints_records = pipelines.iter().any(Pipeline::writes_stdout);
    // Several sources would each report their own.
    let has_one_source = pipelines.iter().map(|pipeline| pipeline.sources.len()).sum::<usize>() == 1;
    let extent = if has_one_source { options.extent.clone() } else { Extent::default() };
    let errors = schemaduct_pipeline::start(pipelines, options)?.filter_map(Result::err);
    let report = || errors.inspect(|error| tracing::error!("{error}")).count();
    if progress::watch(&options.records, &extent, prints_records, report) == 0 { Ok(()) } else { Err(Failed::RUNNING) }
}
