use std::thread;

use axum::response::Response;
use schemaduct_registry_client::{Config, ErrorKind, SchemaSource};
use serde_json::{Value, json};

use crate::mock::{Mock, Request, eventually, logs, ok, page, refuse, schema, with_header};
use crate::{ID, assert_fails, cached, http};

fn with_oauth(registry: &Mock, issuer: &Mock) -> Config {
    Config {
        oauth_token_url: Some(format!("{}/token?tenant=1", issuer.url).into()),
        oauth_client_id: Some("id".into()),
        oauth_client_secret: Some("hunter2/".into()),
        oauth_scope: Some("read write".into()),
        ..registry.config()
    }
}

fn token(request: &Request, expires_in: Value) -> Response {
    ok(json!({ "access_token": format!("token-{}", request.number), "expires_in": expires_in }))
}

fn authorizations(mock: &Mock) -> Vec<String> {
    mock.requests().iter().map(|request| request.header("authorization").to_owned()).collect()
}

#[test]
fn url_credentials_are_decoded_and_settings_are_used_as_written() {
    let mock = Mock::new(|_| schema());
    let in_url = |credentials| Config::new(mock.url.replace("//", &format!("//{credentials}@")));
    let basic = |password: &str| Config {
        basic_username: Some("u".into()),
        basic_password: Some(password.into()),
        ..mock.config()
    };
    for config in [in_url("u:p%40s%2F"), basic("p@s/"), basic("p%40"), in_url("u"), mock.config()] {
        http(&config).schema(ID).unwrap();
    }
    assert_eq!(authorizations(&mock), ["Basic dTpwQHMv", "Basic dTpwQHMv", "Basic dTpwJTQw", "Basic dTo=", ""]);
}

#[test]
fn the_credentials_of_one_url_are_not_sent_to_the_next() {
    let (first, second) = (Mock::new(|_| page(503, "")), Mock::new(|_| schema()));
    http(&Config::new(format!("{},{}", first.url.replace("//", "//u:p@"), second.url))).schema(ID).unwrap();
    assert_eq!([authorizations(&first), authorizations(&second)], [["Basic dTpw"], [""]]);
}

#[test]
fn a_bearer_token_goes_with_confluent_clouds_headers() {
    let mock = Mock::new(|_| schema());
    let config = Config {
        bearer_token: Some("abc\n".into()),
        confluent_cluster: Some("lsrc-1".into()),
        confluent_identity_pool: Some("pool-2".into()),
        ..mock.config()
    };
    http(&config).schema(ID).unwrap();
    let request = &mock.requests()[0];
    let sent = ["authorization", "target-sr-cluster", "confluent-identity-pool-id"].map(|name| request.header(name));
    assert_eq!(sent, ["Bearer abc", "lsrc-1", "pool-2"]);
}

#[test]
fn concurrent_requests_share_one_oauth_token() {
    let (registry, issuer) = (Mock::new(|_| schema()), Mock::new(|request| token(request, json!(3600))));
    let source = http(&with_oauth(&registry, &issuer));
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| source.schema(ID).unwrap())));
    assert_eq!(authorizations(&registry), ["Bearer token-0"; 4]);
    assert_eq!(issuer.lines(), ["POST /token?tenant=1"]);
    assert_eq!(authorizations(&issuer), ["Basic aWQ6aHVudGVyMiUyRg=="]);
    assert_eq!(issuer.requests()[0].body, "grant_type=client_credentials&scope=read%20write");
}

#[test]
fn a_token_is_renewed_early_and_kept_while_the_issuer_is_down() {
    let registry = Mock::new(|_| schema());
    let issuer = Mock::new(|request| if request.number == 1 { page(503, "") } else { token(request, json!("6")) });
    let source = http(&with_oauth(&registry, &issuer));
    eventually(|| (source.schema(ID).unwrap(), issuer.count() == 3).1);
    assert!(authorizations(&registry).ends_with(&["Bearer token-0".into(), "Bearer token-2".into()]));
}

#[test]
fn a_refused_token_is_replaced_once() {
    let issuer = Mock::new(|request| token(request, Value::Null));
    let registry = Mock::new(|request| if request.number == 1 { schema() } else { page(401, "") });
    let source = http(&with_oauth(&registry, &issuer));
    source.schema(ID).unwrap();
    assert_fails(source.schema(ID), ErrorKind::Setup, &["401", "credentials"]);
    assert_eq!(authorizations(&registry), [0, 1, 1, 2].map(|number| format!("Bearer token-{number}")));
}

#[test]
fn an_issuer_may_want_the_credentials_in_the_form() {
    let issuer = Mock::new(|request| match request.body.ends_with("&client_id=id&client_secret=hunter2%2F") {
        true => token(request, json!(60)),
        false => page(401, ""),
    });
    let registry = Mock::new(|_| schema());
    http(&with_oauth(&registry, &issuer)).schema(ID).unwrap();
    assert_eq!(authorizations(&registry), ["Bearer token-1"]);
}

#[test]
fn an_issuers_failure_never_blames_a_record() {
    let registry = Mock::new(|_| schema());
    for (status, kind) in
        [(400, ErrorKind::Setup), (404, ErrorKind::Setup), (200, ErrorKind::Setup), (503, ErrorKind::Outage)]
    {
        let issuer = Mock::new(move |request| {
            page(status, json!({ "error": "invalid_client", "error_description": request.body }).to_string())
        });
        let result = http(&with_oauth(&registry, &issuer)).schema(ID);
        let error = assert_fails(result, kind, &["auth.oauth.tokenUrl", &format!("HTTP {status}")]).to_string();
        assert_eq!((error.contains("invalid_client"), error.contains("hunter2")), (kind == ErrorKind::Setup, false));
    }
    assert_eq!(registry.count(), 0);
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let elsewhere = Mock::new(|_| schema());
    let target = format!("{}/x", elsewhere.url);
    let moved = Mock::new(move |request| match request.line.as_str() {
        "GET /near/schemas/ids/7" => with_header(page(307, ""), "location", "/here"),
        "GET /loop/schemas/ids/7" => with_header(page(307, ""), "location", "/loop/schemas/ids/7"),
        "GET /here" if request.header("authorization") == "Bearer abc" => schema(),
        _ => with_header(page(307, ""), "location", &target),
    });
    let at =
        |prefix| http(&Config { bearer_token: Some("abc".into()), ..Config::new(format!("{}/{prefix}", moved.url)) });
    at("near").schema(ID).unwrap();
    assert_fails(at("loop").schema(ID), ErrorKind::Setup, &["307", "5 times"]);
    assert_fails(at("far").schema(ID), ErrorKind::Setup, &["307", &elsewhere.url]);
    assert_fails(http(&with_oauth(&moved, &moved)).schema(ID), ErrorKind::Setup, &["tokenUrl", "307"]);
    assert_eq!(elsewhere.count(), 0);
}

#[test]
fn no_secret_is_printed_even_if_the_server_repeats_it() {
    let issuer = Mock::new(|_| ok(json!({ "access_token": "hunter2-issued" })));
    let mut printed = logs();
    for code in [40101, 40301, 40403, 42201, 200] {
        let mock = Mock::new(move |request| {
            refuse(if request.number % 2 == 0 { 50001 } else { code }, request.header("authorization"))
        });
        let configs = [
            Config::new(mock.url.replace("//", "//uu:hunter2@")),
            Config { basic_username: Some("uu".into()), basic_password: Some("hunter2".into()), ..mock.config() },
            Config { bearer_token: Some("hunter2".into()), ..mock.config() },
        ];
        for config in configs.into_iter().chain((code != 40101).then(|| with_oauth(&mock, &issuer))) {
            let source = cached(&config);
            let error = source.schema(ID).unwrap_err();
            printed += &format!("{error} {error:?} {config:?} {source:?} {:?} {}", http(&config), config.location());
        }
    }
    printed += &logs();
    assert!(printed.contains("Basic [redacted] (error code 50001)") && printed.contains("Bearer [redacted]"));
    // The second is base64 of the basic credentials.
    for secret in ["hunter2", "dXU6aHVudGVyMg"] {
        assert!(!printed.contains(secret), "{printed}");
    }
}
