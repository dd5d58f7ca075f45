"""Real text to measure on: source code, English prose and a dozen other languages.

It is made from Debian packages on first use, and kept. Documents are distinct and ordered by their
SHA-256, so that any prefix is a fair sample. `python -m benchmarks.corpus` only builds it.
"""

import hashlib
import html
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.cache import cached
from benchmarks.debian import DownloadError, Package, unpack

KINDS = ("code", "prose", "multi")
MEGABYTE = 1_000_000
TUNING_MEGABYTES = 8
"""What a default run reads of each kind. The held-out corpus has none of those documents."""

_PACKAGES = (
    Package("golang-1.19-src", "1.19.8-2", renamed=r"^golang-[0-9.]+-src$"),
    Package("rust-src", "1.63.0+dfsg1-2"),
    Package("linux-doc-6.1", "6.1.170-3", renamed=r"^linux-doc-[0-9.]+$"),
    Package("debian-handbook", "11.20220922"),
    Package("installation-guide-amd64", "20230508+deb12u1"),
)
_KERNEL_DOCS = "usr/share/doc/linux-doc-*/html/_sources"
_HANDBOOK_LANGUAGES = (
    *("ru-RU", "zh-CN", "zh-TW", "ja-JP", "ko-KR", "ar-MA"),
    *("fa-IR", "el-GR", "vi-VN", "de-DE", "fr-FR", "es-ES"),
)


def documents(kind: str, megabytes: float | None = None, *, held_out: bool = False) -> list[str]:
    """The first whole documents of `kind` that reach `megabytes` of UTF-8, or all that there are.

    The held-out corpus is for confirming a figure: never tune on it.
    """
    if kind not in KINDS:
        raise ValueError(f"No corpus of kind {kind!r}: choose from {', '.join(KINDS)}.")
    file = folder() / (f"{kind}-held-out.txt" if held_out else f"{kind}.txt")
    texts = file.read_bytes().split(b"\0")
    return [text.decode() for text in (texts if megabytes is None else _first(texts, megabytes))]


def folder() -> Path:
    """Where the corpus is kept, building it if need be."""
    return cached("corpus", _build)


def fingerprint() -> str:
    """A short hash of the corpus, which differs where a pinned package could not be had."""
    digest = hashlib.sha256()
    for file in sorted(folder().glob("*.txt")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def _first(texts: list[bytes], megabytes: float) -> list[bytes]:
    byte_count = 0
    for index, text in enumerate(texts):
        if byte_count >= megabytes * MEGABYTE:
            return texts[:index]
        byte_count += len(text)
    return texts


def _build(destination: Path) -> None:
    print("Building the benchmark corpus from Debian packages (130 MB, once).", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        root = unpack(_PACKAGES, Path(scratch))
        code, prose = _shuffled(_code(root)), _shuffled(_prose(root))
        files = {
            "code": code,
            "prose": prose,
            "multi": _shuffled(_multilingual(root)),
            "code-held-out": code[len(_first(code, TUNING_MEGABYTES)) :],
            "prose-held-out": prose[len(_first(prose, TUNING_MEGABYTES)) :],
            # A default run leaves almost nothing of the multilingual text, so take another book.
            "multi-held-out": _shuffled(_installation_guide(root)),
        }
    for name, texts in files.items():
        if not texts:
            raise DownloadError(f"This release's packages hold no text for the {name} corpus.")
        (destination / f"{name}.txt").write_bytes(b"\0".join(texts))


def _shuffled(texts: Iterable[str]) -> list[bytes]:
    distinct = {text.encode() for text in texts if len(text) > 100 and "\0" not in text}
    return sorted(distinct, key=lambda text: hashlib.sha256(text).digest())


def _code(root: Path) -> Iterator[str]:
    """Hand-written Go and Rust, from the two languages' own sources."""
    patterns = (
        "usr/share/go-*/src/**/*.go",
        "usr/src/rustc-*/compiler/**/*.rs",
        "usr/src/rustc-*/library/std/**/*.rs",
    )
    paths = (
        path
        for pattern in patterns
        for path in root.glob(pattern)
        if {"testdata", "vendor"}.isdisjoint(path.relative_to(root).parts)
        and not path.name.endswith("_test.go")
    )
    return (t for t in _read(paths) if len(t) < 200_000 and "DO NOT EDIT" not in t[:2000])


def _prose(root: Path) -> Iterator[str]:
    """The Linux kernel's documentation, in English."""
    paths = root.glob(f"{_KERNEL_DOCS}/**/*.rst.txt")
    return _read(path for path in paths if "translations" not in path.relative_to(root).parts)


def _multilingual(root: Path) -> Iterator[str]:
    """Translations of the Debian Administrator's Handbook and of the kernel's documentation."""
    book = root / "usr/share/doc/debian-handbook/html"
    translations = [book / language for language in _HANDBOOK_LANGUAGES]
    yield from _translated(book / "en-US", translations, r'<div class="para">(.*?)</div>')
    for language in ("zh_CN", "zh_TW", "ja_JP", "ko_KR"):
        yield from _read(root.glob(f"{_KERNEL_DOCS}/translations/{language}/**/*.rst.txt"))


def _installation_guide(root: Path) -> Iterator[str]:
    """Every translation of Debian's installation guide."""
    book = root / "usr/share/doc/installation-guide-amd64"
    return _translated(book / "en", sorted(book.glob("*/")), r"<p>(.*?)</p>")


def _translated(english: Path, translations: list[Path], paragraph_pattern: str) -> Iterator[str]:
    """The pages of an HTML book as plain text, without the paragraphs left in English."""

    def pages(language: Path) -> Iterator[list[str]]:
        for page in _read(language.glob("*.html")):
            marked_up = re.findall(paragraph_pattern, page, re.DOTALL)
            yield [" ".join(html.unescape(re.sub(r"<[^>]+>", "", p)).split()) for p in marked_up]

    seen = {paragraph for page in pages(english) for paragraph in page}
    for language in translations:
        for page in pages(language):
            fresh = [p for p in dict.fromkeys(page) if p not in seen and not _looks_english(p)]
            seen.update(fresh)
            yield "\n\n".join(fresh)


def _looks_english(paragraph: str) -> bool:
    return paragraph.isascii() or re.search(r"\bthe\b.*\bthe\b", paragraph) is not None


def _read(paths: Iterable[Path]) -> Iterator[str]:
    for path in sorted(paths):
        if path.is_file() and not path.is_symlink():
            try:
                yield path.read_bytes().decode()
            except UnicodeDecodeError:
                continue


if __name__ == "__main__":
    try:
        print(folder())
    except DownloadError as error:
        sys.exit(str(error))
