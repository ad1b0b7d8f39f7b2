//! Connection files. tests/interop/kafka has the logins themselves, and keytool's stores.

use std::sync::mpsc;

use axum::extract::Request;
use schemaduct_connectors::kafka::KafkaConnection;
use schemaduct_registry_client::{ClientProperties, Config, Secret};
use schemaduct_sdk::Settings;
use schemaduct_sdk::registry::RegistrySettings;
use schemaduct_sdk::settings::{Defaults, Node};

use super::cluster::Cluster;
use crate::mock::Mock;
use crate::support::{Folder, Ran};

const SASL: &str = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n";
const JAAS: &str = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required";

fn parse(text: impl AsRef<[u8]>) -> ClientProperties {
    ClientProperties::parse("f", text.as_ref()).unwrap()
}

/// Parses `pairs` with a file that is their `config`, or else the host's default.
fn with_file<S: Settings>(text: &str, is_default: bool, pairs: &[(&str, &str)]) -> Result<S, String> {
    let folder = Folder::new();
    folder.write("f", text);
    let path = folder.path("f");
    let own = (!is_default).then(|| ("config", path.to_str().unwrap()));
    let defaults = Defaults { config: is_default.then(|| path.clone()), ..Defaults::default() };
    S::parse(&Node::from_pairs(pairs.iter().copied().chain(own)), &defaults).map_err(|faults| faults.to_string())
}

#[test]
fn a_password_means_what_it_means_to_the_client_that_the_file_is_for() {
    let cases = [
        (format!("{JAAS} username=\"me\" password=\"a b;=#\";"), "a b;=#"),
        (format!("{JAAS} \\\n  username='me' /* old */ \\\n  password=' \\u00e9\"' ; \\"), " é\""),
        (format!(r#"{JAAS} username\=me password\="a\\\\b\\"\\101";"#), "a\\b\"A"),
        (format!("{JAAS} username=me password=${{x}}"), "${x}"),
        ("sasl.username = me\nsasl.password=a\\tb\\=c\\ \n".into(), "a\\tb=c\\"),
    ];
    for (login, password) in cases {
        let text = format!("# Grüße\n{SASL}{login}");
        let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1: Vec<_> = text.chars().map(|letter| letter as u8).collect();
        for bytes in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), text.into(), utf16, latin1] {
            let sasl = parse(bytes).kafka().unwrap().sasl;
            assert_eq!(
                (sasl.username.as_deref(), sasl.password.as_ref().map(Secret::expose)),
                (Some("me"), Some(password))
            );
        }
    }
}

#[test]
fn a_security_key_that_cannot_be_honoured_is_named_without_its_value() {
    let cases = [
        ("sasl.mechanism=GSSAPI".into(), "Kerberos is not supported"),
        ("sasl.mechanism=".into(), "is GSSAPI or missing"),
        ("security.protocol=hunter2".into(), "`security.protocol` must be one of"),
        ("security.protocol=\nsasl.password=hunter2".into(), "needs `security.protocol`"),
        ("sasl.login.callback.handler.class=com.hunter2.Login".into(), "only Java can run"),
        ("sasl.oauthbearer.assertion.file=hunter2".into(), "`sasl.oauthbearer.assertion.file` is a security setting"),
        ("ssl.engine.factory.class=hunter2".into(), "`ssl.engine.factory.class` is a security setting"),
        ("ssl.keystore.type=PKCS11".into(), "`ssl.keystore.type` must be one of"),
        ("ssl.enabled.protocols=TLSv1.3".into(), "must allow TLSv1.2"),
        ("ssl.key.password=${file:/hunter2:key}".into(), "config provider"),
        (format!("{JAAS} username=me password=\"hunter2;"), "quote that is not closed"),
        (format!("{JAAS} username=me password=a hunter2=b;"), "option that is not known"),
        (format!("{JAAS} username=me password=a hunter2;"), "must have the form"),
        (format!("{JAAS} username=me password=“hunter2”;"), "typographic quotes"),
        (format!("{JAAS} username=me password=hunter2 tokenauth=true;"), "`tokenauth` is an option"),
        ("security.protocol=\nconsumer.security.protocol=SASL_SSL".into(), "`consumer.security.protocol` is not read"),
        (format!("{JAAS}\n username=me password=hunter2;"), "ends before its `;`"),
        (format!("{JAAS} username=me;"), "`saslPassword`: is needed to log in with PLAIN"),
    ];
    for (line, expected) in cases {
        let line: String = line;
        let fault =
            with_file::<KafkaConnection>(&format!("bootstrap.servers=a\n{SASL}{line}"), false, &[]).unwrap_err();
        assert!(fault.contains(expected) && !fault.contains("hunter2"), "{line}: {fault}");
    }
}

#[test]
fn kafkas_credentials_go_only_to_the_brokers_that_the_file_names() {
    let login = format!("{SASL}{JAAS} username=the-user password=hunter2;\n");
    let named = format!("{login}bootstrap.servers=SASL_SSL://A:9092, b:1");
    let cases = [
        (&named, false, "", true),
        (&named, true, "a", true),
        (&named, false, "a,c", false),
        (&named, true, "b:2", false),
        (&login, false, "c", true),
        (&login, true, "c", false),
    ];
    for (text, is_default, servers, logs_in) in cases {
        let shown = format!("{:?}", with_file::<KafkaConnection>(text, is_default, &[("servers", servers)]).unwrap());
        assert_eq!(shown.contains("the-user"), logs_in, "{servers}: {shown}");
        assert!(!shown.contains("hunter2"));
    }
    let own = [("servers", "c"), ("saslMechanism", "PLAIN"), ("saslUsername", "u"), ("saslPassword", "p")];
    assert!(format!("{:?}", with_file::<KafkaConnection>(&named, false, &own).unwrap()).contains("tls: true"));

    let oauth = "bootstrap.servers=a\nsecurity.protocol=SASL_SSL\nsasl.mechanisms=OAUTHBEARER\n\
        sasl.oauthbearer.client.id=i\nsasl.oauthbearer.client.secret=s\nsasl.oauthbearer.token.endpoint.url=https://a/";
    with_file::<KafkaConnection>(oauth, false, &[]).unwrap();
    let fault = with_file::<KafkaConnection>(oauth, false, &[("oauth.tokenUrl", "https://b/")]).unwrap_err();
    assert!(fault.contains("`oauth.clientSecret`: is needed"), "{fault}");
}

#[test]
fn the_registrys_keys_are_read_in_javas_and_pythons_spelling() {
    let config =
        |text: &str, pairs: &[(&str, &str)]| with_file::<RegistrySettings>(text, false, pairs).unwrap().config();
    let basic = |password: &str| Config {
        basic_username: Some("me".into()),
        basic_password: Some(password.into()),
        ..Config::new("https://r")
    };
    let java = "schema.registry.url=https://r\nbasic.auth.credentials.source=USER_INFO\n\
        schema.registry.basic.auth.user.info=me:a:b\nssl.truststore.location=kafka.jks\nsecurity.protocol=odd";
    let inherited = format!(
        "schema.registry.url=https://r\nbasic.auth.credentials.source=SASL_INHERIT\n{SASL}{JAAS} username=me password=\"a:b\";"
    );
    for text in [java, "url=https://r\nbasic.auth.user.info=me:a:b", &inherited] {
        assert_eq!(config(text, &[]), basic("a:b"), "{text}");
    }
    assert_eq!(config(java, &[("auth.basic.password", "own")]), basic("own"));
    assert_eq!(config(java, &[("auth.bearer.token", "t")]).basic_username, None);
    assert_eq!(config(java, &[("url", "HTTPS://R:443/")]).basic_username.as_deref(), Some("me"));
    for other in ["http://r", "https://r:8081", "https://r,https://s"] {
        assert_eq!(config(java, &[("url", other)]), Config::new(other));
    }
    let oauth = "url=https://r\nbearer.auth.credentials.source=OAUTHBEARER\nbearer.auth.client.id=i\nssl.ca.location=ca\n\
        bearer.auth.client.secret=s\nbearer.auth.issuer.endpoint.url=https://i\nbearer.auth.logical.cluster=lsrc-1";
    let Config { oauth_client_id, confluent_cluster, tls_stores, .. } = config(oauth, &[]);
    assert_eq!((oauth_client_id.as_deref(), confluent_cluster.as_deref()), (Some("i"), Some("lsrc-1")));
    assert_eq!(tls_stores.trust.unwrap().setting, "ssl.ca.location");
    let fault = with_file::<RegistrySettings>("url=https://r\nbearer.auth.credentials.source=CUSTOM", false, &[]);
    assert!(fault.unwrap_err().contains("`schema.registry.bearer.auth.credentials.source` must be one of"));
}

#[test]
fn a_file_that_gives_no_registry_says_why() {
    let folder = Folder::new();
    folder.write("kafka", "bootstrap.servers=a").write("apicurio", "url=https://r\napicurio.auth.password=hunter2");
    for (file, why) in [
        ("missing", "cannot read"),
        ("kafka", "has no key `schema.registry.url`"),
        ("apicurio", "`apicurio.auth.password` is a security setting"),
    ] {
        let ran = Ran::of(&mut folder.schemaduct(&["registry", "list", "-F", file]));
        assert_eq!(ran.failed(2, &[why]).stderr.lines().count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn a_registry_in_the_environment_and_a_file_do_not_get_each_others_login() {
    let (registry, folder, (sender, logins)) = (Mock::start(), Folder::new(), mpsc::channel());
    registry.inject(move |request: &Request| {
        sender.send(request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned())).unwrap();
        None::<()>
    });
    let url = &*registry.url;
    folder
        .write("unnamed", "bearer.auth.token=of-file")
        .write("named", format!("url={url}\nbearer.auth.token=of-file"));
    let cases: [(&[&str], &str, &str, Option<&str>); 5] = [
        (&["-F", "unnamed"], url, "", None),
        (&["-F", "unnamed", "--registry", url], "", "", Some("Bearer of-file")),
        (&["-F", "named"], "embedded:other.db", "of-variable", Some("Bearer of-file")),
        (&["-F", "named"], url, "of-variable", Some("Bearer of-variable")),
        (&["-F", "named"], "", "of-variable", Some("Bearer of-variable")),
    ];
    for (flags, default, token, expected) in cases {
        let variables = [("SCHEMADUCT_REGISTRY", default), ("SCHEMADUCT_AUTH_BEARER_TOKEN", token)];
        Ran::of(folder.schemaduct(&["registry", "list"]).args(flags).envs(variables)).succeeded();
        let mut sent: Vec<_> = logins.try_iter().collect();
        sent.dedup();
        assert_eq!(sent, [expected.map(String::from)], "{flags:?} {default}");
    }
}

#[test]
fn any_property_can_be_set_but_those_that_delivery_rests_on() {
    let with =
        |key, value| KafkaConnection::from_pairs([("servers", "a"), (key, value)]).map_err(|faults| faults.to_string());
    assert!(format!("{:?}", with("properties.client.rack", "r").unwrap()).contains("client.rack"));
    for (key, value, expected) in [
        ("properties.enable.auto.commit", "true", "delivery rests on it"),
        ("properties.topic.auto.offset.reset", "latest", "the setting `start`"),
        ("properties.group.instance.id", "i", "delivery rests on it"),
        ("properties.api.version.request", "false", "delivery rests on it"),
        ("properties.test.mock.num.brokers", "1", "delivery rests on it"),
        ("properties.socket.timeout", "1", "no property of librdkafka"),
        ("properties.socket.timeout.ms", "soon", "Invalid value"),
    ] {
        let fault = with(key, value).unwrap_err();
        assert!(fault.contains(key) && fault.contains(expected), "{fault}");
    }
}

#[test]
fn a_services_file_neither_joins_its_group_nor_changes_what_is_read() {
    let (cluster, folder) = (Cluster::new(&["t"], 1), Folder::new());
    cluster.send_numbers("t", 0..3);
    let others = "group.id=billing\ngroup.instance.id=b1\ntransactional.id=tx\nauto.offset.reset=latest\nacks=all\n\
        enable.auto.commit=true\nkey.deserializer=x.Y\npartition.assignment.strategy=x.Z\nclient.dns.lookup=default\n\
        topic.blacklist=t\ntest.mock.num.brokers=1\napi.version.request=false\nbroker.version.fallback=0.9.0";
    folder.write("f", format!("bootstrap.servers={}\n{others}", cluster.mock.bootstrap_servers()));
    let output = folder.schemaduct(&["copy", "kafka:///t", "-", "--drain", "-F", "f"]).output().unwrap();
    assert_eq!((&*output.stdout, &*output.stderr), (&b"0\n1\n2\n"[..], &b""[..]));
    assert_eq!(cluster.committed("billing", "t"), [None]);
}
