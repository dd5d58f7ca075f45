"""Compares the modes `omnitok` and `hf` in the real vLLM: `python tools/check_vllm.py MODEL`.

Run it where vLLM and omnitok are both installed. It needs no GPU and no weights: it starts vLLM's
rendering server on loopback, and then runs its detokenizer and its grammar backend directly. vLLM
takes gigabytes to install, so no test does this.
"""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

MODES = ("hf", "omnitok")
TEXT = "Hello, wörld! 東京 🦙\n\n  x = 1"

_FUNCTION = {"name": "f", "description": "d", "parameters": {"type": "object", "properties": {}}}
_CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"x":1}'}}
_MESSAGES = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": TEXT}, {"type": "text", "text": "Hi"}]},
    {"role": "assistant", "content": None, "tool_calls": [_CALL]},
    {"role": "tool", "content": "4 m", "tool_call_id": "a"},
]
_TOOLS = {"tools": [{"type": "function", "function": _FUNCTION}], "tool_choice": "none"}
REQUESTS: list[tuple[str, dict[str, Any]]] = [
    ("/tokenize", {"prompt": TEXT, "return_token_strs": True}),
    ("/tokenize", {"messages": _MESSAGES}),
    ("/detokenize", {"tokens": [1000, 2000, 3000, 2]}),
    ("/v1/completions/render", {"prompt": TEXT, "return_token_offsets": True}),
    ("/v1/completions/render", {"prompt": TEXT, "truncate_prompt_tokens": 4, "echo": True}),
    ("/v1/chat/completions/render", {"messages": _MESSAGES, **_TOOLS}),
    (
        "/v1/chat/completions/render",
        {"messages": _MESSAGES[:2], "chat_template_kwargs": {"enable_thinking": False, "x": 1}},
    ),
]
_COMPARED = ("tokens", "token_strs", "prompt", "token_ids", "token_offsets")


def _ask(port: int, path: str, body: object = None) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as server:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        server.request(method, path, data, {"Content-Type": "application/json"})
        reply = server.getresponse()
        return reply.status, reply.read()


@contextlib.contextmanager
def _serving(model: str, mode: str) -> Iterator[int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(Path(sys.executable).with_name("vllm")), "launch", "render", model]
    command += ["--tokenizer-mode", mode, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=sys.stderr) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError):
                    _ask(port, "/health")
                    break
                time.sleep(1)
            else:
                sys.exit(f"vLLM did not start in the mode {mode}")
            yield port
        finally:
            server.kill()


def _served(model: str, mode: str) -> Iterator[object]:
    with _serving(model, mode) as port:
        for path, body in REQUESTS:
            status, text = _ask(port, path, {"model": model, **body})
            if status != 200:
                sys.exit(f"{path} fails in the mode {mode}: {text!r}")
            reply = json.loads(text)
            reply = reply[0] if isinstance(reply, list) else reply
            yield {key: reply[key] for key in _COMPARED if key in reply}


def _generated(model: str, mode: str) -> Iterator[object]:
    """What the engine does with a tokenizer while it generates."""
    import_module("vllm.plugins").load_general_plugins()
    tokenizer = import_module("vllm.tokenizers").get_tokenizer(model, tokenizer_mode=mode)
    prompt, reply = (tokenizer.encode(text, add_special_tokens=False) for text in ("Say:", TEXT))
    sampling = import_module("vllm").SamplingParams()
    request = SimpleNamespace(
        request_id="a", prompt_token_ids=prompt, prompt_embeds=None, sampling_params=sampling
    )
    detokenizers = import_module("vllm.v1.engine.detokenizer").IncrementalDetokenizer
    detokenizer = detokenizers.from_new_request(tokenizer, request)
    for id in reply:
        detokenizer.update([id], False)
    yield detokenizer.output_text

    outputs = import_module("vllm.config").StructuredOutputsConfig()
    config = SimpleNamespace(
        structured_outputs_config=outputs,
        speculative_config=None,
        num_speculative_tokens=0,
        model_config=SimpleNamespace(hf_config=SimpleNamespace(model_type="")),
    )
    backends = import_module("vllm.v1.structured_output.backend_xgrammar")
    backend = backends.XgrammarBackend(config, tokenizer, len(tokenizer))
    grammar = backend.compile_grammar(backends.StructuredOutputOptions.JSON_OBJECT, "")
    mask = import_module("xgrammar").allocate_token_bitmask(1, len(tokenizer))
    for id in tokenizer.encode('{"a": ["東京", 1]}', add_special_tokens=False):
        accepted = grammar.accept_tokens("a", [id])
        grammar.fill_bitmask(mask, 0)
        yield accepted, mask.tolist()


def main(model: str) -> None:
    # vLLM would otherwise report its use, and find its own address by way of a public one.
    os.environ.update(VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    theirs, ours = ([*_served(model, mode), *_generated(model, mode)] for mode in MODES)
    different = [(a, b) for a, b in zip(theirs, ours, strict=True) if a != b]
    for a, b in different:
        print(f"hf:      {str(a)[:500]}\nomnitok: {str(b)[:500]}")
    print(f"{len(ours) - len(different)} of {len(ours)} results are the same")
    sys.exit(bool(different))


if __name__ == "__main__":
    main(*sys.argv[1:])
