"""The credential chain. Every signature is checked by botocore, and the instance's metadata is never asked for."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from aws import KEY, SECRET
from mock_glue import TEMPORARY

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
ROLE = "arn:aws:iam::123456789012:role/reader"


def file(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def container(glue):
    uri = f"{glue.url}/container"
    return {"AWS_CONTAINER_CREDENTIALS_FULL_URI": uri, "AWS_CONTAINER_AUTHORIZATION_TOKEN": "container-token"}


def web_identity(folder, token):
    return {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": file(folder, "token", token)}


def key_used(glue, *flags, **variables):
    glue.run("registry", "list", *flags, **variables)
    return glue.keys_used[-1]


@pytest.mark.parametrize("encode", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_a_profile_comes_after_the_environment_unless_the_url_names_it(glue, tmp_path, encode):
    keys = f"aws_access_key_id = {TEMPORARY.access_key}\naws_secret_access_key = {TEMPORARY.secret_key}\n"
    text = encode(f"[team]\n{keys}aws_session_token = {TEMPORARY.token}\n")
    files = {"AWS_SHARED_CREDENTIALS_FILE": file(tmp_path, "credentials", text)}
    assert key_used(glue, AWS_PROFILE="team", **files) == KEY
    assert key_used(glue, AWS_PROFILE="team", **files, **NO_KEYS) == TEMPORARY.access_key
    assert key_used(glue, "--registry", "glue://eu-west-1/shop?profile=team", **files) == TEMPORARY.access_key


def test_a_process(glue, tmp_path):
    keys = file(tmp_path, "keys", json.dumps({"Version": 1, "AccessKeyId": KEY, "SecretAccessKey": SECRET}))
    config = file(tmp_path, "config", f"[default]\nregion = eu-west-1\ncredential_process = /bin/cat {keys}\n")
    assert key_used(glue, "--registry", "glue:///shop", AWS_CONFIG_FILE=config, **NO_KEYS) == KEY


def test_a_web_identity(glue, tmp_path):
    assert key_used(glue, **web_identity(tmp_path, "pod-token\n"), **NO_KEYS) == TEMPORARY.access_key


def test_a_role_in_the_url(glue):
    assert key_used(glue, "--registry", f"glue://eu-west-1/shop?role={ROLE}") == TEMPORARY.access_key


def test_a_source_that_fails_is_not_passed_over(glue, tmp_path):
    variables = web_identity(tmp_path, "stale-token") | container(glue) | NO_KEYS
    _, log = glue.run("registry", "list", status=1, **variables)
    assert "the web identity: InvalidIdentityToken" in log and "stale-token" not in log
    assert glue.calls == ["AssumeRoleWithWebIdentity"]


@pytest.mark.parametrize(("minutes_left", "look_ups"), [(60, 1), (4, 2)])
def test_credentials_are_kept_until_they_are_about_to_expire(glue, minutes_left, look_ups):
    for name in "abc":
        glue.add(name, '"int"')
    glue.expiry = (datetime.now(UTC) + timedelta(minutes=minutes_left)).isoformat()
    assert key_used(glue, **container(glue), **NO_KEYS) == TEMPORARY.access_key
    assert (glue.calls.count("GET /container"), glue.calls.count("ListSchemas")) == (look_ups, 2)


def test_a_containers_endpoint_is_not_reached_through_a_proxy(glue):
    # The mock is its own proxy here. Through a proxy, a request's path would be the whole URL.
    glue.run(
        "registry",
        "list",
        status=1,
        HTTP_PROXY=glue.url,
        **NO_KEYS,
        **container(glue) | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "wrong"},
    )
    assert glue.calls == ["GET /container"]


def test_without_credentials_nothing_is_sent(glue):
    _, log = glue.run("registry", "list", status=1, **NO_KEYS)
    assert "no AWS credentials: set AWS_ACCESS_KEY_ID" in log
    assert glue.calls == []


def test_wrong_credentials_stop_at_once_and_are_not_printed(glue):
    keys = {"AWS_ACCESS_KEY_ID": TEMPORARY.access_key, "AWS_SECRET_ACCESS_KEY": "hunter2"}
    for token, reason in [("hunter3", "UnrecognizedClientException"), (TEMPORARY.token, "InvalidSignatureException")]:
        glue.calls.clear()
        _, log = glue.run("registry", "list", status=1, AWS_SESSION_TOKEN=token, **keys)
        assert reason in log and "check the AWS credentials" in log
        assert not any(secret in log for secret in [token, *keys.values()]) and not re.search("[0-9a-f]{64}", log)
        assert glue.calls == ["ListSchemas"]


def test_a_source_that_is_named_but_incomplete_is_not_passed_over(glue, tmp_path):
    config = file(tmp_path, "config", "[profile  team] # ours\nregion = eu-west-1\n[other]\nregion = eu-west-1\n")
    later = container(glue) | NO_KEYS | {"AWS_CONFIG_FILE": config}
    for flags, variables, status, reason in [
        ([], {"AWS_PROFILE": "taem"}, 2, 'no AWS profile "taem"'),
        (["--registry", "glue:///shop?profile=other"], {}, 2, 'no AWS profile "other"'),
        ([], {"AWS_ACCESS_KEY_ID": KEY}, 1, "AWS_SECRET_ACCESS_KEY is not"),
        ([], {"AWS_WEB_IDENTITY_TOKEN_FILE": config}, 1, "AWS_ROLE_ARN is not"),
    ]:
        assert reason in glue.run("registry", "list", *flags, status=status, **later | variables)[1]
    assert glue.calls == []
    # A profile need not have credentials of its own.
    assert key_used(glue, AWS_PROFILE="team", **later) == TEMPORARY.access_key
