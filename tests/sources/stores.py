"""Loopback stand-ins for the Hub, ModelScope, a file host and a proxy, and what they serve."""

import functools
import hashlib
import json
import re
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import tokenizers

from devkit import models

PROBE = "Naïve tokenizers count 12345  spaces\n\tbadly."
REPO = "owner/model"


def tokenizer_files(repo=models.SMOLLM2):
    names = ["tokenizer.json", "tokenizer_config.json"]
    return {name: (models.hub(repo) / name).read_bytes() for name in names}


@functools.cache
def expected(repo=models.SMOLLM2):
    reference = tokenizers.Tokenizer.from_file(str(models.hub(repo) / "tokenizer.json"))
    return reference.encode(PROBE, add_special_tokens=False).ids


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    #: Called with the socket's file and the body, to send it in some bad way.
    send: object = None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        server.requests.append(self)
        answer = server.tamper(self, server.answer(self))
        self.send_response(answer.status)
        headers = {"Content-Length": len(answer.body), "Connection": "close", **answer.headers}
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            server.bytes_sent += len(answer.body)
            with suppress(OSError):
                (answer.send or type(self.wfile).write)(self.wfile, answer.body)

    def do_HEAD(self):
        self.do_GET()

    def do_CONNECT(self):
        """Be a proxy that leads only to the server's `upstream`."""
        self.server.requests.append(self)
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(self.server.upstream) as upstream, suppress(OSError):
            other = {self.connection: upstream, upstream: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves `files` as `REPO` of the Hub and of ModelScope, and under `/files/`."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests, self.bytes_sent, self.commits = [], 0, {}
        self.tamper = lambda request, answer: answer
        self.closing = threading.Event()
        self.publish({})
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def publish(self, files, revision="main"):
        commit = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[revision] = self.commits[commit] = commit, files
        return commit

    def on(self, ending, change):
        """Let `change` alter or replace the answers for paths that end so."""
        before = self.tamper

        def tamper(request, answer):
            answer = before(request, answer)
            return (request.path.endswith(ending) and change(answer)) or answer

        self.tamper = tamper

    def trickle(self, seconds):
        """Spread the tokenizer over some time. The event says that it has begun."""
        begun = threading.Event()

        def send(out, body):
            size = len(body) // 100 + 1
            for start in range(0, len(body), size):
                out.write(body[start : start + size])
                begun.set()
                time.sleep(seconds / 100)

        self.on("tokenizer.json", lambda answer: setattr(answer, "send", send))
        return begun

    def mend(self):
        self.tamper = lambda request, answer: answer

    def asked_for(self, ending):
        return [r for r in self.requests if r.command == "GET" and r.path.endswith(ending)]

    def answer(self, request):
        url = urlsplit(request.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if found := re.fullmatch(f"/api/models/{REPO}/revision/([^/]+)", url.path):
            if (revision := unquote(found[1])) not in self.commits:
                return Answer(404, headers={"X-Error-Code": "RevisionNotFound"})
            commit, files = self.commits[revision]
            siblings = [{"rfilename": name} for name in files]
            return Answer(body=json.dumps({"sha": commit, "siblings": siblings}).encode())
        if url.path == f"/api/models/{REPO}/tree/main":
            files = self.commits["main"][1].items()
            tree = [
                {"type": "file", "path": n, "size": len(d), "oid": git_hash(d)} for n, d in files
            ]
            return Answer(body=json.dumps(tree).encode())
        if found := re.fullmatch(f"/{REPO}/resolve/([^/]+)/(.+)", url.path):
            commit, files = self.commits.get(unquote(found[1]), (None, {}))
            answer = self.file(request, files.get(unquote(found[2])))
            answer.headers["X-Repo-Commit"] = commit
            if answer.status == 404 and commit:
                answer.headers["X-Error-Code"] = "EntryNotFound"
            return answer
        revision = query.get("Revision", "main").replace("master", "main")
        _, files = self.commits.get(revision, (None, {}))
        if url.path == f"/api/v1/models/{REPO}/repo/files" and files:
            entries = [
                {"Path": name, "Type": "blob", "Sha256": hashlib.sha256(data).hexdigest()}
                for name, data in files.items()
            ]
            return Answer(body=json.dumps({"Code": 200, "Data": {"Files": entries}}).encode())
        if url.path == f"/api/v1/models/{REPO}/repo":
            return self.file(request, files.get(query["FilePath"]))
        return self.file(request, files.get(unquote(url.path).removeprefix("/files/")))

    def file(self, request, data):
        if data is None:
            return Answer(404)
        headers = {"ETag": f'"{git_hash(data)}"'}
        if found := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            start, end = int(found[1]), min(int(found[2]) + 1, len(data))
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
            return Answer(206, data[start:end], headers)
        return Answer(200, data, headers)


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
