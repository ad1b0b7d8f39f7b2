"""Runs schemaduct with made-up AWS credentials, a loopback endpoint, and nothing of this machine's AWS setup."""

import subprocess

from driver import BINARY, TIMEOUT

REGION = "eu-west-1"
KEY, SECRET = "AKIAMADEUPFORTESTS00", "made-up/secret+for-tests"


def environment(endpoint, **more):
    """An empty value in `more` is as good as none."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": endpoint,
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "SCHEMADUCT_REGISTRY": f"glue://{REGION}/shop",
    } | {name: str(value) for name, value in more.items()}


def run(endpoint, *arguments, stdin=b"", status=0, **variables):
    """Gives standard output as bytes, and standard error as text."""
    env = environment(endpoint, **variables)
    done = subprocess.run([BINARY, *arguments], input=stdin, env=env, capture_output=True, timeout=TIMEOUT, check=False)
    assert done.returncode == status, done.stderr.decode()
    return done.stdout, done.stderr.decode()
