"""`omnitok lsp`: a language server on standard input and output."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from importlib.util import find_spec

from omnitok import UnsupportedError
from omnitok.cli import options


def add_options(parser: ArgumentParser) -> None:
    add, amount = parser.add_argument, options.amount
    add("--budget", type=amount, metavar="N", help="mark where N tokens run out")
    add("--context-window", type=amount, metavar="N", help="set the context window to N tokens")
    # Some clients pass these to every server. This one ends when its input closes, so it has no
    # need to watch the client's process.
    add("--stdio", action="store_true", help=SUPPRESS)
    add("--clientProcessId", help=SUPPRESS)
    options.add_special_tokens(parser)
    options.add_model(parser)


def run(arguments: Namespace) -> int:
    if find_spec("pygls") is None:
        raise UnsupportedError("the language server needs pygls: pip install 'omnitok[lsp]'")
    from omnitok.lsp.server import serve
    from omnitok.lsp.session import Flags
    from omnitok.lsp.views import Model

    def load(name: str) -> Model:
        tokenizer = options.load(name, arguments)
        if tokenizer.backend != "native":
            raise UnsupportedError(
                f"the language server needs the native backend, not {tokenizer.backend}"
            )
        window = arguments.context_window or tokenizer.context_window
        document = tokenizer.document("", **options.special_tokens(arguments))
        return Model(tokenizer.name, tokenizer, window, document)

    return serve(Flags(options.model_name(arguments), arguments.budget, load, _parse_budget))


def _parse_budget(text: str) -> int:
    try:
        return options.amount(text)
    except ArgumentTypeError as error:
        raise ValueError(error) from None
