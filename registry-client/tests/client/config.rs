use std::path::Path;
use std::time::Duration;

use schemaduct_registry_client::{Cancel, Config, ErrorKind, HttpSource, Version};

use crate::assert_fails;

fn faults(config: &Config) -> Vec<String> {
    config.validate().iter().map(ToString::to_string).collect()
}

#[test]
fn urls_are_read_as_people_type_them_and_printed_without_credentials() {
    let config = Config::new(" HTTPS://u:p@ss@a:8081/prefix/ , http://[::1]/,");
    assert_eq!(config.validate(), []);
    assert_eq!((config.location().as_str(), config.embedded()), ("https://a:8081/prefix,http://[::1]", None));
    let config = Config::new("embedded:data/a,b.db");
    assert_eq!((config.validate(), config.embedded()), (vec![], Some(Path::new("data/a,b.db"))));
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    let cases = [
        ("", "is required"),
        ("embedded:", "file name"),
        ("u:hunter2@host:8081", "http://"),
        ("ftp://u:hunter2@host", "http://"),
        ("http://u:12/hunter2@host", "%2F"),
        ("http://u:hunter2,x@host", "%2C"),
        ("http://u:12,hunter2@host", "http://"),
        ("http://u:hunter2@host:99999", "port"),
        ("http://u:hunter2@", "host"),
        ("http://host/?key=hunter2", "query"),
        ("http://host/#hunter2", "valid URL"),
    ];
    for (url, advice) in cases {
        let config = Config::new(url);
        let error = assert_fails(HttpSource::new(&config, &Cancel::new()), ErrorKind::Setup, &["url ", advice]);
        assert!(!format!("{error:?} {config:?} {}", config.location()).contains("hunter2"), "{url}");
    }
}

#[test]
fn every_fault_is_reported_with_its_key() {
    let config = Config {
        basic_username: Some("a:b".into()),
        bearer_token: Some("a\nb".into()),
        oauth_token_url: Some("https://id:secret@issuer/token".into()),
        tls_client_key_password: Some("x".into()),
        context: Some("a:b".into()),
        timeout: Some(Duration::ZERO),
        ..Config::new("http://u:p@host")
    };
    let expected = [
        "auth.oauth.tokenUrl must not hold credentials: use auth.oauth.clientId",
        "tls.client.cert is required with tls.client.keyPassword",
        "tls.client.key is required with tls.client.keyPassword",
        "auth.basic.password is required with auth.basic.username",
        "auth.oauth.clientId is required with auth.oauth.tokenUrl",
        "auth.oauth.clientSecret is required with auth.oauth.tokenUrl",
        "auth.basic.username cannot be combined with credentials in url",
        "auth.bearer.token cannot be combined with credentials in url",
        "auth.oauth.tokenUrl cannot be combined with credentials in url",
        "auth.bearer.token must not hold a line break or other control character",
        "auth.basic.username must not hold a colon: the password goes in auth.basic.password",
        "registry.context must be a context's name, such as .dev",
        "registry.timeout must be more than zero",
    ];
    assert_eq!(faults(&config), expected);
}

#[test]
fn secrets_count_when_configurations_are_compared() {
    let with_token = |token: &str| Config { bearer_token: Some(token.into()), ..Config::new("http://host") };
    assert_eq!(with_token("a"), with_token("a"));
    assert_ne!(with_token("a"), with_token("b"));
}

#[test]
fn a_version_is_latest_or_a_positive_number() {
    for (text, version) in [("Latest", Version::Latest), ("-1", Version::Latest), ("3", Version::Number(3))] {
        assert_eq!(text.parse::<Version>().unwrap(), version);
    }
    for text in ["0", "-2", "", "2147483648", "newest"] {
        assert_fails(text.parse::<Version>(), ErrorKind::Setup, &["latest"]);
    }
}
