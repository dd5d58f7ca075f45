"""`omnitok count`: its options, and the budgets that decide its exit status."""

from __future__ import annotations

import contextlib
from argparse import ArgumentTypeError

from omnitok import UnsupportedError
from omnitok.cli import field, options, output
from omnitok.cli.reading import Inputs, label
from omnitok.cli.summary import Column, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from omnitok.cli.reading import Count


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the output").add_argument
    add("--tree", action="store_true", help="group the files by folder, the largest first")
    add("--top", type=_whole_number, metavar="N", help="list only the N largest files")
    add("--depth", type=_whole_number, metavar="N", help="sum the files by folder, N levels down")
    add("--diff", metavar="REF", help="print how the counts have changed since this git commit")
    add("--cost", action="store_true", help="also print what the total costs as input")
    options.add_json(parser)
    about = "N is a number of tokens, such as 8k, or a share of the context window, such as 80%."
    add, limit = parser.add_argument_group("budgets", about).add_argument, options.budget
    add("--budget", type=limit, metavar="N", help="exit with status 1 if the total is over N")
    add("--budget-each", type=limit, metavar="N", help="exit with status 1 if any file is over N")
    window = "use a context window of N tokens instead of the model's own"
    add("--context-window", type=options.amount, metavar="N", help=window)
    options.add_special_tokens(parser)
    options.add_model(parser, is_repeatable=True)
    options.add_inputs(parser)
    field.add_options(parser)


def run(arguments: Namespace) -> int:
    if field.is_given(arguments):
        return field.run(arguments)
    tokenizers = options.load_models(arguments)
    columns = [Column(tokenizer, arguments) for tokenizer in tokenizers]
    if arguments.diff is None:
        inputs = Inputs(arguments, once=True)
        counts = inputs.count(tokenizers)
        has_text = bool(counts)
    else:
        from omnitok.cli.diff import Diff

        diff = Diff(arguments)
        inputs, counts, has_text = diff.inputs, diff.count(tokenizers), diff.has_files
    summary = Summary(columns, counts, inputs, arguments)
    has_prices = not arguments.cost or _add_prices(columns, summary.total)
    # The budget is still checked if the reader of the output has gone.
    with contextlib.suppress(BrokenPipeError):
        if has_text or arguments.json:
            summary.write()
    status = inputs.finish(has_text) or (0 if has_prices else output.FAILURE)
    unit = "token" if arguments.diff is None else "more token"
    is_over = _report_excess(columns, counts, summary.total, unit)
    return status or (output.OVER_BUDGET if is_over else 0)


def _add_prices(columns: list[Column], total: Count) -> bool:
    """Set the cost of each column, and return whether every model has a price."""
    from omnitok._prices import cost

    problems = []
    for column, number in zip(columns, total.num_tokens, strict=True):
        try:
            column.cost = cost(column.name, abs(number)) * (-1 if number < 0 else 1)
        except UnsupportedError as error:
            problems.append(str(error))
    for problem in dict.fromkeys(problems):
        output.report(problem)
    return not problems


def _report_excess(columns: list[Column], counts: list[Count], total: Count, unit: str) -> bool:
    """Name each file and each total that is over its budget, and return whether there was any."""
    is_over = False
    for index, column in enumerate(columns):
        each = [] if column.budget_each is None else [(c, column.budget_each) for c in counts]
        for count, budget in [*each, (total, column.budget)]:
            if budget is not None and (number := count.num_tokens[index]) > budget:
                subject = "" if count is total else f"{label(count.path)}: "
                size = column.mark(count) + output.counted(number, unit)
                output.report_excess(subject + size, column.name, number, budget)
                is_over = True
    return is_over


def _whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise ArgumentTypeError(f"{text!r} is not a whole number, such as 2 or 10")
    return int(text)
