"""After `install()`: tiktoken's own tests, and frameworks that import tiktoken themselves."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from devkit import models
from devkit.fixtures import ROOT

pytestmark = pytest.mark.slow

INSTALL = "from omnitok.compat import tiktoken; tiktoken.install()\n"

#: A framework could swallow an exception, so an attempt to dial out ends the process.
OFFLINE = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("dialled out:", event, arguments, file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(refuse)
"""
FRAMEWORKS = """
import json
import litellm
from langchain_text_splitters import RecursiveCharacterTextSplitter, TokenTextSplitter
from llama_index.core import node_parser

text = sys.stdin.read()
messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "<|endoftext|>"}]
sizes = {"chunk_size": 90, "chunk_overlap": 15}
recursive = RecursiveCharacterTextSplitter.from_tiktoken_encoder(model_name="gpt-4o", **sizes)
results = {
    "litellm": [
        [litellm.token_counter(model, text=text), litellm.token_counter(model, messages=messages)]
        for model in ("gpt-4o", "gpt-4", "gpt-3.5-turbo", "unheard-of")
    ],
    "litellm's ids": litellm.encode("gpt-4", text),
    "LangChain's tokens": TokenTextSplitter("cl100k_base", **sizes).split_text(text),
    "LangChain's recursive": recursive.split_text(text),
    "LlamaIndex's tokens": node_parser.TokenTextSplitter(**sizes).split_text(text),
    "LlamaIndex's sentences": node_parser.SentenceSplitter(**sizes).split_text(text),
}
print(json.dumps([results, "tiktoken._tiktoken" in sys.modules]))
"""


def test_the_suite_of_tiktoken(tmp_path):
    [source] = models._package("tiktoken==0.14.0", "*/tests/*", sdist=True).iterdir()
    shutil.copytree(source / "tests", tmp_path / "tests")
    # This reaches the processes that the suite starts, too.
    (tmp_path / "sitecustomize.py").write_text(OFFLINE + INSTALL)
    (tmp_path / "conftest.py").write_text("import tiktoken; assert 'omnitok' in tiktoken.__name__")
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "--quiet", "tests"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert re.search(r"^33 passed in", done.stdout, re.M), done.stdout + done.stderr


def test_frameworks_give_what_they_give_with_tiktoken():
    def run(first_step):
        text = (ROOT / "docs/budgets.md").read_text() + "naïve 中文 😀 " * 60
        # litellm would fetch its prices, and look for ranks in a folder of its own.
        variables = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        variables["CUSTOM_TIKTOKEN_CACHE_DIR"] = os.environ["TIKTOKEN_CACHE_DIR"]
        command = [sys.executable, "-c", OFFLINE + first_step + FRAMEWORKS]
        done = subprocess.run(command, input=text, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    (expected, ran_tiktoken), (found, still_ran_tiktoken) = run(""), run(INSTALL)
    assert ran_tiktoken and not still_ran_tiktoken
    assert found == expected and all(len(result) > 3 for result in found.values())
