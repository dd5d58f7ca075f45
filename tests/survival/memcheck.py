"""Checks the `unsafe` modules under valgrind: `python -m tests.survival.memcheck`.

The core runs on text beside pages that cannot be read. The extension runs on each kind of `str`,
with every Python object in an allocation of its own. Neovim collects each kind of Lua object.
Valgrind cannot run AVX-512, so only those unreadable pages check that code.
"""

import os
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

from devkit import fixtures, models
from tests.survival.engines import ENGINES

# By default valgrind forgives an aligned load that runs past the end of an allocation.
VALGRIND = ["valgrind", "--quiet", "--partial-loads-ok=no", "--leak-check=no"]

WORKLOAD = r"""
import contextlib, sys, omnitok, pyarrow
units = ["It's 12345 Words,\n  ", "naïve ", "中文 слово ", "😀a ", "lone\ud800 "]
short = [(unit * 70)[:length] for unit in units for length in [*range(20), 63, 64, 65, 200]]
short += [text.encode(errors="surrogatepass")[:-1] for text in short]
for name in sys.argv[1:]:
    tok = omnitok.from_pretrained(name)
    for text in [*short, *(unit * (270_000 // len(unit)) for unit in units[:3])]:
        ids = tok.encode(text).tokens
        assert tok.count(text) == len(ids) == len(tok.encode_array(text))
        tok.decode(ids[:999]), tok.decode_bytes(tok.encode_array(text[:999])), tok.truncate(text, 9)
    assert [len(each.tokens) for each in tok.encode_batch(short)] == tok.count_batch(short)
    tok.document(short[-1]).replace(0, 1, short[50])
    for ids in [], [True, 300], [300, 1 << 70], [300, -1], [300, None], [300] * 999, (300,):
        with contextlib.suppress(TypeError, ValueError):
            tok.decode(ids)
    rows = [None, *short[:96]]
    for column in pyarrow.array(rows)[1:], pyarrow.chunked_array([rows[:9], rows[9:]]):
        encoded = tok.encode_column(column)
        assert pyarrow.array(encoded).value_lengths().tolist() == tok.count_column(column).tolist()
        assert len(encoded.ids.tolist()) == encoded.offsets[-1]
    tok.offsets(short[95]), tok.model_inputs(short[:96], max_tokens=30, offsets=True)
"""

LUA_WORKLOAD = """
for _ = 1, 20 do
  local native = require("omnitok").from_pretrained("gpt-4o").native
  local document = native:document(false, false)
  assert(document:count({ 0, 0, 0, 0 }) and native:last_piece("."))
  assert(native:stream_decoder({}, false) and native:count("naïve 中文") > 0)
  assert(not pcall(native.count, native, {}))
  collectgarbage()
end
"""


def file_models():
    """Llama 3 and Qwen have patterns that no built-in model has. T5 stands for the larger XLM-R."""
    paths = ENGINES["sentencepiece"](), ENGINES["bert"](), models.hub(models.T5)
    return [*map(str, paths), str(models.llama(3)), str(models.gguf("qwen2"))]


def guard_pages(*options, **variables):
    """Run the core's test, with these options for cargo."""
    variables = {"OMNITOK_TEST_MODELS": os.pathsep.join(file_models()), **os.environ, **variables}
    variables["PYO3_PYTHON"] = sys.executable
    # As in the Makefile, whose build is reused.
    build = ["--release", "--workspace", "--locked", "--config=.cargo/checks.toml"]
    command = ["cargo", "test", "--quiet", *build, "--test=guard_pages", *options]
    subprocess.run(command, cwd=fixtures.ROOT, env=variables, check=True)


def extension_errors():
    command = [sys.executable, "-c", WORKLOAD, "gpt-4o", *file_models()[:3]]
    subprocess.run(command, check=True)  # Compiles the models, which under valgrind takes long.
    return errors_in("omnitok/_native", command, PYTHONMALLOC="malloc")


def lua_library_errors():
    with tempfile.NamedTemporaryFile("w", suffix=".lua", encoding="utf-8") as script:
        print(f"vim.opt.runtimepath:prepend([[{fixtures.ROOT}]])", LUA_WORKLOAD, file=script)
        script.flush()
        command = [fixtures.program("nvim"), "--clean", "-l", script.name]
        return errors_in("omnitok/native", command)


def errors_in(library, command, **variables):
    """What valgrind finds below a call into the library. Its host has findings of its own."""
    with tempfile.NamedTemporaryFile() as report:
        valgrind = [*VALGRIND, "--xml=yes", f"--xml-file={report.name}"]
        subprocess.run([*valgrind, *command], env={**os.environ, **variables}, check=True)
        errors = ElementTree.parse(report).findall("error")
    return [
        [error.findtext("what"), *(frame.text for frame in error.iter("fn"))]
        for error in errors
        if not error.findtext("kind").startswith("Leak")
        and any(library in file.text for file in error.iter("obj"))
    ]


if __name__ == "__main__":
    os.environ["OMNITOK_CACHE_DIR"] = str(fixtures.cache_dir() / "omnitok")
    runner = f"--config=target.'cfg(unix)'.runner={[*VALGRIND, '--error-exitcode=1']}"
    guard_pages()  # Compiles the models, which under valgrind takes long.
    for simd in ("on", "off"):
        guard_pages(runner, OMNITOK_SIMD=simd)
    if errors := extension_errors() + lua_library_errors():
        sys.exit("\n\n".join("\n    ".join(error) for error in errors))
    print("valgrind found no error")
