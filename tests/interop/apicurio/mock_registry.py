"""The part of Apicurio Registry's API that serializers use, in versions 2 and 3, after its OpenAPI descriptions."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

# The two kinds of ID are far apart, so that one taken for the other finds nothing.
FIRST_GLOBAL_ID, FIRST_CONTENT_ID = 1001, 1
# The server gives shorter pages than were asked for, so that a client must go on to the next.
PAGE = 3


@dataclass
class Version:
    group: str
    artifact: str
    name: str
    type: str
    global_id: int
    content_id: int

    def describe(self, api: str) -> dict[str, object]:
        common = {"version": self.name, "globalId": self.global_id, "contentId": self.content_id, "state": "ENABLED"}
        group = {} if self.group == "default" else {"groupId": self.group}
        artifact, kind = ("id", "type") if api == "v2" else ("artifactId", "artifactType")
        return {**common, **group, artifact: self.artifact, kind: self.type}


class Missing(Exception):
    """Its argument is the name of the server's exception."""


class MockRegistry(ThreadingHTTPServer):
    """Serves on a free loopback port until it is closed."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.contents: dict[int, tuple[str, list[dict[str, str]]]] = {}
        self.versions: list[Version] = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, api: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/apis/registry/{api}"

    def add(self, group: str, artifact: str, kind: str, text: str, references: list[dict[str, str]]) -> Version:
        """Finds the version that has this content, or makes one."""
        known = (number for number, content in self.contents.items() if content == (text, references))
        content_id = next(known, FIRST_CONTENT_ID + len(self.contents))
        self.contents[content_id] = (text, references)
        earlier = [version for version in self.versions if (version.group, version.artifact) == (group, artifact)]
        if same := next((version for version in earlier if version.content_id == content_id), None):
            return same
        global_id = FIRST_GLOBAL_ID + len(self.versions)
        self.versions.append(Version(group, artifact, str(len(earlier) + 1), kind, global_id, content_id))
        return self.versions[-1]

    def artifact(self, group: str, artifact: str) -> list[Version]:
        if found := [version for version in self.versions if (version.group, version.artifact) == (group, artifact)]:
            return found
        raise Missing("ArtifactNotFoundException")

    def version(self, group: str, artifact: str, name: str) -> Version:
        for version in reversed(self.artifact(group, artifact)):
            if name in (version.name, "branch=latest"):
                return version
        raise Missing("VersionNotFoundException")

    def content(self, kind: str, number: int) -> tuple[str, list[dict[str, str]]]:
        for version in self.versions:
            if number == {"globalIds": version.global_id, "contentIds": version.content_id}[kind]:
                return self.contents[version.content_id]
        raise Missing("ContentNotFoundException")


class Handler(BaseHTTPRequestHandler):
    server: MockRegistry
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        _, _, api, *path = map(unquote, url.path.strip("/").split("/"))
        try:
            status, reply = 200, self.answer(api, [self.command, *path], dict(parse_qsl(url.query)))
        except Missing as missing:
            code, text = ("error_code", "message") if api == "v2" else ("status", "title")
            status, reply = 404, {code: 404, text: f"there is no {url.path}", "name": str(missing)}
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream" if isinstance(reply, str) else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def answer(self, api: str, request: list[str], query: dict[str, str]) -> object:
        registry = self.server

        def page(name: str, versions: list[Version]) -> object:
            items = versions[int(query.get("offset", 0)) :][:PAGE]
            return {name: [version.describe(api) for version in items], "count": len(versions)}

        match api, request:
            case _, ["GET", "system", "info"]:
                return {"name": "mock", "version": api}
            case _, ["GET", "ids", kind, number, *part]:
                return registry.content(kind, int(number))[part == ["references"]]
            case _, ["GET", "search", "artifacts"]:
                wanted = {key: int(query[key]) for key in ("globalId", "contentId") if key in query}.items()
                found = {(v.group, v.artifact): v for v in registry.versions if wanted <= v.describe(api).items()}
                return page("artifacts", list(found.values()))
            case _, ["POST", "groups", group, "artifacts"]:
                return self.create(api, group, query["ifExists"])
            case _, ["GET", "groups", group, "artifacts", artifact, "versions"]:
                return page("versions", registry.artifact(group, artifact))
            case "v2", ["GET", "groups", group, "artifacts", artifact, "meta"]:
                return registry.artifact(group, artifact)[-1].describe(api)
            case ("v2", ["GET", "groups", group, "artifacts", artifact, "versions", name, "meta"]) | (
                "v3",
                ["GET", "groups", group, "artifacts", artifact, "versions", name],
            ):
                return registry.version(group, artifact, name).describe(api)
            case _, ["GET", "groups", group, "artifacts", artifact, "versions", name, *part]:
                return registry.contents[registry.version(group, artifact, name).content_id][part == ["references"]]
        raise Missing("NotFoundException")

    def create(self, api: str, group: str, if_exists: str) -> object:
        assert if_exists == {"v2": "RETURN_OR_UPDATE", "v3": "FIND_OR_CREATE_VERSION"}[api]
        body = self.body()
        if api == "v3":
            request = json.loads(body)
            artifact, kind, content = request["artifactId"], request["artifactType"], request["firstVersion"]["content"]
        else:
            artifact, kind = self.headers["X-Registry-ArtifactId"], self.headers["X-Registry-ArtifactType"]
            content = json.loads(body) if "extended+json" in self.headers["Content-Type"] else {"content": body}
        version = self.server.add(group, artifact, kind, content["content"], content.get("references") or [])
        return {"version": version.describe(api)} if api == "v3" else version.describe(api)

    def body(self) -> str:
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length)).decode()
        chunks = b""
        while size := int(self.rfile.readline(), 16):
            chunks += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return chunks.decode()

    def log_message(self, format: str, *args: object) -> None:
        pass
