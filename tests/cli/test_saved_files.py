"""Files as people save them, and files too large to hold."""

import codecs
import json
import random
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import omnitok
from devkit import corpus
from devkit.neovim import run_lua
from tests.cli.shell import plant, run, run_without
from tests.cli.test_folders import BINARY

HEAD_BYTES = 1 << 20
TEXT = "“Spaß” at the café costs 5 €.\n\n\tNaïve, no?\n"
MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def ids(text):
    return omnitok.from_pretrained("gpt-4o").encode(text).tokens


def read(data, *options):
    """The ids of these bytes as a file, and the messages."""
    plant({"saved.txt": data})
    status, output, error = run("encode", *options, "saved.txt")
    assert status == 0
    return list(map(int, output.split())), error


def unicode_files():
    """Each file's bytes, and the text that it must count as."""
    files = {"empty": (b"", ""), "lone-bom": (codecs.BOM_UTF8, ""), "mac": (b"a\rb\r", "a\rb\r")}
    for ending, text in {"lf": TEXT, "crlf": TEXT.replace("\n", "\r\n")}.items():
        files[ending] = text.encode(), TEXT
        for encoding in MARKED:
            files[f"{ending}-bom-{encoding}"] = f"\ufeff{text}".encode(encoding), TEXT
    documents = (text[:3000].replace("\r", "") for text in corpus.documents("multi", 1))
    real = [text for text in documents if len(text.encode()) > len(text) + 100][:30]
    assert len(real) == 30
    rng = random.Random(1)
    for number, text in enumerate([*real, real[0] + "😀"]):
        data = text.encode()
        start = max(at for at, byte in enumerate(data) if byte >= 0xC2)
        damaged = [data[:end] for end in range(start, start + 5)] + [data[number:]]
        for stray in (b"\xff", b"\x92", b"\xe9", b"\xed\xa0\x80", b"\0"):
            at = rng.randrange(len(data))
            damaged += [data[:at] + stray + data[at:]] * (len(data) > 1000)
        for index, data in enumerate(damaged):
            files[f"real-{number}-{index}"] = data, data.decode(errors="replace")
    long = "".join(real).encode() * 15
    for name, data in {"long-cut": long + b"\xe4\xb8", "long-stray": b"\xff" + long}.items():
        files[name] = data, data.decode(errors="replace")
    return files


def in_the_command(*options, run=run):
    _, output, _ = run("count", "--json", *options, "all")
    files = json.loads(output)["files"]
    return {Path(file["path"]).name: (file["num_tokens"], file["exact"]) for file in files}


def in_neovim():
    [result] = run_lua(
        """local native = require("omnitok").from_pretrained("gpt-4o").native
        return native:count_files({ ... }, 128):take()""",
        str(Path("all").resolve()),
    )
    counts, estimated = result["counts"], result["estimated"]
    return {Path(path).name: (count, path not in estimated) for path, count in counts.items()}


@pytest.mark.slow
def test_one_table_of_files_counts_alike_in_every_front():
    tokenizer, files = omnitok.from_pretrained("gpt-4o"), unicode_files()
    plant({f"all/{name}": data for name, (data, _) in files.items()})
    plant({f"all/{name}": data for name, data in BINARY.items()})
    plant({"all/no-bom": TEXT.encode("utf-16-le")})
    plant({f"all/{encoding}": code(encoding).encode(encoding) for encoding in COMMENTS})
    certain = {name: (tokenizer.count(text), True) for name, (_, text) in files.items()}
    guessed = {encoding: (tokenizer.count(code(encoding)), False) for encoding in COMMENTS}
    assert in_the_command() == certain | guessed
    assert in_neovim() == certain | guessed
    assert in_the_command("--backend", "tiktoken") == certain | guessed
    assert in_the_command(run=partial(run_without, "omnitok._native")) == certain


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_long_pipe_counts_as_an_editor_shows_it(encoding):
    # Long enough for a CRLF to fall across two reads.
    text = "é\n\n\n\n" * 500_000
    data = text.replace("\n", "\r\n").encode(encoding)
    assert run("count", stdin=data)[1] == f"{len(ids(text))}\n"


COMMENTS = {
    "shift_jis": "設定ファイルを読み込み、見つからない場合は既定の値を返します。",
    "euc_jp": "設定ファイルを読み込み、見つからない場合は既定の値を返します。",
    "gbk": "读取配置文件，如果没有找到就返回默认的设置。",
    "big5": "讀取設定檔案，如果沒有找到就傳回預設的數值。",
    "euc_kr": "설정 파일을 읽고, 찾을 수 없으면 기본값을 돌려줍니다.",
    "cp1251": "Читает файл настроек и возвращает значения по умолчанию, если его нет.",
    "koi8_r": "Читает файл настроек и возвращает значения по умолчанию, если его нет.",
    "cp1253": "Διαβάζει το αρχείο ρυθμίσεων και επιστρέφει τις προεπιλεγμένες τιμές.",
    "iso8859_7": "Άνοιγμα του αρχείου ρυθμίσεων, με επιστροφή στις προεπιλεγμένες τιμές.",
    "cp1252": "Lit le fichier de réglages, ou à défaut renvoie les valeurs “prédéfinies”.",
}


def code(encoding):
    return "".join(f"# {COMMENTS[encoding]}\nvalue{n} = load({n})\n" for n in range(10))


def test_another_encoding_is_detected_and_named():
    plant({f"all/{encoding}": code(encoding).encode(encoding) for encoding in COMMENTS})
    status, output, error = run("encode", "all")
    assert status == 0
    for encoding, line, warning in zip(
        sorted(COMMENTS), output.splitlines(), error.splitlines(), strict=True
    ):
        assert list(map(int, line.split())) == ids(code(encoding)), encoding
        named = re.search(f"all/{encoding} is not UTF-8, and was read as (.*?),", warning)[1]
        assert code(encoding).encode(encoding).decode(named) == code(encoding)


@pytest.mark.slow
@pytest.mark.parametrize("ascii_bytes", [300_000, HEAD_BYTES - 3, HEAD_BYTES + 200_001])
@pytest.mark.parametrize("encoding", ["cp1252", "shift_jis"])
def test_an_encoding_is_detected_after_a_long_start_in_ascii(encoding, ascii_bytes):
    text = ("x = 1\n" * ascii_bytes)[:ascii_bytes] + code(encoding)
    status, output, error = run("count", stdin=text.encode(encoding))
    assert (status, int(output)) == (0, len(ids(text)))
    assert "standard input is not UTF-8" in error


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    ["中文".encode()[:-1], codecs.BOM_UTF8 + b"a\xffb", "é ".encode() * HEAD_BYTES + b"\xff."],
    ids=["cut short", "marked", "deep in a corpus"],
)
def test_damaged_utf8_stays_utf8_with_a_warning(data):
    tokens, error = read(data)
    assert tokens == ids(data.decode("utf-8-sig", "replace"))
    assert "warning: saved.txt has bytes that are not UTF-8" in error


@pytest.mark.parametrize(
    ("saved_as", "named"),
    [("shift_jis", "sjis"), ("utf-8-sig", "utf8"), ("utf-16", "utf16"), ("utf-16-le", "UTF-16")],
)
def test_a_named_encoding(saved_as, named):
    assert read("日本語\r\n".encode(saved_as), "--encoding", named) == (ids("日本語\n"), "")


def test_a_code_page_that_is_never_detected_can_be_named():
    assert read("│ café │".encode("cp437"), "--encoding", "cp437") == (ids("│ café │"), "")
    assert "not CP1252, read as U+FFFD" in read(b"a\x81", "--encoding", "cp1252")[1]


@pytest.mark.parametrize("text", ["Plain words\n", "Привет, как дела у тебя?\n"])
def test_utf16_with_no_bom_is_refused_in_a_file_and_in_a_pipe(text):
    plant({"saved.txt": (data := text.encode("utf-16-be"))})
    for status, output, error in run("count", "saved.txt"), run("count", stdin=data):
        assert (status, output) == (2, "") and "--encoding" in error


def test_without_the_extension_another_encoding_must_be_named():
    plant({"saved.txt": b"caf\xe9 noir"})
    status, output, error = run_without("omnitok._native", "count", "saved.txt")
    assert (status, output) == (2, "") and "name its encoding with --encoding" in error
    output = run_without("omnitok._native", "count", "--encoding=latin1", "saved.txt")[1]
    assert int(output) == len(ids("café noir"))


def test_old_mac_line_ends_stay_with_a_warning():
    tokens, error = read(b"one\rtwo\r")
    assert tokens == ids("one\rtwo\r")
    assert "saved.txt ends its lines with CR alone" in error


def test_raw_changes_nothing():
    data = codecs.BOM_UTF8 + b"caf\xe9\r\n"
    assert read(data, "--raw") == (ids(data), "")
    assert read(b"caf\xe9\r\n", "--raw", "--encoding", "latin1") == (ids("café\r\n"), "")


@pytest.mark.parametrize("data", [b"a\0", b"\0" * 64, b"one\0two\0six\0ten\0"])
def test_nul_is_counted_in_a_pipe_and_with_raw(data):
    assert read(data, "--raw") == (ids(data), "")
    assert run("count", stdin=data) == (0, f"{len(ids(data))}\n", "")


@pytest.mark.slow
def test_memory_does_not_grow_with_a_file():
    # Mostly ASCII, with a few wide characters at uneven distances, as code is.
    plain, wide = "Some words and a number: 12345.\n", "Now 中文 and 😀.\n"
    runs = random.Random(1).choices(range(4000), k=4000)
    with Path("large.txt").open("w", encoding="utf-8", newline="\r\n") as file:
        file.writelines(plain * run + wide for run in runs)
    script = (
        "from omnitok.cli import main; main(['count', 'large.txt']);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    num_tokens, peak_kib = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert num_tokens == len(ids(plain)) * sum(runs) + len(ids(wide)) * len(runs)
    assert peak_kib * 1024 < Path("large.txt").stat().st_size / 3
    Path("large.txt").unlink()
