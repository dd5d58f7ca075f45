"""`omnitok count`: its options, and the budgets that decide its exit status."""

from __future__ import annotations

import contextlib
from argparse import ArgumentTypeError

from omnitok import UnsupportedError
from omnitok.cli import field, options, output
from omnitok.cli.counting import Counting
from omnitok.cli.output import counted
from omnitok.cli.reading import Inputs, label
from omnitok.cli.summary import Column, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from omnitok import Tokenizer
    from omnitok.cli.counting import Count


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the output").add_argument
    add("--tree", action="store_true", help="group by folder, the largest first")
    add("--top", type=_whole_number, metavar="N", help="list only the N largest")
    add("--depth", type=_whole_number, metavar="N", help="sum up what is more than N folders deep")
    add("--diff", metavar="REF", help="print the change since this git commit")
    add("--cost", action="store_true", help="add the price of the total as input")
    options.add_json(parser)
    add = parser.add_argument_group("budgets, in tokens or as a share of the window").add_argument
    limit = options.budget
    add("--budget", type=limit, metavar="N", help="exit with 1 if the total is over N: 8k, 80%%")
    add("--budget-each", type=limit, metavar="N", help="exit with 1 if any file is over N")
    add("--context-window", type=options.amount, metavar="N", help="in place of the model's own")
    options.add_special_tokens(parser)
    options.add_model(parser, is_repeatable=True)
    options.add_inputs(parser)
    field.add_options(parser)


def run(arguments: Namespace) -> int:
    if field.is_given(arguments):
        return field.run(arguments)
    tokenizers = options.load_models(arguments)
    columns = [_column(tokenizer, arguments) for tokenizer in tokenizers]
    inputs, counts = _count(tokenizers, arguments)
    for index, column in enumerate(columns):
        column.total = sum(count.num_tokens[index] for count in counts)
    has_prices = not arguments.cost or _add_prices(columns)
    # A reader that has gone changes nothing about the budget.
    with contextlib.suppress(BrokenPipeError):
        Summary(columns, counts, inputs, arguments).write()
    inputs.report_skipped()
    is_over = _report_excess(columns, counts, is_change=arguments.diff is not None)
    if not has_prices:
        return output.FAILURE
    return inputs.status or (output.OVER_BUDGET if is_over else 0)


def _count(tokenizers: list[Tokenizer], arguments: Namespace) -> tuple[Inputs, list[Count]]:
    special = options.special_tokens(arguments)
    if arguments.diff is None:
        inputs = Inputs(arguments, once=True)
        return inputs, Counting(tokenizers, inputs, **special).run()
    from omnitok.cli.diff import Diff

    diff = Diff(arguments)
    return diff.inputs, diff.count(tokenizers, **special)


def _column(tokenizer: Tokenizer, arguments: Namespace) -> Column:
    column = Column(tokenizer, arguments.context_window or tokenizer.context_window)
    column.budget = options.in_tokens(arguments.budget, column.window, column.name)
    column.budget_each = options.in_tokens(arguments.budget_each, column.window, column.name)
    return column


def _add_prices(columns: list[Column]) -> bool:
    """Whether every model has a price."""
    from omnitok._prices import cost

    problems = []
    for column in columns:
        try:
            column.cost = cost(column.name, abs(column.total)) * (-1 if column.total < 0 else 1)
        except UnsupportedError as error:
            problems.append(str(error))
    for problem in dict.fromkeys(problems):
        output.report(problem)
    return not problems


def _report_excess(columns: list[Column], counts: list[Count], *, is_change: bool) -> bool:
    """Name each file and each total that is over its budget. Gives whether there was any."""
    is_over = False
    for index, column in enumerate(columns):
        checks = [("", column.total, column.budget)]
        if (each := column.budget_each) is not None:
            checks[:0] = [(f"{label(c.path)}: ", c.num_tokens[index], each) for c in counts]
        for subject, number, budget in checks:
            if budget is not None and number > budget:
                size = counted(number, "more token" if is_change else "token")
                model = f" for {column.name}" if column.name else ""
                excess = f"{number - budget:,} over the budget of {budget:,}"
                output.report(f"{subject}{column.mark}{size}{model}: {excess}")
                is_over = True
    return is_over


def _whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ArgumentTypeError(f"{text!r} is not a whole number, such as 2 or 10")
    return int(text)
