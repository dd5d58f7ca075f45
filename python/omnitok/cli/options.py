"""The options that several subcommands share, and loading the models that they name."""

from __future__ import annotations

import codecs
import os
import re
import warnings
from argparse import ArgumentTypeError

import omnitok
from omnitok.cli.output import report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_MULTIPLES = {"": 1, "k": 1_000, "m": 1_000_000}


def add_json(parser: ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_max_tokens(parser: ArgumentParser) -> None:
    """Add `-n`, which is required."""
    parser.add_argument(
        "-n", "--max-tokens", type=amount, required=True, metavar="N", help="such as 500 or 8k"
    )


def add_special_tokens(parser: ArgumentParser) -> None:
    """Add the options that `special_tokens` reads."""
    parser.add_argument(
        "--no-parse-special",
        dest="parse_special",
        action="store_false",
        help="read text such as <|endoftext|> as ordinary text",
    )
    parser.add_argument(
        "--add-special-tokens", action="store_true", help="add special tokens such as BOS"
    )


def special_tokens(arguments: Namespace) -> dict[str, bool]:
    """The keyword arguments for `Tokenizer.encode` and the like."""
    return {
        "parse_special": arguments.parse_special,
        "add_special_tokens": arguments.add_special_tokens,
    }


def add_inputs(parser: ArgumentParser) -> None:
    """Add the paths, and the options for choosing and reading files, which `Inputs` reads."""
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="a file or a folder; none, or -, is standard input"
    )
    add = parser.add_argument_group("reading files").add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="such as shift_jis (default: detected)")
    add("--raw", action="store_true", help="keep a BOM and CRLF, and detect no encoding")
    add(
        "--no-ignore",
        dest="use_ignore_files",
        action="store_false",
        help="also read what .gitignore leaves out",
    )


def add_model(parser: ArgumentParser, *, is_repeatable: bool = False) -> None:
    """Add `-m` and the options for loading it, which `load_model` and `load_models` read."""
    add = parser.add_argument_group("the model").add_argument
    add(
        "-m",
        "--model",
        dest="models",
        action="append",
        metavar="MODEL",
        help="a name, a Hub repository, a path or a URL (default: $OMNITOK_MODEL, else gpt-4o)"
        + ("; repeat it to compare models" if is_repeatable else ""),
    )
    add("--estimate", action="store_true", help="accept an estimate for a model that is not known")
    add("--revision", metavar="REF", help="a repository's branch, tag or commit")
    add("--refresh", action="store_true", help="ask the network even for what is cached")
    add("--download-dir", metavar="FOLDER", help="where downloads are kept")
    add("--mode", default="auto", help="what the files hold: hf, mistral, grok2 or deepseek_v32")
    add("--pattern", metavar="REGEX", help="how to split text, for a rank file")
    add("--backend", default="auto", help="native, tiktoken, tokenizers, python or remote")
    add("--base-url", metavar="URL", help="ask this server, with the key in $OMNITOK_API_KEY")
    add("--server", metavar="KIND", help="the kind of server, or a service such as anthropic")


def load_model(arguments: Namespace, default: str | None = None) -> omnitok.Tokenizer:
    """Load the one model that `-m` names. `default` comes before `$OMNITOK_MODEL`."""
    if len(arguments.models or ()) > 1:
        raise ValueError(f"{arguments.command} takes one model; only count compares several")
    return load_models(arguments, default)[0]


def load_models(arguments: Namespace, default: str | None = None) -> list[omnitok.Tokenizer]:
    """Load each model that `-m` names. `default` comes before `$OMNITOK_MODEL`."""
    # A server has its own model, and may refuse the name of another.
    is_remote = arguments.base_url is not None or arguments.server is not None
    default = default or os.environ.get("OMNITOK_MODEL") or ("" if is_remote else "gpt-4o")
    return [_load(name or default, arguments) for name in arguments.models or [default]]


def amount(text: str) -> int:
    """Parse a number of tokens: `8000`, `8,000`, `8k` or `1.5m`."""
    if found := re.fullmatch(r"([0-9]{1,9}\.[0-9]{1,2})([km])", text.lower()):
        return round(float(found[1]) * _MULTIPLES[found[2]])
    found = re.fullmatch(r"([0-9]{1,15}|[0-9]{1,3}(?:[,_][0-9]{3}){1,4})([km]?)", text.lower())
    if found is None:
        raise ArgumentTypeError(f"{text!r} is not a number of tokens, such as 500 or 8k")
    return int(found[1].replace(",", "")) * _MULTIPLES[found[2]]


def _load(name: str, arguments: Namespace) -> omnitok.Tokenizer:
    with warnings.catch_warnings(record=True) as caught:
        tokenizer = omnitok.from_pretrained(
            name,
            backend=arguments.backend,
            mode=arguments.mode,
            revision=arguments.revision,
            download_dir=arguments.download_dir,
            refresh=arguments.refresh,
            estimate=arguments.estimate,
            pattern=arguments.pattern,
            base_url=arguments.base_url,
            server=arguments.server,
        )
    for warning in caught:
        report(str(warning.message))
    return tokenizer


def _encoding(name: str) -> str:
    try:
        # This refuses codecs such as `hex`, and those that cannot replace a bad byte.
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        hint = "try utf-8, utf-16, cp1252, gb18030 or shift_jis"
        raise ArgumentTypeError(f"{name!r} is not a text encoding; {hint}") from None
    return codecs.lookup(name).name
