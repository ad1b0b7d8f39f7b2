//! Opens the plugins of a pipeline, at the start of a run and at each restart.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::thread;

use schemaduct_sdk::host::Preview;
use schemaduct_sdk::{Error, Needs};

use super::Options;
use super::dead_letters::DeadLetters;
use super::destination::OpenDestination;
use super::failures::FailurePolicy;
use super::lane::{Lane, Node, OpenStep, Route};
use super::outlet::Outlet;
use super::retained::Retention;
use super::running::Running;
use super::schedule::Schedule;
use crate::metrics::Meters;
use crate::state::StateFolder;
use crate::{
    AckMode, AnyDestination, Component, ConfiguredConnector, ConnectorContext, Endpoint, Lag, OnFailure, Pipeline,
    RecordSource, Step,
};

pub(super) struct Opener {
    pub(super) pipeline: Pipeline,
    pub(super) options: Options,
    pub(super) meters: Option<Meters>,
    state: Option<Arc<StateFolder>>,
}

/// The route of each source, and what its first step needs.
pub(super) type Routes = Vec<(Route, Needs)>;

#[derive(Clone)]
struct OpenedStep {
    node: Arc<Node>,
    /// For a decoder that gives a preview: how many steps lie before its completion, and that.
    completion: Option<(usize, Arc<Node>)>,
}

impl Opener {
    pub(super) fn new(pipeline: Pipeline, options: &Options) -> Self {
        Self {
            meters: options.metrics.as_ref().map(|metrics| metrics.of(&pipeline.id)),
            state: options.state_dir.as_ref().map(|state_dir| StateFolder::new(state_dir, &pipeline.id)),
            options: options.clone(),
            pipeline,
        }
    }

    pub(super) fn open(&self) -> Result<Running, Error> {
        let routes = self.routes()?;
        let sources = self.sources(&routes)?;
        self.assemble(routes, sources)
    }

    /// Opens the processors, each told what those behind it need.
    pub(super) fn routes(&self) -> Result<Routes, Error> {
        let Pipeline { id, sources, steps, destinations, .. } = &self.pipeline;
        if sources.is_empty() || destinations.is_empty() {
            return Err(Error::config(format_args!("the pipeline {id} needs a source and a destination")));
        }
        let (mut branches, mut needs) = (Vec::new(), Needs::NOTHING);
        for destination in destinations {
            let Component { configured, .. } = &destination.connector;
            let (steps, first) = self.steps(&destination.steps, &[], configured.usage.needs(Needs::NOTHING))?;
            branches.push((
                in_order(&steps),
                Arc::new(self.node(&destination.connector, "destination")),
                configured.rate,
            ));
            needs = needs.and(first);
        }
        let (shared, _) = self.steps(steps, &[], needs.clone())?;
        let routes = sources.iter().map(|source| {
            let (own, needs) = self.steps(&source.steps, steps, needs.clone())?;
            let mut route = Route::new(in_order(&[own, shared.clone()].concat()));
            branches.iter().for_each(|(steps, destination, rate)| route.add_branch(steps, destination, *rate));
            Ok((route, needs))
        });
        routes.collect()
    }

    pub(super) fn sources(&self, routes: &Routes) -> Result<Vec<Box<dyn RecordSource>>, Error> {
        let sources = self.pipeline.sources.iter().zip(routes);
        let sources = sources.map(|(Endpoint { connector, .. }, (_, needs))| {
            open(connector, "source", &self.context(connector.id_or("source"), needs.clone()))
        });
        sources.collect()
    }

    /// Opens the destinations, and puts all together.
    pub(super) fn assemble(&self, routes: Routes, sources: Vec<Box<dyn RecordSource>>) -> Result<Running, Error> {
        let Pipeline { destinations, dead_letters, advice, .. } = &self.pipeline;
        let needs_sync = sources.iter().any(|source| source.ack_mode() != AckMode::None);
        let on_failure = match dead_letters {
            Some(_) => OnFailure::DeadLetter,
            None if sources.iter().all(|source| source.ack_mode() == AckMode::AckOrNack) => OnFailure::Nack,
            None => OnFailure::Stop,
        };
        let open_destination = |component: &Component<ConfiguredConnector<AnyDestination>>,
                                context: ConnectorContext<'_>| {
            let mut context = ConnectorContext { needs_sync, ..context };
            context.state.take_if(|_| !needs_sync);
            let destination = open(component, "destination", &context)?;
            let retention =
                if context.on_failure == OnFailure::DeadLetter { Retention::Whole } else { Retention::Name };
            let traffic = self.meters.as_ref().map(|meters| meters.traffic("destination", &component.id));
            let (label, configured) = (component.label("destination"), &component.configured);
            Ok::<_, Error>(OpenDestination::new(label, destination, sources.len(), retention, configured, traffic))
        };
        let opened = destinations.iter().map(|Endpoint { connector, steps }| {
            let (is_decoded, context) = (self.is_decoded(steps), self.context(&connector.id, Needs::JSON));
            open_destination(connector, ConnectorContext { on_failure, is_decoded, ..context })
        });
        let opened = opened.collect::<Result<_, _>>()?;
        let dead_letters = match dead_letters {
            Some(queue) => {
                let counter = self.meters.as_ref().map(|meters| meters.dead_letters.clone());
                let context = ConnectorContext { is_private: true, ..self.context(&queue.destination.id, Needs::JSON) };
                let destination = open_destination(&queue.destination, context)?;
                Some(DeadLetters::new(queue, destination, self.pipeline.holds_offsets(), counter))
            }
            None => None,
        };
        let policy = FailurePolicy::new(dead_letters, advice, sources.len());

        let (workers, count) = (self.workers(), sources.len());
        let is_rate_limited = destinations.iter().any(|destination| destination.connector.configured.rate.is_some());
        let lanes = self.pipeline.sources.iter().zip(sources).zip(routes).enumerate();
        let lanes = lanes.map(|(number, ((endpoint, source), (route, _)))| {
            let schedule = Schedule::new(workers, route.nodes.len(), count, is_rate_limited);
            let traffic = self.meters.as_ref().map(|meters| meters.traffic("source", &endpoint.connector.id));
            Lane::new(number, &endpoint.connector, source, route, schedule, traffic)
        });
        Ok(Running {
            label: self.pipeline.label(),
            lanes: lanes.collect(),
            outlet: Mutex::new(Some(Outlet::new(opened, policy, Arc::clone(&self.options.records)))),
            stop: self.options.stop.clone(),
            latency: self.meters.as_ref().map(|meters| meters.latency.clone()),
        })
    }

    /// Opens `steps`, which `later` follow, and behind those `needs` is needed. Also returns what the first one needs.
    fn steps(&self, steps: &[Step], later: &[Step], needs: Needs) -> Result<(Vec<OpenedStep>, Needs), Error> {
        let usages: Vec<_> = steps.iter().chain(later).map(|step| &step.processor.configured.usage).collect();
        let mut needs = vec![needs];
        for usage in usages.iter().rev() {
            needs.insert(0, usage.needs(needs[0].clone()));
        }
        let opened = steps.iter().zip(1..).map(|(step, next)| {
            let Step { processor, workers } = step;
            let is_ordered = processor.configured.is_ordered || *workers == Some(NonZeroUsize::MIN);
            let node = |instance| {
                let step = Some(OpenStep { instance: Mutex::new(instance), is_ordered });
                Arc::new(Node { step, ..self.node(processor, "processor") })
            };
            let (configured, context) = (&processor.configured, &self.options.context);
            let opened = match Preview::find(&configured.usage, &usages[next..], &needs[next..]) {
                Some(preview) => preview.open(configured, context).map(|[first, second]| OpenedStep {
                    node: node(first),
                    completion: Some((preview.steps, node(second))),
                }),
                None => configured
                    .open(&context.with_needs(needs[next].clone()))
                    .map(|instance| OpenedStep { node: node(instance), completion: None }),
            };
            opened.map_err(|error| error.at(processor.label("processor")))
        });
        Ok((opened.collect::<Result<_, _>>()?, needs.swap_remove(0)))
    }

    fn node<T>(&self, component: &Component<T>, role: &str) -> Node {
        let failures = self.meters.as_ref().map(|meters| meters.failures(&component.id));
        Node { id: component.id_or(role).into(), label: component.label(role), failures, step: None }
    }

    /// What a source is given. A destination also learns what the sources want.
    fn context<'a>(&'a self, id: &'a str, needs: Needs) -> ConnectorContext<'a> {
        let inputs = self.pipeline.sources.iter().flat_map(|source| &source.connector.configured.files);
        ConnectorContext {
            id,
            drain: self.options.drain,
            from_start: self.options.from_start,
            holds_offsets: self.pipeline.holds_offsets(),
            needs_sync: false,
            on_failure: OnFailure::Stop,
            is_decoded: false,
            is_private: false,
            plugin: self.options.context.with_needs(needs),
            state: self.state.as_ref().map(|folder| folder.of(id)),
            inputs: inputs.map(AsRef::as_ref).collect(),
            lag: self.meters.as_ref().map_or_else(Lag::default, |meters| meters.lag(id)),
            extent: self.options.extent.clone(),
        }
    }

    /// Whether the records of every source are decoded once they have passed a destination's `own` steps.
    fn is_decoded(&self, own: &[Step]) -> bool {
        self.pipeline.sources.iter().all(|source| {
            let mut steps = source.steps.iter().chain(&self.pipeline.steps).chain(own).rev();
            steps.find_map(|step| step.processor.leaves_decoded()).unwrap_or(false)
        })
    }

    fn workers(&self) -> usize {
        let Pipeline { sources, steps, destinations, .. } = &self.pipeline;
        let own = sources.iter().map(|end| &end.steps).chain(destinations.iter().map(|end| &end.steps)).flatten();
        let asked_for = own.chain(steps).filter_map(|step| step.workers).filter(|workers| workers.get() > 1).max();
        asked_for.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

/// The nodes of `steps`, with each completion in its place.
fn in_order(steps: &[OpenedStep]) -> Vec<Arc<Node>> {
    let places = steps.iter().enumerate().flat_map(|(index, OpenedStep { node, completion })| {
        let completion = completion.iter().map(move |(between, node)| ((index + between, true), node));
        [((index, false), node)].into_iter().chain(completion)
    });
    let mut places: Vec<_> = places.collect();
    places.sort_by_key(|&(place, _)| place);
    places.into_iter().map(|(_, node)| Arc::clone(node)).collect()
}

fn open<T: ?Sized>(
    connector: &Component<ConfiguredConnector<T>>,
    role: &str,
    context: &ConnectorContext<'_>,
) -> Result<Box<T>, Error> {
    (connector.configured.open)(context).map_err(|error| error.at(connector.label(role)))
}
