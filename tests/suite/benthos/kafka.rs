//! The translation of Kafka inputs and outputs, with stand-ins for `builtin:kafka`.

use std::sync::{Arc, Mutex};

use schemaduct_config::load;
use schemaduct_pipeline::{
    AckMode, AnyDestination, Connector, ConnectorContext, Destination, Flush, Options, Pending, Preparer, Progress,
    RecordSource, start,
};
use schemaduct_sdk::settings::{Defaults, Parameter, Reader, Setting};
use schemaduct_sdk::{Batch, Error, Message, Part, Rendered, Settings, Status, Stored, Stream, Template};

use crate::support::Folder;

const KEYS: &str = "servers clientID tls.enabled caCert clientCert clientKey insecureSkipVerify saslMechanism \
    saslUsername saslPassword topics groupID start commitOffsetsDelay joinGroup topic partition compression \
    batchBytes sdk.record.format clientKeyPassword oauth.token oauth.tokenUrl oauth.clientId oauth.clientSecret \
    oauth.scope oauth.extensions aws.region aws.profile aws.roleArn properties.client.rack";

/// What the stand-ins were given, in order.
static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct StandIn<const WRITES: bool>(Vec<(&'static str, String)>);

impl<const WRITES: bool> Settings for StandIn<WRITES> {}

impl<const WRITES: bool> Setting for StandIn<WRITES> {
    fn read(reader: &mut Reader<'_>, _: &str, _: &str) -> Option<Self> {
        Some(Self(KEYS.split(' ').filter_map(|key| Some((key, Option::read(reader, key, "")??))).collect()))
    }

    fn describe(_: Parameter, _: &mut Vec<Parameter>) {}
}

impl<const WRITES: bool> StandIn<WRITES> {
    fn opened(&self) -> Box<Self> {
        SEEN.lock()
            .unwrap()
            .push(self.0.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" "));
        Box::new(self.clone())
    }
}

impl Connector for StandIn<false> {
    type Open = dyn RecordSource;
    const NAME: &str = "kafka";
    const SUMMARY: &str = "";

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<dyn RecordSource>, Error> {
        Ok(self.opened())
    }
}

impl RecordSource for StandIn<false> {
    fn read(&mut self, batch: &mut Batch, _: usize) -> Result<Progress, Error> {
        let stream = Stream::new([("opencdc.collection".into(), "in".into())].into());
        let mut loader = batch.load(&Arc::new(stream.with_header_prefix("kafka.header.").with_partition(3)));
        loader.header(b"trace", Some(b"t1"));
        let (key, after) = (Stored::Raw(loader.copy(b"k")), Stored::Raw(loader.copy(br#"{"id":7}"#)));
        loader.push(Message { offset: 42, timestamp: Some(5_000_000_000), key, after, ..Message::default() });
        Ok(Progress::Ended)
    }

    fn ack_mode(&self) -> AckMode {
        if self.0.contains(&("groupID", "acknowledged".into())) { AckMode::Ack } else { AckMode::None }
    }

    fn acknowledge(&mut self, records: u64) -> Result<(), Error> {
        SEEN.lock().unwrap().push(format!("acknowledged {records}"));
        Ok(())
    }
}

impl Connector for StandIn<true> {
    type Open = AnyDestination;
    const NAME: &str = "kafka";
    const SUMMARY: &str = "";

    fn open(&self, _: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        Ok((*self.opened()).erase())
    }
}

impl StandIn<true> {
    fn prepare(&self, batch: &mut Batch, rendered: &mut Rendered) -> Result<(), Error> {
        let topic = &self.0.iter().find(|(key, _)| *key == "topic").unwrap().1;
        let topic = <Template as schemaduct_sdk::settings::Scalar>::parse(topic).unwrap();
        batch.render(rendered, |row, out| {
            topic.render(row, out)?;
            for data in [row.data(Part::Key), row.data(Part::After)] {
                out.push(b'|');
                data.write(out);
            }
            out.extend(row.headers().flat_map(|(name, value)| [b"|", name, b"=", value.unwrap()].concat()));
            Ok(())
        })
    }
}

impl Destination for StandIn<true> {
    type Prepared = Rendered;

    fn preparer(&self) -> Preparer<Rendered> {
        let stand_in = self.clone();
        Box::new(move |batch, rendered| stand_in.prepare(batch, rendered))
    }

    fn write(&mut self, batch: &Batch, rendered: &mut Rendered) -> Result<(), Error> {
        let live = batch.rows().zip(rendered.rows()).filter(|(row, _)| row.status() == Status::Live);
        SEEN.lock().unwrap().extend(live.map(|(_, bytes)| String::from_utf8_lossy(bytes).into_owned()));
        Ok(())
    }

    fn flush(&mut self, _: Flush) -> Result<Pending, Error> {
        Ok(if self.0.contains(&("topic", "never-durable".into())) {
            Pending::writes(usize::MAX)
        } else {
            Pending::NONE
        })
    }
}

fn seen(config: &str) -> Vec<String> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let catalogue = schemaduct::catalogue().with_source::<StandIn<false>>().with_destination::<StandIn<true>>();
    let folder = Folder::new();
    match load(&[folder.write("c.yaml", config).path("c.yaml")], &catalogue, &Defaults::default()) {
        Ok(pipelines) => start(pipelines, &Options::default()).unwrap().for_each(Result::unwrap),
        Err(faults) => {
            return faults.into_iter().map(|fault| format!("{}: {}", fault.span.line, fault.message)).collect();
        }
    }
    std::mem::take(&mut SEEN.lock().unwrap())
}

#[test]
fn settings_keys_topics_metadata_and_acknowledgements_carry_over() {
    let sarama = "
input:
  kafka:
    addresses: [a:1, b:2]
    topics: [in, more]
    consumer_group: g
    commit_period: 2s
    tls: {enabled: true, root_cas_file: ca.pem, client_certs: [{cert_file: c.pem, key_file: k.pem}]}
    sasl: {mechanism: PLAIN, user: u, password: p}
pipeline:
  processors:
    - mapping: root = [@kafka_key, @kafka_topic, @kafka_partition, @kafka_offset, @kafka_timestamp_unix, @trace].join(\",\")
output:
  kafka: {addresses: [c:3], topic: out, compression: zstd, max_in_flight: 64, sasl: {mechanism: none}}";
    let source = "servers=a:1,b:2 tls.enabled=true caCert=ca.pem clientCert=c.pem clientKey=k.pem saslMechanism=PLAIN \
        saslUsername=u saslPassword=p topics=in,more groupID=g start=earliest commitOffsetsDelay=2s";
    let destination = "servers=c:3 topic=out partition=fnv1a compression=zstd sdk.record.format=payload";
    assert_eq!(seen(sarama), [source, destination, "out|k|k,in,3,42,5,t1|trace=t1"]);

    let franz = "
input:
  redpanda: {seed_brokers: [a:1], topics: [in], start_offset: latest, sasl: [{mechanism: PLAIN, username: u, password: p}]}
output:
  fallback:
    - kafka_franz: {seed_brokers: [c:3], topic: '${! @kafka_topic }-out', key: '${! this.id }'}";
    let franz = seen(franz);
    let login = "servers=a:1 saslMechanism=PLAIN saslUsername=u saslPassword=p";
    assert_eq!(franz[0], format!("{login} topics=in start=latest joinGroup=false"));
    assert!(!franz[1].contains("partition="), "{franz:?}");
    assert_eq!(franz[2], r#"in-out|7|{"id":7}|trace=t1"#);

    let folder = Folder::new();
    let file = folder.write("in", "x\n").path("in");
    let keyless = format!("input: {{file: {{paths: [{file:?}]}}}}\noutput: {{kafka: {{addresses: [c:3], topic: t}}}}");
    assert_eq!(seen(&keyless)[1], "t||x");

    // A failed record is acknowledged only once the output that it fell back to has made it durable.
    for (topic, last) in [("dead", "acknowledged 1"), ("never-durable", r#"never-durable|k|{"id":7}|trace=t1"#)] {
        let config = format!(
            "input: {{kafka: {{addresses: [a:1], topics: [in], consumer_group: acknowledged}}}}\n\
             pipeline: {{processors: [mapping: root = this.id.uppercase()]}}\n\
             output: {{fallback: [reject_errored: {{drop: {{}}}}, kafka: {{addresses: [a:1], topic: {topic}}}]}}"
        );
        assert_eq!(seen(&config).last().unwrap().split("|fallback_error=").next(), Some(last));
    }

    let refused = seen("input:\n  kafka:\n    addresses: [a:1]\n    topics: [in]\n    rack: r");
    assert!(refused.len() == 1 && refused[0].starts_with("5: unknown setting `rack`"), "{refused:?}");
}

#[test]
fn logins_and_patterns_carry_over_and_tuning_is_passed_over() {
    let source = |settings: &str| {
        let config = format!("input: {{redpanda: {{seed_brokers: [a:1], {settings}}}}}\noutput: {{drop: {{}}}}");
        seen(&config).remove(0).replace("servers=a:1 ", "").replace(" start=earliest joinGroup=false", "")
    };
    let oauth2 = "oauth2: {enabled: true, client_key: k, client_secret: s, token_url: 'https://t', scopes: [r, w]}";
    for (settings, expected) in [
        (
            format!("topics: [t], sasl: [{{mechanism: OAUTHBEARER, {oauth2}, extensions: {{pool: p, cluster: c}}}}]"),
            "saslMechanism=OAUTHBEARER topics=t oauth.tokenUrl=https://t oauth.clientId=k oauth.clientSecret=s \
             oauth.scope=r w oauth.extensions=pool=p,cluster=c",
        ),
        ("topics: [t], sasl: {mechanism: OAUTHBEARER, access_token: x}".into(), "saslMechanism=OAUTHBEARER topics=t oauth.token=x"),
        (
            "topics: [t], sasl: [{mechanism: AWS_MSK_IAM, aws: {region: r, credentials: {profile: p, role: a, id: ''}}}]".into(),
            "saslMechanism=AWS_MSK_IAM topics=t aws.region=r aws.profile=p aws.roleArn=a",
        ),
        ("topics: ['^[^_]', 'a|b'], regexp_topics: true".into(), "topics=^.*(?:^[^_]),^.*(?:a|b)"),
        ("regexp_topics_include: [foo.*], rack_id: r".into(), "topics=^.*(?:foo.*) properties.client.rack=r"),
        ("topics: [t], fetch_max_wait: 1s, multi_header: false, batching: {count: 9, processors: []}".into(), "topics=t"),
        ("topics: [t], batching: {processors: [noop: {}]}".into(), "1: `batching.processors`: is not supported"),
        ("topics: [t], multi_header: true".into(), "1: `multi_header`: is not supported, and must be false"),
        (
            "topics: [t], sasl: [{mechanism: AWS_MSK_IAM, aws: {credentials: {secret: hush}}}]".into(),
            "1: `sasl.aws.credentials.secret`: is not supported; give `credentials.profile`, or AWS's own variables",
        ),
    ] {
        assert_eq!(source(&settings), expected);
    }
}

#[test]
fn kafka_takes_the_connectors_own_settings_too() {
    let with = |more| {
        seen(&format!(
            "input: {{kafka: {{servers: a:1, topics: in, {more}}}}}\noutput: {{kafka: {{servers: c:3, topic: t}}}}"
        ))
    };
    assert_eq!(with("start: -5")[..2], ["servers=a:1 topics=in start=-5 joinGroup=false", "servers=c:3 topic=t"]);
    assert_eq!(with("groupID: g")[0], "servers=a:1 topics=in groupID=g");
}

#[test]
fn headers_follow_the_metadata() {
    let (kafka, generate) = ("kafka: {addresses: [a:1], topics: [in]}", "generate: {mapping: root = 1, count: 1}");
    for (input, mapping, output, more, headers) in [
        (kafka, "meta trace = deleted()", "kafka", "", ""),
        (kafka, "meta trace = deleted()", "kafka_franz", "", ""),
        (kafka, "meta = deleted()", "kafka", "", ""),
        (kafka, r#"meta trace = "t2""#, "kafka_franz", "", "trace=t2"),
        (kafka, r#"meta "kafka.header.trace" = "t2""#, "kafka", "", "trace=t2"),
        (kafka, "meta new = 1", "kafka", "", "trace=t1|new=1"),
        (kafka, "meta new = 1", "kafka_franz", "", "trace=t1"),
        (kafka, "meta new = 1", "kafka", "metadata: {exclude_prefixes: [tr, ne]}", ""),
        (kafka, "meta new = 1", "kafka_franz", "metadata: {include_prefixes: [ne]}", "trace=t1|new=1"),
        (kafka, "meta new = 1", "kafka_franz", "metadata: {include_patterns: ['^n.{1,2}$']}", "trace=t1|new=1"),
        (kafka, "meta new = 1", "kafka_franz", "metadata: {include_patterns: [old]}", "trace=t1"),
        (kafka, "root = 1", "kafka", "static_headers: {from.app: shop}", "trace=t1|from.app=shop"),
        (generate, "meta new = 1", "kafka", "", "new=1"),
        (generate, r#"meta "kafka.header.new" = 1"#, "kafka_franz", "", "new=1"),
    ] {
        let config = format!(
            "input: {{{input}}}\npipeline: {{processors: [mapping: '{mapping}']}}\n\
             output: {{{output}: {{addresses: [c:3], topic: t, {more}}}}}"
        );
        let seen = seen(&config);
        let message = seen.last().filter(|message| message.starts_with("t|")).expect(&config);
        assert_eq!(message.splitn(4, '|').nth(3).unwrap_or_default(), headers, "{config}");
    }
}

#[test]
fn a_far_off_timestamp_is_in_the_metadata_too() {
    use schemaduct_pipeline::steps::KafkaMetadata;
    use schemaduct_sdk::{Batch, Message, Processor, Stream};

    let mut batch = Batch::default();
    let stream = Stream::new(Default::default()).with_partition(0).into();
    batch.load(&stream).push_kafka(Message::default(), Some(0), Some(1_728_043_200_250_000));
    KafkaMetadata.process(&mut batch).unwrap();
    assert_eq!(batch.rows().next().unwrap().to_record().metadata["kafka_timestamp_ms"], "1728043200250000");
}
