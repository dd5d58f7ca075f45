"""Where the text of the two corpora comes from. They have no package or project in common."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from devkit.debian import Package

_PARAGRAPH = r"<p>(.*?)</p>"
_KERNEL_DOCS = "usr/share/doc/linux-doc-*/html/_sources"
_HANDBOOK_LANGUAGES = (
    *("ru-RU", "zh-CN", "zh-TW", "ja-JP", "ko-KR", "ar-MA"),
    *("fa-IR", "el-GR", "vi-VN", "de-DE", "fr-FR", "es-ES"),
)


class Source(NamedTuple):
    packages: tuple[Package, ...]
    readers: dict[str, Callable[[Path], Iterable[str]]]
    """For each kind of text, what finds its documents among the unpacked files."""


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
    return _hand_written(paths)


def _prose(root: Path) -> Iterator[str]:
    """The Linux kernel's documentation, in English."""
    paths = root.glob(f"{_KERNEL_DOCS}/**/*.rst.txt")
    return _read(path for path in paths if "translations" not in path.relative_to(root).parts)


def _multilingual(root: Path) -> Iterator[str]:
    """Translations of the Debian Administrator's Handbook and of the kernel's documentation."""
    book = root / "usr/share/doc/debian-handbook/html"
    translations = [book / language for language in _HANDBOOK_LANGUAGES]
    paragraph_pattern = r'<div class="para">(.*?)</div>'
    yield from _translated(book / "en-US", translations, "*.html", paragraph_pattern)
    for language in ("zh_CN", "zh_TW", "ja_JP", "ko_KR"):
        yield from _read(root.glob(f"{_KERNEL_DOCS}/translations/{language}/**/*.rst.txt"))


MAIN = Source(
    (
        Package("golang-1.19-src", "1.19.8-2", renamed=r"^golang-[0-9.]+-src$"),
        Package("rust-src", "1.63.0+dfsg1-2"),
        Package("linux-doc-6.1", "6.1.170-3", renamed=r"^linux-doc-[0-9.]+$"),
        Package("debian-handbook", "11.20220922"),
    ),
    {"code": _code, "prose": _prose, "multi": _multilingual},
)


def _held_out_code(root: Path) -> Iterator[str]:
    """Python from Django, C++ from GCC and Eigen, Ruby from its library, JavaScript from npm."""
    patterns = (
        "usr/lib/python3/**/*.py",
        "usr/include/**/*",
        "usr/lib/ruby/**/*.rb",
        "usr/share/nodejs/**/*.js",
    )
    return _hand_written(path for pattern in patterns for path in root.glob(pattern))


def _held_out_prose(root: Path) -> Iterator[str]:
    """The manuals of Python, Git and PostgreSQL, in English."""
    docs = root / "usr/share/doc"
    yield from _read(docs.glob("python3*/html/_sources/**/*.rst.txt"))
    yield from _read(docs.glob("git-doc/*.txt"))
    for page in _read(docs.glob("postgresql-doc-*/html/*.html")):
        yield "\n\n".join(_paragraphs(page, _PARAGRAPH))


def _held_out_multilingual(root: Path) -> Iterator[str]:
    """Every translation of Debian's installation guide and of GNOME's help: forty languages."""
    guide, gnome = root / "usr/share/doc/installation-guide-amd64", root / "usr/share/help"
    yield from _translated(guide / "en", sorted(guide.glob("*/")), "*.html", _PARAGRAPH)
    yield from _translated(gnome / "C", sorted(gnome.glob("*/")), "*/*.page", _PARAGRAPH)


HELD_OUT = Source(
    (
        Package("python3-django", "3:3.2.25-0+deb12u7"),
        Package("libstdc++-12-dev", "12.2.0-14+deb12u1", renamed=r"^libstdc\+\+-[0-9]+-dev$"),
        Package("libeigen3-dev", "3.4.0-4"),
        Package("libruby3.1", "3.1.7+really3.1.2-0+deb12u1", renamed=r"^libruby[0-9.]+$"),
        Package("npm", "9.2.0~ds1-1"),
        Package("python3.11-doc", "3.11.2-6+deb12u9", renamed=r"^python3\.[0-9]+-doc$"),
        Package("git-doc", "1:2.39.5-0+deb12u3"),
        Package("postgresql-doc-15", "15.20-0+deb12u1", renamed=r"^postgresql-doc-[0-9]+$"),
        Package("installation-guide-amd64", "20230508+deb12u1"),
        Package("gnome-user-docs", "43.0-2"),
    ),
    {"code": _held_out_code, "prose": _held_out_prose, "multi": _held_out_multilingual},
)


def _hand_written(paths: Iterable[Path]) -> Iterator[str]:
    return (t for t in _read(paths) if len(t) < 200_000 and "DO NOT EDIT" not in t[:2000])


def _translated(
    english: Path, translations: list[Path], page_pattern: str, paragraph_pattern: str
) -> Iterator[str]:
    """The pages of a book as plain text, without the paragraphs left in English."""

    def pages(language: Path) -> Iterator[list[str]]:
        return (_paragraphs(page, paragraph_pattern) for page in _read(language.glob(page_pattern)))

    seen = {paragraph for page in pages(english) for paragraph in page}
    for language in translations:
        for page in pages(language):
            fresh = [p for p in dict.fromkeys(page) if p not in seen and not _looks_english(p)]
            seen.update(fresh)
            yield "\n\n".join(fresh)


def _paragraphs(page: str, pattern: str) -> list[str]:
    marked_up = re.findall(pattern, page, re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]+>", "", p)).split()) for p in marked_up]


def _looks_english(paragraph: str) -> bool:
    return paragraph.isascii() or re.search(r"\bthe\b.*\bthe\b", paragraph) is not None


def _read(paths: Iterable[Path]) -> Iterator[str]:
    for path in sorted(paths):
        if path.is_file() and not path.is_symlink():
            try:
                yield path.read_bytes().decode()
            except UnicodeDecodeError:
                continue
