use std::num::NonZeroU32;
use std::time::Duration;

use schemaduct_sdk::settings::{ByteSize, Check, Defaults, Node, ParameterType, RegistryUrl, Secret, Validation};
use schemaduct_sdk::{Batch, Context, Error, Processor, ProcessorPlugin, Settings, choice, settings};

choice! {
    enum Mode {
        Fast = "fast",
        Careful = "careful",
    }
}

settings! {
    #[derive(Debug)]
    struct Login {
        user: Option<String> => "user",
        password: Option<Secret> => "password",
    }

    fn check(&self, check: &mut Check) {
        if self.user.is_some() && self.password.is_none() {
            check.fault("password", "is needed with a user");
        }
    }
}

settings! {
    #[derive(Debug)]
    struct Sample {
        /// How to go
        /// about it.
        mode: Mode => "mode",
        wait: Duration => "wait" = "1h30m",
        size: ByteSize => "limits.size" = "64MiB",
        count: Option<NonZeroU32> => "count",
        flag: bool => "flag" = "true",
        names: Vec<String> => "names",
        url: RegistryUrl => "url",
        login: Login => "auth",
    }
}

#[derive(Clone)]
struct Idle;

impl Processor for Idle {
    type Settings = Sample;
    const NAME: &str = "idle";
    const SUMMARY: &str = "Does nothing.";

    fn open(_: &Sample, _: &Context) -> Result<Self, Error> {
        Ok(Self)
    }

    fn process(&mut self, _: &mut Batch) -> Result<(), Error> {
        Ok(())
    }
}

#[test]
fn values_are_trimmed_and_empty_ones_take_the_default() {
    let sample = Sample::from_pairs([(" mode ", " fast "), ("wait", ""), ("flag", "F"), ("names", "a, b")]).unwrap();
    assert_eq!((sample.mode, sample.wait, sample.size), (Mode::Fast, Duration::from_secs(5400), ByteSize(64 << 20)));
    assert_eq!((sample.count, sample.flag, sample.names), (None, false, vec!["a".into(), "b".into()]));
}

#[test]
fn durations_are_read_as_in_go() {
    for (text, nanos) in
        [("0", 0), ("250ms", 250_000_000), ("1.5s", 1_500_000_000), ("2µs", 2_000), ("1m1ns", 60_000_000_001)]
    {
        assert_eq!(Sample::from_pairs([("mode", "fast"), ("wait", text)]).unwrap().wait, Duration::from_nanos(nanos));
    }
    for text in ["5", "-1s", "soon"] {
        assert!(Sample::from_pairs([("mode", "fast"), ("wait", text)]).is_err(), "{text}");
    }
}

#[test]
fn every_fault_is_reported_at_once() {
    let pairs = [("count", "0"), ("limits.sise", "1"), ("auth.user", "me"), ("flag", "yes"), ("flag", "no")];
    assert_eq!(
        Sample::from_pairs(pairs).unwrap_err().to_string().lines().collect::<Vec<_>>(),
        [
            "`flag`: is set twice",
            "`mode`: is required",
            "`count`: expected a whole number from 1 to 4294967295, found `0`",
            "`flag`: expected true or false, found `no`",
            "`auth.password`: is needed with a user",
            "unknown setting `limits.sise`; did you mean `limits.size`?",
        ]
    );
    let fault = Sample::from_pairs([("mode", "x")]).unwrap_err();
    assert_eq!(fault.to_string(), "`mode`: unknown value `x`; expected one of `fast`, `careful`");
}

#[test]
fn secrets_are_not_printed() {
    let sample = Sample::from_pairs([("mode", "fast"), ("auth.password", "hush"), ("url", "http://u:hush@h")]).unwrap();
    assert!(!format!("{sample:?}").contains("hush"));
    assert_eq!(sample.login.password.unwrap().expose(), "hush");
}

#[test]
fn the_host_supplies_a_missing_registry() {
    let node = Node::from_pairs([("mode", "fast"), ("url", "")]);
    let defaults = Defaults { registry: Some("embedded:a".into()), registry_required: true, config: None };
    assert_eq!(Sample::parse(&node, &defaults).unwrap().url.0, defaults.registry);
    let faults = Sample::parse(&node, &Defaults { registry: None, ..defaults }).unwrap_err();
    assert!(faults.to_string().contains("SCHEMADUCT_REGISTRY"));
}

#[test]
fn a_plugin_describes_itself_and_accepts_conduits_schema_keys() {
    let plugin = ProcessorPlugin::of::<Idle>();
    let parameters = plugin.spec().parameters;
    assert_eq!((&*parameters[0].key, &*parameters[0].description), ("mode", "How to go about it."));
    assert_eq!(parameters[0].validations, [Validation::Required, Validation::Inclusion(&["fast", "careful"])]);
    assert_eq!((parameters[1].kind, parameters[1].default), (ParameterType::Duration, "1h30m"));
    assert_eq!(parameters.last().unwrap().key, "auth.password");

    let node = Node::from_pairs([("mode", "fast"), ("sdk.schema.decode.key.enabled", "false")]);
    assert!(plugin.configure(&node, &Defaults::default()).is_ok());
}
