"""The options that several subcommands share, and loading the models that they name."""

from __future__ import annotations

import codecs
import os
import re
import warnings
from argparse import ArgumentTypeError, BooleanOptionalAction

import omnitok
from omnitok.cli.output import report
from omnitok.loading.backend import native_failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from fractions import Fraction

# `rust/input` parses amounts and reads files, where there is an extension.
if TYPE_CHECKING or native_failure() is None:
    from omnitok import _native

    input_core = _native
else:
    from omnitok._fallback import input as input_core

_FLAGS = "estimate|refresh|revision|download_dir|mode|pattern|backend|base_url|server"
_OPTION = rf"\bthe ({_FLAGS}) option\b|\b({_FLAGS})=True\b"


def add_json(parser: ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_max_tokens(parser: ArgumentParser) -> None:
    """Add `-n`, which is required."""
    most = "the most tokens to allow, such as 500 or 8k"
    parser.add_argument("-n", "--max-tokens", type=amount, required=True, metavar="N", help=most)


def add_special_tokens(parser: ArgumentParser) -> None:
    """Add the options that `special_tokens` reads."""
    parser.add_argument(
        "--parse-special",
        action=BooleanOptionalAction,
        help="read text such as <|endoftext|> as its special token; the default for open models",
    )
    parser.add_argument(
        "--add-special-tokens", action="store_true", help="add special tokens such as BOS"
    )


def special_tokens(arguments: Namespace) -> dict[str, bool]:
    """Return the keyword arguments for `Tokenizer.encode` and the like."""
    return {
        "parse_special": arguments.parse_special,
        "add_special_tokens": arguments.add_special_tokens,
    }


def add_inputs(parser: ArgumentParser) -> None:
    """Add the paths, and the options for choosing and reading files, which `Inputs` reads."""
    paths = "a file, a folder, or - for standard input, which is the default"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths)
    about = "A PATTERN is written as in .gitignore. Repeat the option for each pattern."
    add = parser.add_argument_group("reading files", about).add_argument
    for flag, action in (("--include", "read only"), ("--exclude", "leave out")):
        summary = f"{action} the files that match PATTERN"
        add(flag, action="append", default=[], metavar="PATTERN", help=summary)
    no_ignore = "also read the files that git ignores"
    add("--no-ignore", dest="use_ignore_files", action="store_false", help=no_ignore)
    encoding = "read files in this encoding, such as shift_jis, instead of detecting it"
    add("--encoding", type=_encoding, metavar="NAME", help=encoding)
    add("--raw", action="store_true", help="keep a BOM and CRLF, and read a named binary file")


def add_model(
    parser: ArgumentParser,
    *,
    is_repeatable: bool = False,
    default: str = "$OMNITOK_MODEL, else gpt-4o",
) -> None:
    """Add `-m` and the options for loading it, which `load_model` and `load_models` read."""
    add = parser.add_argument_group("the model").add_argument
    model = f"a name, a Hub repository, a path or a URL (default: {default})"
    model += "; repeat it to compare models" if is_repeatable else ""
    add("-m", "--model", dest="models", action="append", metavar="MODEL", help=model)
    add("--estimate", action="store_true", help="accept an estimate for a model that is not known")
    add("--revision", metavar="REF", help="load this branch, tag or commit of the repository")
    add("--refresh", action="store_true", help="download the model again, even if it is cached")
    add("--download-dir", metavar="FOLDER", help="keep downloads in this folder")
    add(
        "--mode",
        default="auto",
        help="read the model's files as hf, mistral, grok2 or deepseek_v32",
    )
    add("--pattern", metavar="REGEX", help="split text by this pattern, for a file of ranks")
    add("--backend", default="auto", help="run on native, tiktoken, tokenizers, python or remote")
    add("--base-url", metavar="URL", help="ask this server, with the key in $OMNITOK_API_KEY")
    add("--server", metavar="KIND", help="ask this kind of server, or a service such as anthropic")


def load_model(arguments: Namespace, default: str | None = None) -> omnitok.Tokenizer:
    """Load the one model that `-m` names. `default` takes priority over `$OMNITOK_MODEL`."""
    return load(model_name(arguments, default), arguments)


def load_models(arguments: Namespace) -> list[omnitok.Tokenizer]:
    """Load each model that `-m` names."""
    return [load(name or _default_model(arguments), arguments) for name in arguments.models or [""]]


def model_name(arguments: Namespace, default: str | None = None) -> str:
    """Return the name of the model that `load_model` loads."""
    name, *others = arguments.models or [""]
    if others:
        raise ValueError(f"{arguments.command} takes one model; only count compares several")
    return name or default or _default_model(arguments)


def amount(text: str) -> int:
    """Parse a number of tokens: `8000`, `8,000`, `8k` or `1.5m`."""
    number = input_core.parse_amount(text) if text.isascii() else None
    if number is None:
        raise ArgumentTypeError(f"{text!r} is not a number of tokens, such as 500 or 8k")
    return number


def budget(text: str) -> int | Fraction:
    """Parse an amount, or a share of the context window such as `80%`, for `in_tokens`."""
    if not text.endswith("%"):
        return amount(text)
    if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,9})?%", text):
        raise ArgumentTypeError(f"{text!r} is not a share of the context window, such as 80%")
    from fractions import Fraction

    return Fraction(text[:-1]) / 100


def in_tokens(budget: int | Fraction | None, window: int | None, model: str) -> int | None:
    """Return a budget as a number of tokens, for a model with this context window."""
    if budget is None or isinstance(budget, int):
        return budget
    if window is None:
        raise ValueError(
            f"the context window of {model or 'this model'} is not known, so a budget cannot be a "
            "share of it; give the budget in tokens, or pass --context-window"
        )
    return int(budget * window)


def load(name: str, arguments: Namespace) -> omnitok.Tokenizer:
    """Load a model with the options that `add_model` adds."""
    with warnings.catch_warnings(record=True) as caught:
        try:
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
        except omnitok.Error as error:
            # The library's messages name its options, which are flags here.
            error.args = (re.sub(_OPTION, _as_flag, str(error)),)
            raise
    for warning in caught:
        report(str(warning.message))
    return tokenizer


def _default_model(arguments: Namespace) -> str:
    # A server has its own model, and may refuse the name of another.
    is_remote = arguments.base_url is not None or arguments.server is not None
    return os.environ.get("OMNITOK_MODEL") or ("" if is_remote else "gpt-4o")


def _as_flag(option: re.Match[str]) -> str:
    return "--" + (option[1] or option[2]).replace("_", "-")


def _encoding(name: str) -> str:
    try:
        # This refuses codecs such as `hex`, and those that cannot replace a bad byte.
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        hint = "try utf-8, utf-16, cp1252, gb18030 or shift_jis"
        raise ArgumentTypeError(f"{name!r} is not a text encoding; {hint}") from None
    return codecs.lookup(name).name
