"""Loopback stand-ins for the servers that cannot run here, with the defaults of the real ones.

Each is a function from a request's path and JSON to a status and JSON. They tokenize as RoBERTa,
which puts BOS and EOS around a text.
"""

import contextlib
import functools
import json
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import tokenizers

from devkit import models

NOT_FOUND = 404, {"detail": "Not Found"}


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    port: int


@contextlib.contextmanager
def serving(answer, tls=None):
    """A server with `url` and `requests`. `answer` gives a status, a body and perhaps headers.

    It may instead give a function, which writes to the connection itself.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            server.requests.append(Request(self.path, headers, body, self.client_address[1]))
            reply = server.answer(self.path, body)
            if callable(reply):
                self.close_connection = True
                return reply(self.wfile)
            status, content, *more = reply
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **dict(*more)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def do_GET(self):
            status, content = server.answer(self.path, None)
            server.requests.append(Request(self.path, {}, {}, self.client_address[1]))
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        def do_CONNECT(self):
            """As a proxy, for ports of this machine."""
            server.requests.append(Request(self.path, dict(self.headers), {}, 0))
            self.close_connection = True
            with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.requests = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace("http", "https")
        server.handle_error = lambda *_: None  # Clients hang up on replies that they refuse.
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@functools.cache
def reference(parse_special=True):
    tokenizer = tokenizers.Tokenizer.from_file(str(models.hub(models.ROBERTA) / "tokenizer.json"))
    tokenizer.encode_special_tokens = not parse_special
    return tokenizer


def ids(text, add_special_tokens=False, parse_special=True):
    return reference(parse_special).encode(text, add_special_tokens=add_special_tokens).ids


def llama_cpp(path, body):
    if path == "/tokenize":
        add, parse = body.get("add_special", False), body.get("parse_special", True)
        return 200, {"tokens": ids(body["content"], add, parse) if "content" in body else []}
    if path == "/detokenize":
        return 200, {"content": reference().decode(body["tokens"], False)}
    return NOT_FOUND


def vllm(path, body):
    if body.get("model", "roberta") != "roberta":
        return 404, {"error": {"message": f"The model `{body['model']}` does not exist."}}
    if path == "/tokenize" and "prompt" in body:
        tokens = ids(body["prompt"], body.get("add_special_tokens", True))
        reply = {"count": len(tokens), "max_model_len": 512, "tokens": tokens, "token_strs": None}
        return 200, reply
    if path == "/detokenize":
        return 200, {"prompt": reference().decode(body["tokens"], False)}
    return (400, {"error": {"message": "Field required"}}) if path == "/tokenize" else NOT_FOUND


def sglang(path, body):
    path = path.removeprefix("/v1")
    if path == "/tokenize" and "prompt" in body:
        tokens = ids(body["prompt"], body.get("add_special_tokens", True))
        return 200, {"tokens": tokens, "count": len(tokens), "max_model_len": 10**30}
    if path == "/detokenize":
        return 200, {
            "text": reference().decode(body["tokens"], body.get("skip_special_tokens", True))
        }
    return (400, {"message": "Field required"}) if path == "/tokenize" else NOT_FOUND


def tgi(path, body):
    if path != "/tokenize":
        return 404, b""
    if "inputs" not in body:
        return 422, b"missing field `inputs`"
    if not body["inputs"]:
        return 422, {"error": "`inputs` cannot be empty", "error_type": "validation"}
    text = body["inputs"]
    encoding = reference().encode(text)
    return 200, [
        {"id": id, "text": text[start:stop], "start": start, "stop": stop}
        for id, (start, stop) in zip(encoding.ids, encoding.offsets, strict=True)
    ]


def tei(path, body):
    if path == "/decode":
        return 200, [reference().decode(body["ids"], body.get("skip_special_tokens", True))]
    status, tokens = tgi(path, body)
    if status != 200:
        return status, tokens
    for token in (tokens[0], tokens[-1]):
        token.update(start=None, stop=None)
    return 200, [tokens if body.get("add_special_tokens", True) else tokens[1:-1]]


def llama_cpp_python(path, body):
    if path == "/extras/tokenize":
        return 200, {"tokens": ids(body["input"], True)}
    if path == "/extras/detokenize":
        return 200, {"text": reference().decode(body["tokens"], True)}
    return NOT_FOUND


def text_generation_webui(path, body):
    if path == "/v1/internal/encode":
        tokens = ids(body["text"], True)
        return 200, {"tokens": tokens, "length": len(tokens)}
    if path == "/v1/internal/decode":
        return 200, {"text": reference().decode(body["tokens"], True)}
    return NOT_FOUND


def tabbyapi(path, body, adds_eos=True):
    """The real one never adds EOS. With it, the ids can be compared with other backends'."""
    if path == "/v1/token/encode":
        add, parse = body.get("add_bos_token", True), body.get("encode_special_tokens", True)
        tokens = ids(body["text"], add, parse)
        if add and not adds_eos:
            tokens.pop()
        return 200, {"tokens": tokens, "length": len(tokens)}
    if path == "/v1/token/decode":
        skip = not body.get("decode_special_tokens", True)
        return 200, {"text": reference().decode(body["tokens"], skip)}
    return NOT_FOUND


def koboldcpp(path, body):
    """A version that leaves special tokens out of a decoding. Its texts are C strings."""
    if path in ("/api/extra/tokencount", "/api/extra/tokenize"):
        tokens = ids(body.get("prompt", "").partition("\0")[0], body.get("special", True))
        return 200, {"value": len(tokens), "ids": tokens}
    if path == "/api/extra/detokenize":
        text = reference().decode(body["ids"], True) if len(body["ids"]) < 65_536 else ""
        return 200, {"result": text.partition("\0")[0].replace("\ufffd", ""), "success": True}
    return 404, b""


def hosted(path, body):
    """All four services. The counters of a whole request add 7 for its framing."""
    match path, body:
        case "/v1/messages/count_tokens", {"model": _, "messages": [{"content": text}]}:
            return 200, {"input_tokens": len(ids(text)) + 7}
        case "/v1beta/models/m:countTokens", {"contents": [{"parts": [{"text": text}]}]}:
            return 200, {"totalTokens": len(ids(text))}
        case "/v1/responses/input_tokens", {"model": _, "input": text}:
            return 200, {"object": "response.input_tokens", "input_tokens": len(ids(text)) + 7}
        case "/v1/tokenize", {"model": _, "text": text} if 1 <= len(text) <= 65_536:
            return 200, {"tokens": ids(text), "token_strings": []}
        case "/v1/detokenize", {"model": _, "tokens": tokens}:
            return 200, {"text": reference().decode(tokens, False)}
    return 400, {"message": "invalid request"}


SELF_HOSTED = {
    "llama.cpp": llama_cpp,
    "vllm": vllm,
    "sglang": sglang,
    "tgi": tgi,
    "tei": tei,
    "llama-cpp-python": llama_cpp_python,
    "text-generation-webui": text_generation_webui,
    "tabbyapi": functools.partial(tabbyapi, adds_eos=False),
    "koboldcpp": koboldcpp,
}
