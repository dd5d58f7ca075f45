"""Jinja as transformers sets it up, within limits of time and memory.

A template comes with a model, from anyone. Jinja's sandbox keeps it away from Python's objects,
a watchdog limits its time, and each new value is charged to a budget of memory.
"""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from datetime import datetime
from typing import Any, NamedTuple, NoReturn, TypeVar

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from omnitok.chat import watchdog
from omnitok.chat.render_budget import RenderBudget
from omnitok.errors import FormatError, LimitError

T = TypeVar("T")

MAX_SOURCE_CHARS = 1 << 20
MAX_SECONDS = 10

_budget: ContextVar[RenderBudget] = ContextVar("budget")


def render(source: str, variables: dict[str, Any], model: str) -> str:
    budget = RenderBudget(variables)
    return _run(source, model, budget, lambda: _compile(source).template.render(variables))


@functools.lru_cache(maxsize=32)
def names_read(source: str, model: str) -> frozenset[str]:
    """The names of the variables that a template reads."""
    return _run(source, model, RenderBudget({}), lambda: _compile(source).names_read)


def _run(source: str, model: str, budget: RenderBudget, work: Callable[[], T]) -> T:
    whose = f"the chat template of {model!r}"
    if len(source) > MAX_SOURCE_CHARS:
        raise LimitError(f"{whose} is longer than {MAX_SOURCE_CHARS:,} characters")
    token = _budget.set(budget)
    try:
        return watchdog.run_within(MAX_SECONDS, work)
    except watchdog.OutOfTimeError:
        raise LimitError(
            f"{whose} runs for more than {MAX_SECONDS} seconds; pass another as chat_template"
        ) from None
    except LimitError as error:
        raise LimitError(f"{whose} {error}; pass another as chat_template") from None
    except (RecursionError, MemoryError):
        raise LimitError(f"{whose} nests too deeply; pass another as chat_template") from None
    except (jinja2.TemplateSyntaxError, SyntaxError) as error:
        raise FormatError(f"{whose} is not valid Jinja, at line {error.lineno}: {error}") from None
    except SecurityError as error:
        raise FormatError(f"{whose} does what a template may not: {error}") from None
    except _Refusal as error:
        raise ValueError(f"{whose} refuses these messages: {str(error)!r}") from None
    except Exception as error:  # A template is a program, and can fail in any way.
        raise ValueError(f"{whose} fails on these messages: {error!r}") from error
    finally:
        _budget.reset(token)


class _Compiled(NamedTuple):
    template: jinja2.Template
    names_read: frozenset[str]


@functools.lru_cache(maxsize=32)
def _compile(source: str) -> _Compiled:
    environment = _environment()
    tree = _Charging().visit(environment.parse(source))
    tree.set_environment(environment)
    names = frozenset(name.name for name in tree.find_all(nodes.Name) if name.ctx == "load")
    return _Compiled(environment.from_string(tree), names)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = _Sandbox(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=[_Generation, loopcontrols],
        optimized=False,
        finalize=_printed,
    )
    filters: dict[str, Any] = {**environment.filters, "tojson": _tojson}
    environment.filters = {name: _charged(name, filter) for name, filter in filters.items()}
    tests: dict[str, Any] = environment.tests
    environment.tests = {name: _charged(name, test) for name, test in tests.items()}
    environment.filters.update(charged=_charge, interruptible=lambda value: value)
    del environment.globals["lipsum"]
    environment.globals.update(
        raise_exception=_refuse,
        strftime_now=_charged("strftime_now", lambda format: datetime.now().strftime(format)),
        namespace=_Namespace,
        dict=lambda *args, **kwargs: dict(*args, **kwargs),
    )
    return environment


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "-", "*", "**", "%"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = _budget.get()
        budget.check_before(operator, [left, right])
        return budget.charge(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = _budget.get()
        # Jinja wraps a string's `format`.
        method = getattr(function, "__wrapped__", function)
        if isinstance(subject := getattr(method, "__self__", None), str | bytes | int):
            args = tuple(map(_listed, args))
            named = [value for key, value in kwargs.items() if not key.startswith("_")]
            # The filter `join` has its separator last.
            operands = [*args, subject] if method.__name__ == "join" else [subject, *args]
            budget.check_before(method.__name__, [*operands, *named])
        return budget.charge(super().call(context, function, *args, **kwargs))

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        return _budget.get().join(pieces)


class _Charging(NodeTransformer):
    """Charges for what Jinja has no hook for: literals, slices and `~`."""

    def visit_Operand(self, node: nodes.Operand) -> nodes.Node:
        """Python lets the watchdog in only at a call or a loop, and a comparison has neither."""
        self.generic_visit(node)
        if not isinstance(node.expr, nodes.Const) or node.op in ("in", "notin"):
            node.expr = self._filter(node.expr, "interruptible")
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return self._filter(self.visit(nodes.List(node.nodes, lineno=node.lineno)), "join")

    def visit_List(self, node: nodes.Expr) -> nodes.Node:
        self.generic_visit(node)
        return self._filter(node) if getattr(node, "ctx", "load") == "load" else node

    visit_Tuple = visit_Dict = visit_List

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return self._filter(node) if isinstance(node.arg, nodes.Slice) else node

    @staticmethod
    def _filter(node: nodes.Node, name: str = "charged") -> nodes.Filter:
        return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno or 1)


class _Generation(Extension):
    """`{% generation %}` marks what the assistant wrote, for training. It changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        # Jinja's prints the contents, which can change after the budget has seen them.
        return "<Namespace>"


class _Refusal(Exception):
    """The template's own objection to a chat."""


def _refuse(message: object) -> NoReturn:
    raise _Refusal(message)


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys."""
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    return _budget.get().join(encoder.iterencode(value))


def _charged(name: str, filter: Callable[..., Any]) -> Callable[..., Any]:
    first = 1 if hasattr(filter, "jinja_pass_arg") else 0

    @functools.wraps(filter)
    def charged(*args: Any, **kwargs: Any) -> Any:
        budget = _budget.get()
        if name in ("join", "sum"):
            args = tuple(map(_listed, args))
        budget.check_before(name, [*args[first:], *kwargs.values()])
        return budget.charge(filter(*args, **kwargs))

    return charged


# Asking for the context keeps Jinja from calling these two while it compiles.
@jinja2.pass_context
def _charge(context: Context, value: object) -> object:
    return _budget.get().charge(value)


@jinja2.pass_context
def _printed(context: Context, value: object) -> object:
    return _budget.get().charge(str(value))


def _listed(value: object) -> object:
    return list(value) if isinstance(value, Iterator) else value
