"""The remote backend and `tokenize`, against stand-ins on loopback."""

import contextlib
import dataclasses
import logging
import multiprocessing
import os
import pickle
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import urllib3

import omnitok
from devkit import stand_ins, texts
from devkit.fixtures import program
from devkit.stand_ins import SELF_HOSTED, ids
from omnitok import _remote, loading, openai_api
from omnitok._remote import client, transport

KEY = "sk-not/a-real-key"
TEXT = " Hello <s>wörld 中文"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """A clean slate, and the pauses that would have been waited."""
    monkeypatch.setattr(loading, "_loaded", {})  # A port may come round again.
    for variable in filter(
        re.compile("OPENAI_|ANTHROPIC_|GOOGLE_|GEMINI_|CO_").match, [*os.environ]
    ):
        monkeypatch.delenv(variable, raising=False)
    waited = []
    clock = SimpleNamespace(sleep=waited.append, time=time.time)
    monkeypatch.setattr(urllib3.util.retry, "time", clock)
    return waited


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda answer=stand_ins.llama_cpp: stack.enter_context(stand_ins.serving(answer))


def connect(stand_in, model="roberta", **options):
    return omnitok.from_pretrained(model, base_url=stand_in.url, **options)


@pytest.mark.slow
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("kind", SELF_HOSTED)
def test_options_mean_the_same_on_every_server(serve, kind, named):
    tok = connect(serve(SELF_HOSTED[kind]), server=kind if named else None)
    assert (tok.backend, tok.engine, tok.exact) == ("remote", kind, True)
    for text in ["", " ", "<s>", TEXT, *texts.random_texts(20)]:
        text = text.replace("\0", "") if kind == "koboldcpp" else text
        assert tuple(tok.encode(text)) == (ids(text), len(ids(text)), len(text))
        marked = ids(text, True)[:-1] if kind == "tabbyapi" else ids(text, True)
        assert tok.encode(text, add_special_tokens=True).tokens == marked

    def does(call, expected, *, only_on):
        if kind in only_on:
            assert call() == expected
        else:
            with pytest.raises(omnitok.UnsupportedError, match=f"{kind} has no"):
                call()

    plain = ids(TEXT, parse_special=False)
    does(
        lambda: tok.encode(TEXT, parse_special=False).tokens,
        plain,
        only_on={"llama.cpp", "tabbyapi"},
    )
    always_skip = {"llama-cpp-python", "text-generation-webui"}
    decoded = TEXT.replace("<s>", "") if kind in {"koboldcpp", *always_skip} else TEXT
    does(lambda: tok.decode(ids(TEXT)), decoded, only_on=SELF_HOSTED.keys() - {"tgi"})
    does(
        lambda: tok.decode(ids(TEXT), skip_special_tokens=True),
        TEXT.replace("<s>", ""),
        only_on={"sglang", "tabbyapi", "tei", *always_skip},
    )


def test_a_tabbyapi_that_ignores_parse_special_is_found_out(serve):
    ignored = {"encode_special_tokens": True}
    tok = connect(serve(lambda path, body: stand_ins.tabbyapi(path, body | ignored)))
    assert tok.encode(TEXT).tokens == ids(TEXT)
    with pytest.raises(omnitok.UnsupportedError, match="no parse_special=False"):
        tok.encode(TEXT, parse_special=False)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda tok: tok.count("one\0two"), omnitok.UnsupportedError, r"past U\+0000"),
        (lambda tok: tok.decode(ids("a") * 65_536), omnitok.LimitError, "at most 65535 ids"),
        (lambda tok: tok.stream_decoder().push(ids("中")[0]), omnitok.UnsupportedError, "stream"),
    ],
)
def test_what_koboldcpp_would_lose_in_silence_is_refused(serve, call, error, message):
    tok = connect(serve(stand_ins.koboldcpp))
    assert len(tok.decode(ids("a") * 65_535)) == 65_535
    with pytest.raises(error, match=message):
        call(tok)


@pytest.mark.parametrize(
    ("service", "name", "sent"),
    [
        ("anthropic", "anthropic/claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("openai", "OpenAI:gpt-5", "gpt-5"),
        ("openai", "ft:gpt-4.1:org::id", "ft:gpt-4.1:org::id"),
        ("gemini", "gemini/m", None),  # which the stand-in takes only as `m`, in its path
    ],
)
def test_a_hosted_service_gets_the_bare_name(serve, service, name, sent):
    server = serve(stand_ins.hosted)
    assert connect(server, name, server=service).count("Hello")
    assert server.requests[0].body.get("model") == sent


def test_a_tgi_without_offsets_gives_no_wrong_ids(serve):
    reply = [{"id": id, "text": "", "start": 0, "stop": 0} for id in ids("Hello", True)]
    tok = connect(serve(lambda *_: (200, reply)), server="tgi")
    assert tok.encode("Hello", add_special_tokens=True).tokens == ids("Hello", True)
    with pytest.raises(omnitok.RemoteError, match="no token that covers the text"):
        tok.encode("Hello")


@pytest.mark.parametrize(
    ("service", "count", "header", "value"),
    [
        ("anthropic", 9, "x-api-key", KEY),
        ("gemini", 2, "x-goog-api-key", KEY),
        ("openai", 9, "authorization", f"Bearer {KEY}"),
    ],
)
def test_a_hosted_counter_gives_counts_and_no_ids(serve, service, count, header, value):
    server = serve(stand_ins.hosted)
    tok = omnitok.from_pretrained("m", base_url=server.url, server=service, api_key=KEY)
    assert (tok.count("Hello world"), tok.count(""), tok.exact) == (count, 0, False)
    [request] = server.requests
    assert request.headers[header] == value
    with pytest.raises(omnitok.UnsupportedError, match="gives counts and no ids"):
        tok.encode("Hello")
    server.answer = lambda *_: (200, {"input_tokens": 0, "totalTokens": 0})
    with pytest.raises(omnitok.RemoteError, match="no tokens"):
        tok.count("Hello")


def test_cohere_gives_ids(serve):
    tok = connect(serve(stand_ins.hosted), server="cohere")
    assert (tok.encode(TEXT).tokens, tok.decode(ids(TEXT)), tok.count("")) == (ids(TEXT), TEXT, 0)
    with pytest.raises(omnitok.LimitError, match="65536"):
        tok.count("a" * 65_537)


def test_a_service_has_its_own_key_at_its_own_host_alone(serve, monkeypatch):
    home, other = serve(stand_ins.hosted), serve(stand_ins.hosted)
    row = dataclasses.replace(_remote.SERVERS["anthropic"], base_url=home.url)
    monkeypatch.setattr(_remote, "HOSTED", (row,))
    monkeypatch.setattr(_remote, "SERVERS", {"anthropic": row})
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert omnitok.from_pretrained("claude", server="anthropic").count("Hello") == 8
    assert connect(home).engine == "anthropic"
    assert connect(other, server="anthropic").count("Hello") == 8
    assert home.requests[0].headers["x-api-key"] == KEY
    assert "x-api-key" not in other.requests[0].headers


@pytest.mark.parametrize(
    ("service", "first", "second"),
    [("gemini", "GOOGLE_API_KEY", "GEMINI_API_KEY"), ("cohere", "CO_API_KEY", "COHERE_API_KEY")],
)
def test_a_key_is_found_where_the_sdk_finds_it(serve, monkeypatch, service, first, second):
    home = serve(stand_ins.hosted)
    row = dataclasses.replace(_remote.SERVERS[service], base_url=home.url)
    monkeypatch.setattr(_remote, "HOSTED", (row,))
    tok, (header, prefix) = connect(home, "m"), row.key_header
    monkeypatch.setenv(second, "second")
    for value, sent in (("", "second"), ("first", "first")):
        monkeypatch.setenv(first, value)
        tok.count("Hello")
        assert home.requests[-1].headers[header.lower()] == prefix + sent


GATEWAYS = [
    ("anthropic", "ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY", "x-api-key"),
    ("anthropic", "ANTHROPIC_BASE_URL", "/", "ANTHROPIC_AUTH_TOKEN", "authorization"),
    ("openai", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "authorization"),
    ("gemini", "GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY", "x-goog-api-key"),
]


def counting(*_):
    return 200, {"input_tokens": 7, "totalTokens": 7}


@pytest.mark.parametrize(("service", "address", "end", "key", "header"), GATEWAYS)
def test_a_key_goes_to_the_gateway_that_the_sdk_would_ask(
    serve, monkeypatch, service, address, end, key, header
):
    first, second = serve(counting), serve(counting)
    monkeypatch.setenv(address, first.url + end)
    monkeypatch.setenv(key, "first")
    earlier = omnitok.from_pretrained("m", server=service)
    assert earlier.count("Hello") == 7
    monkeypatch.setenv(address, second.url + end)
    monkeypatch.setenv(key, "second")
    assert omnitok.from_pretrained("m", server=service).count("Hello") == earlier.count("Hello")
    keys = [
        [it.headers[header].removeprefix("Bearer ") for it in s.requests] for s in (first, second)
    ]
    assert keys == [["first", "first"], ["second"]]
    assert first.requests[0].path.startswith("/v1")


def test_openais_variable_stands_for_the_version_too(serve, monkeypatch):
    gateway = serve(counting)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{gateway.url}/openai/")
    omnitok.from_pretrained("m", server="openai").count("Hello")
    assert gateway.requests[0].path == "/openai/responses/input_tokens"


def test_a_key_for_vertex_ai_is_not_sent_to_geminis_api(serve, monkeypatch):
    gateway = serve(counting)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", gateway.url)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "True")
    with pytest.raises(omnitok.UnsupportedError, match="GOOGLE_GENAI_USE_VERTEXAI"):
        omnitok.from_pretrained("m", server="gemini").count("Hello")
    assert gateway.requests == []


def test_tokenize_prefers_the_variable_that_the_sdk_reads(serve, monkeypatch):
    current, stale = serve(), serve()
    monkeypatch.setenv("OPENAI_BASE_URL", current.url)
    monkeypatch.setenv("OPENAI_API_BASE", stale.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert omnitok.tokenize("Hello")
    assert (current.requests[-1].headers["authorization"], stale.requests) == (f"Bearer {KEY}", [])


def test_gemini_is_asked_about_a_message_of_the_user(serve):
    server = serve(stand_ins.hosted)
    assert connect(server, "models/m", server="gemini").count("Hello") == 1
    assert server.requests[0].body == {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}


def test_a_connection_is_used_again_and_replaced_when_closed(serve):
    server = serve()
    tok = connect(server)
    assert tok.count_batch(["a", "b", "c"]) == [1, 1, 1]
    assert len({request.port for request in server.requests}) == 1
    # It says nothing of closing, and closes.
    reply = b'HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n{"tokens":[7]}'
    server.answer = lambda *_: lambda wire: wire.write(reply)
    assert tok.count_batch(["a", "b", "c"]) == [1, 1, 1]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_share_no_connection(serve):
    server = serve()
    tok, samples = connect(server), list(texts.random_texts(100))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tok.count, samples)) == [len(ids(text)) for text in samples]
    ports = {request.port for request in server.requests}
    child = multiprocessing.get_context("fork").Process(target=tok.count, args=["a"])
    child.start()
    child.join(60)
    assert child.exitcode == 0 and server.requests[-1].port not in ports


def flood(wire):
    wire.write(b"HTTP/1.1 200 OK\r\n\r\n")
    for _ in range(1000):
        wire.write(b" " * 65536)


@pytest.mark.parametrize("kind", [None, "llama.cpp"])
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error": f"Incorrect API key: {KEY}"}), "refused the request; give the right"),
        ((403, {}), "forbids"),
        ((429, {}), "limits the rate"),
        ((503, {"error": "Loading model"}), "is not ready.*Loading model"),
        ((500, b"\x1b[2J"), r"failed \(HTTP 500: '\\x1b"),
        ((200, b"<html>"), "not JSON"),
        ((200, b"[" * 100_000), "not JSON"),
        ((200, b"", {"Content-Length": 10**12}), "too large"),
        (flood, "too large"),
        ((200, {"tokens": []}), "no tokens for a text that is not empty"),
        ((200, {"status": "ok", "key": KEY}), "no list of ids"),
        ((200, {"tokens": [True, -1]}), "no list of ids"),
        ((200, b"{", {"Content-Length": 9, "Connection": "close"}), "no whole HTTP reply"),
        (lambda wire: wire.write(f"{KEY}\r\n".encode()), "no whole HTTP reply"),
        ((307, b"", {"Location": "/tokenize"}), "redirects without end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_failure_has_its_own_error_and_none_shows_the_key(serve, caplog, reply, message, kind):
    caplog.set_level(logging.DEBUG, "omnitok")
    with pytest.raises(omnitok.RemoteError, match=message) as caught:
        connect(serve(lambda *_: reply), server=kind, api_key=KEY).count("Hello")
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_a_refused_connection():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(omnitok.RemoteError, match="refused the connection"):
            omnitok.from_pretrained("m", base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")


@pytest.mark.parametrize("start", [b"", b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_silence_and_a_trickle_time_out(serve, start):
    done = threading.Event()

    def trickle(wire):
        wire.write(start)
        while not done.wait(0.02):
            wire.write(b" " if start else b"")

    with pytest.raises(omnitok.RemoteError, match=r"timed out after 0\.2 s"):
        connect(serve(lambda *_: trickle), timeout=0.2)
    done.set()


def test_retries_are_bounded_and_honour_retry_after(serve, pauses):
    replies = [(429, {}, {"Retry-After": "7"}), (502, b""), (200, {"tokens": [5]})]
    server = serve(lambda *_: replies.pop(0) if replies else (500, {}))
    tok = connect(server, server="llama.cpp")
    assert (tok.count("a"), pauses) == (1, [7, 1])
    with pytest.raises(omnitok.RemoteError) as caught:
        tok.count("a")
    assert (caught.value.status, len(server.requests)) == (500, 3 + 4)
    replies.append((429, {}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))
    with pytest.raises(omnitok.RemoteError, match="limits the rate"):
        tok.count("a")


def test_a_redirect_is_followed_only_within_the_origin(serve):
    other = serve()
    moved = {
        "/old/tokenize": "/tokenize",
        "/away/tokenize": f"{other.url}/tokenize?sig=secret#secret",
    }
    server = serve(
        lambda path, body: (
            (307, b"", {"Location": moved[path]})
            if path in moved
            else stand_ins.llama_cpp(path, body)
        )
    )
    assert omnitok.from_pretrained("m", base_url=f"{server.url}/old").count("Hello") == 1
    with pytest.raises(omnitok.RemoteError, match="redirects to another host") as caught:
        omnitok.from_pretrained("m", base_url=f"{server.url}/away", api_key=KEY)
    assert other.url in str(caught.value) and "secret" not in str(caught.value)
    assert other.requests == []


@pytest.mark.slow
def test_https_checks_the_certificate_and_goes_through_a_proxy(serve, tmp_path, monkeypatch):
    certificate, secret = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj"]
    command += ["/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-out", certificate, "-keyout", secret], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, secret)
    with stand_ins.serving(stand_ins.llama_cpp, tls) as server:
        with pytest.raises(omnitok.RemoteError, match="CERTIFICATE_VERIFY_FAILED"):
            connect(server)
        proxy = serve()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//me:word@"))
        monkeypatch.setenv("no_proxy", "")
        assert (connect(server).count("Hello"), proxy.requests) == (1, [])
        monkeypatch.setattr(transport, "_LOOPBACK", ())
        assert connect(server, api_key=KEY).count("Hello") == 1
    [tunnel] = proxy.requests
    assert tunnel.headers["proxy-authorization"] == "Basic bWU6d29yZA=="
    assert KEY not in str(tunnel.headers)


def test_a_pickle_and_a_repr_hold_no_key(serve, monkeypatch):
    server = serve()
    tok = connect(server, api_key=KEY)
    data = pickle.dumps(tok)
    assert KEY.encode() not in data and KEY not in repr(tok)
    restored = pickle.loads(data)
    monkeypatch.setenv("OMNITOK_API_KEY", "the-workers-own")
    assert restored.count("Hello") == 1
    assert server.requests[-1].headers["authorization"] == "Bearer the-workers-own"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "remote"}, "needs a base_url"),
        ({"server": "vllm"}, "needs a base_url"),
        ({"server": "ollama"}, "choose from llama.cpp"),
        ({"base_url": "127.0.0.1:{port}"}, "with http or https"),
        ({"base_url": "http://127.0.0.1:port"}, "invalid host or port"),
        ({"base_url": "http://me:secret@127.0.0.1:{port}"}, "give a key as api_key"),
        ({"base_url": "{url}?key=secret"}, "give a key as api_key"),
        ({"base_url": "{url}", "api_key": "a\nsecret"}, "a character that no key has"),
        ({"base_url": "{url}", "timeout": 0}, "more than 0"),
        ({"base_url": "{url}", "revision": "main"}, "revision is for a tokenizer's files"),
        ({"base_url": "{url}", "backend": "native"}, "only for the remote backend"),
        ({"api_key": "secret"}, "only for the remote backend"),
    ],
)
def test_bad_options_are_refused_before_any_request(serve, options, message):
    server = serve()
    if "base_url" in options:
        url = options["base_url"].format(url=server.url, port=server.server_port)
        options = {**options, "base_url": url}
    with pytest.raises(ValueError, match=message) as caught:
        omnitok.from_pretrained("gpt-4o", **options)
    assert "secret" not in str(caught.value) and server.requests == []


def test_an_unknown_model_is_reported_in_the_servers_words(serve):
    with pytest.raises(omnitok.RemoteError, match="`other` does not exist"):
        connect(serve(stand_ins.vllm), "other")


def test_the_command_takes_a_base_url(serve, monkeypatch):
    server = serve(stand_ins.vllm)
    monkeypatch.setenv("OMNITOK_API_KEY", KEY)
    for verb, expected in (("count", "2\n"), ("encode", "31414 232\n")):
        command = [sys.executable, "-m", "omnitok", verb, "--base-url", server.url]
        assert subprocess.check_output(command, input="Hello world", text=True) == expected
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"


class TestTokenize:
    @pytest.mark.parametrize(
        "base_url",
        [None, "", "https://api.openai.com/v1", "https://Ours.OpenAI.azure.com/openai/v1/"],
    )
    def test_openai_and_azure_are_encoded_here(self, monkeypatch, base_url):
        monkeypatch.delattr(_remote, "connect")
        if base_url is not None:
            monkeypatch.setenv("OPENAI_API_BASE", base_url)
        for model in (None, "gpt-4o", "o3", "chatgpt-4o-latest"):
            assert omnitok.tokenize("Hello, world!", model, KEY) == [13225, 11, 2375, 0]
        assert omnitok.tokenize("Hello", "text-embedding-3-small") == [9906]

    @pytest.mark.parametrize("variable", ["OPENAI_API_BASE", "OPENAI_BASE_URL"])
    @pytest.mark.parametrize("kind", SELF_HOSTED)
    def test_every_server_gives_bare_ids_with_no_model_named(
        self, serve, monkeypatch, capsys, kind, variable
    ):
        monkeypatch.setenv(variable, f"{serve(SELF_HOSTED[kind]).url}/v1/")
        assert omnitok.tokenize(TEXT) == ids(TEXT)
        assert tuple(capsys.readouterr()) == ("", "")

    @pytest.mark.parametrize("base", ["http://127.0.0.1:5001", "https://llm.example.dev"])
    def test_only_a_whole_v1_is_taken_off(self, base):
        for ending in ("", "/", "/v1", "/v1/"):
            assert client.checked_base_url(base + ending) == base

    def test_only_the_host_says_whether_it_is_openai(self, serve, monkeypatch):
        server = serve(lambda path, body: stand_ins.llama_cpp(f"/{path.split('/')[-1]}", body))
        monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/azure/api.openai.com/v1")
        assert omnitok.tokenize("Hello", "gpt-4o") == ids("Hello")
        for host in ("openai.com.example", "myopenai.com", "vm.cloudapp.azure.com"):
            assert not openai_api._is_openai(f"https://{host}/v1")

    def test_any_json_does_not_pass_for_a_server(self, serve, monkeypatch):
        monkeypatch.setenv("OPENAI_API_BASE", serve(lambda *_: (200, {"status": "ok"})).url)
        with pytest.raises(omnitok.RemoteError, match="no server that omnitok can tokenize with"):
            omnitok.tokenize("Hello")

    def test_detection_is_for_each_url_and_only_success_is_remembered(self, serve, monkeypatch):
        for answer in (stand_ins.koboldcpp, stand_ins.tgi):
            server = serve(lambda *_: (401, {}))
            monkeypatch.setenv("OPENAI_API_BASE", server.url)
            with pytest.raises(omnitok.RemoteError, match="HTTP 401"):
                omnitok.tokenize("Hello")
            server.answer = answer
            assert omnitok.tokenize("Hello") == ids("Hello")
            server.requests.clear()
            assert omnitok.tokenize("again") == ids("again") and len(server.requests) == 1

    def test_the_key_is_the_argument_then_the_variable(self, serve, monkeypatch):
        server = serve()
        monkeypatch.setenv("OPENAI_API_BASE", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "variable")
        for given, sent in ((KEY, KEY), (None, "variable")):
            omnitok.tokenize("Hello", api_key=given)
            assert server.requests[-1].headers["authorization"] == f"Bearer {sent}"

    def test_tracing_goes_to_standard_error_without_the_key(self, serve, monkeypatch):
        monkeypatch.setenv("OPENAI_API_BASE", serve().url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OMNITOK_DEBUG", "1")
        command = [sys.executable, "-c", "import omnitok; omnitok.tokenize('Hello')"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert done.stdout == "" and "is llama.cpp" in done.stderr and KEY not in done.stderr
