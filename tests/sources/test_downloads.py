"""Downloads that go wrong, go slowly, or go through a proxy or TLS."""

import os
import pty
import ssl
import subprocess

import pytest

import omnitok
from devkit import fixtures
from tests.sources.loads import ids, leftovers, start_load
from tests.sources.stores import REPO, Answer, Server, expected, tokenizer_files


def cut_off(answer):
    answer.send = lambda out, body: out.write(body[:1000])


def cut_off_with_no_length(answer):
    cut_off(answer)
    answer.headers["Content-Length"] = None


def alter(answer):
    answer.body = answer.body.replace(b"1", b"2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (cut_off, omnitok.DownloadError, "broke off after 1000 bytes"),
        (cut_off_with_no_length, omnitok.DownloadError, "promised hash"),
        (alter, omnitok.DownloadError, "promised hash"),
        (lambda _: Answer(503), omnitok.DownloadError, "HTTP 503"),
        (lambda _: Answer(404), omnitok.ModelNotFoundError, "no file at"),
        (lambda _: Answer(302, b"", {"Location": "file:///x"}), omnitok.DownloadError, "invalid"),
        (lambda _: Answer(200, b"", {"Content-Type": "text/html"}), omnitok.FormatError, "HTML"),
    ],
)
def test_a_bad_download_is_named_and_leaves_no_trace(server, cache, fault, error, message):
    server.on("tokenizer.json", fault)
    with pytest.raises(error, match=message):
        ids(REPO)
    assert leftovers(cache) == []
    server.mend()
    assert ids(REPO) == expected()


def test_a_mirror_that_tells_the_hash_only_to_head_is_checked_too(server):
    server.tamper = lambda request, answer: (
        Answer(answer.status, answer.body) if request.command == "GET" else answer
    )
    server.on("tokenizer.json", alter)
    with pytest.raises(omnitok.DownloadError, match="promised hash"):
        ids(REPO)


def test_a_busy_server_is_asked_again(server):
    refusals = [Answer(429, headers={"Retry-After": 0}), Answer(502)]
    server.on("tokenizer.json", lambda _: refusals and refusals.pop())
    assert ids(REPO) == expected()


@pytest.mark.slow
def test_other_signals_do_not_end_a_download(server):
    server.trickle(1)
    timer = (
        "import atexit, signal as s; s.signal(s.SIGALRM, lambda *_: None)\n"
        "s.setitimer(s.ITIMER_REAL, 0.003, 0.003); atexit.register(s.alarm, 0)"
    )
    assert start_load(REPO, timer).communicate() == (f"{expected()}\n", "")


@pytest.mark.slow
def test_progress_is_shown_on_a_terminal_and_then_erased(server):
    server.trickle(1)
    screen, terminal = pty.openpty()
    output, _ = start_load(REPO, stderr=terminal).communicate()
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert output == f"{expected()}\n"
    assert b"\rDownloading tokenizer.json: " in shown and b" of 2.1 MB" in shown
    assert shown.endswith(b"  \r")


@pytest.mark.slow
def test_a_proxy_is_used_except_for_no_proxy(server, monkeypatch):
    with Server() as proxy:
        proxy.upstream = server.server_address
        monkeypatch.setenv("http_proxy", proxy.url)
        assert ids(REPO) == expected()
        assert len(proxy.requests) == len(server.requests)
        proxy.requests.clear()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert ids(REPO, refresh=True) == expected()
        assert proxy.requests == []


@pytest.mark.slow
def test_tls_trusts_the_systems_certificates_and_is_never_left(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=critical,CA:FALSE"
    )
    command = [fixtures.program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Server(tls) as secure:
        secure.publish(tokenizer_files())
        monkeypatch.setenv("HF_ENDPOINT", secure.url)
        with pytest.raises(omnitok.DownloadError, match=r"certificate.*SSL_CERT_FILE"):
            ids(REPO)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ids(REPO) == expected()
        secure.on("", lambda _: Answer(302, headers={"Location": server.url}))
        with pytest.raises(omnitok.DownloadError, match="insecure"):
            ids(REPO, refresh=True)
