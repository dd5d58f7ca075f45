"""Files as people save them, and files too large to hold."""

import codecs
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import omnitok
from omnitok.cli.decoding import Decoder
from omnitok.cli.reading import HEAD_BYTES
from tests.cli.shell import plant, records, run, run_without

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


def test_every_way_to_save_a_text_gives_one_count():
    saved = {}
    for ending, text in {"lf": TEXT, "crlf": TEXT.replace("\n", "\r\n")}.items():
        for encoding in MARKED:
            saved[f"all/{ending}-bom-{encoding}"] = f"\ufeff{text}".encode(encoding)
        for encoding in ("utf-8", "cp1252", "utf-16-le", "utf-16-be"):
            saved[f"all/{ending}-{encoding}"] = text.encode(encoding)
    plant(saved)
    files = records("count", "--json", "all")[0]["files"]
    assert {file["path"]: (file["num_tokens"], file["num_chars"]) for file in files} == (
        dict.fromkeys(saved, (len(ids(TEXT)), len(TEXT)))
    )


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_long_pipe_counts_as_an_editor_shows_it(encoding):
    # Long enough for a CRLF to fall across two reads.
    text = "é\n\n\n\n" * 500_000
    data = text.replace("\n", "\r\n").encode(encoding)
    assert run("count", stdin=data)[1] == f"{len(ids(text))}\n"


@pytest.mark.parametrize("encoding", MARKED)
def test_blocks_may_end_anywhere(encoding):
    rng = random.Random(1)
    for _ in range(300):
        text = "".join(rng.choices("a\r\né中😀\ufeff", k=rng.randrange(12)))
        data, size = f"\ufeff{text}".encode(encoding), rng.randrange(1, 6)
        decoder = Decoder(data, None, raw=False)
        blocks = [data[at : at + size] for at in range(0, len(data), size)]
        parts = [decoder.decode(block, final=False) for block in blocks]
        assert "".join(parts) + decoder.decode(b"", final=True) == text.replace("\r\n", "\n")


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
        named = re.search(f"all/{encoding} is not UTF-8, and was read as (.*);", warning)[1]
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


@pytest.mark.parametrize("text", ["Plain words\n", "Привет, как дела у тебя?\n"])
def test_utf16_with_no_bom_is_read_with_a_warning(text):
    tokens, error = read(text.encode("utf-16-be"))
    assert tokens == ids(text)
    assert "saved.txt has no BOM, and was read as utf-16-be" in error


def test_without_chardet_the_package_is_named():
    plant({"saved.txt": b"caf\xe9 noir"})
    message = "omnitok: this needs the package chardet; install it with pip\n"
    assert run_without("chardet", "count", "saved.txt") == (2, "", message)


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


def test_a_lone_bom_is_empty():
    assert run("count", stdin=codecs.BOM_UTF8) == (0, "0\n", "")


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
