"""Glue's API with what moto lacks: statuses, pages, throttling, and signatures that botocore checks.

It also stands in for STS, and for a container's endpoint.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from aws import KEY, REGION, SECRET, run
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

TEMPORARY = Credentials("ASIAMADEUPFORTESTS00", "temporary/secret", "temporary+session/token==")
EXPIRY = "2200-01-01T00:00:00Z"
PAGE = 2


class Refusal(Exception):
    """Its arguments are the error's type and its message."""


class Glue:
    def __init__(self):
        self.versions, self.calls, self.keys_used = [], [], []
        # Each is raised in place of the next call of its action.
        self.refusals = {}
        # The statuses that the next new version goes through, one for each time that it is looked at.
        self.next_statuses = ["AVAILABLE"]
        self.expiry = EXPIRY
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.glue = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def run(self, *arguments, **options):
        return run(self.url, *arguments, **options)

    def add(self, name, definition, data_format="AVRO", statuses=("AVAILABLE",)):
        version = {
            "SchemaVersionId": str(uuid.uuid4()),
            "SchemaDefinition": definition,
            "DataFormat": data_format,
            "SchemaName": name,
            "SchemaArn": f"arn:aws:glue:{REGION}:123456789012:schema/shop/{name}",
            "VersionNumber": 1 + sum(other["SchemaName"] == name for other in self.versions),
            "statuses": list(statuses),
        }
        self.versions.append(version)
        return version

    def call(self, action, request):
        if self.refusals.get(action):
            raise self.refusals[action].pop(0)
        place = request.get("SchemaId") or request.get("RegistryId")
        if place and place["RegistryName"] != "shop":
            raise Refusal("EntityNotFoundException", f"Registry is not found. RegistryName: {place['RegistryName']}")
        own = [version for version in self.versions if place and version["SchemaName"] == place.get("SchemaName")]
        if "SchemaId" in request and not own:
            raise Refusal("EntityNotFoundException", "Schema is not found.")
        match action, request:
            case "GetSchemaVersion", {"SchemaVersionId": wanted}:
                return find(self.versions, "SchemaVersionId", wanted)
            case "GetSchemaVersion", {"SchemaVersionNumber": {"LatestVersion": True}}:
                return look_at(own[-1])
            case "GetSchemaVersion", {"SchemaVersionNumber": {"VersionNumber": wanted}}:
                return find(own, "VersionNumber", wanted)
            case "GetSchemaByDefinition", {"SchemaDefinition": wanted}:
                return only(find(own, "SchemaDefinition", wanted), "SchemaVersionId", "Status")
            case "RegisterSchemaVersion", {"SchemaDefinition": text}:
                added = self.add(place["SchemaName"], text, own[0]["DataFormat"], self.next_statuses)
                return only(look_at(added), "SchemaVersionId", "VersionNumber", "Status")
            case "CreateSchema", {"SchemaName": name, "SchemaDefinition": text, "DataFormat": data_format}:
                added = self.add(name, text, data_format, self.next_statuses)
                added["Compatibility"] = request["Compatibility"]
                return only(added, "SchemaVersionId")
            case "ListSchemas", _:
                firsts = [version for version in self.versions if version["VersionNumber"] == 1]
                return page([only(version, "SchemaName") for version in firsts], request)
            case "ListSchemaVersions", _:
                return page([only(look_at(version), "VersionNumber", "Status") for version in own[::-1]], request)
        raise Refusal("UnknownOperationException", action)


def look_at(version):
    statuses = version["statuses"]
    return version | {"Status": statuses.pop(0) if len(statuses) > 1 else statuses[0]}


def find(versions, key, wanted):
    for version in versions:
        if version[key] == wanted:
            return look_at(version)
    raise Refusal("EntityNotFoundException", "Schema version is not found.")


def only(version, *keys):
    return {key: version[key] for key in keys}


def page(items, request):
    start = int(request.get("NextToken", 0))
    more = {"NextToken": str(start + PAGE)} if start + PAGE < len(items) else {}
    return {"Schemas": items[start : start + PAGE], **more}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        glue = self.server.glue
        if self.path.startswith("/?"):
            return self.sts(b"")
        glue.calls.append(f"GET {self.path}")
        if (self.path, self.headers["Authorization"]) != ("/container", "container-token"):
            return self.reply(403, "")
        keys = {"AccessKeyId": TEMPORARY.access_key, "SecretAccessKey": TEMPORARY.secret_key}
        return self.reply(200, json.dumps(keys | {"Token": TEMPORARY.token, "Expiration": glue.expiry}))

    def do_PUT(self):
        self.server.glue.calls.append(f"PUT {self.path}")
        self.reply(403, "")

    def do_POST(self):
        glue, body = self.server.glue, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if "X-Amz-Target" not in self.headers:
            return self.sts(body)
        action = self.headers["X-Amz-Target"].removeprefix("AWSGlue.")
        glue.calls.append(action)
        try:
            assert self.headers.get_all("Content-Type") == ["application/x-amz-json-1.1"]
            glue.keys_used.append(self.check_signature("glue", body))
            return self.reply(200, json.dumps(glue.call(action, json.loads(body))))
        except Refusal as refusal:
            return self.reply(400, json.dumps({"__type": refusal.args[0], "Message": refusal.args[1]}))

    def sts(self, body):
        form = parse_qs(body.decode() or self.path.partition("?")[2])
        [action] = form["Action"]
        self.server.glue.calls.append(action)
        if action == "AssumeRole":
            self.check_signature("sts", body)
        elif form["WebIdentityToken"] != ["pod-token"]:
            error = "<Code>InvalidIdentityToken</Code><Message>It is not trusted</Message>"
            return self.reply(400, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>")
        keys = (
            f"<AccessKeyId>{TEMPORARY.access_key}</AccessKeyId><SecretAccessKey>{TEMPORARY.secret_key}</SecretAccessKey>"
            f"<SessionToken>{TEMPORARY.token}</SessionToken><Expiration>{EXPIRY}</Expiration>"
        )
        result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
        return self.reply(200, f"<{action}Response>{result}</{action}Response>")

    def check_signature(self, service, body):
        """Gives the access key. Like AWS, it repeats the request in its refusal of a signature."""
        authorization = self.headers["Authorization"]
        key, names, signature = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(\w+)/.*, SignedHeaders=(.*), Signature=(\w+)", authorization
        ).groups()
        known = {KEY: Credentials(KEY, SECRET), TEMPORARY.access_key: TEMPORARY}.get(key)
        if not known or known.token != self.headers["X-Amz-Security-Token"]:
            raise Refusal("UnrecognizedClientException", "The security token included in the request is invalid.")
        headers = {name: self.headers[name] for name in names.split(";")}
        request = AWSRequest(self.command, self.server.glue.url + self.path, headers, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(known, service, REGION)
        canonical = signer.canonical_request(request)
        if signature != signer.signature(signer.string_to_sign(request, canonical), request):
            raise Refusal("InvalidSignatureException", f"No match for {authorization} {known.token}\n{canonical}")
        return key

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
