"""`omnitok instructions`: what coding agents load at their start, file by file."""

from __future__ import annotations

import contextlib
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from omnitok import UnsupportedError
from omnitok.cli import options, output
from omnitok.cli.output import BOLD, DIM, one_line
from omnitok.cli.table import Cell, write_table
from omnitok.loading.backend import native_failure

#: One agent's report, as `--json` prints it.
Report = dict[str, Any]


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    folder = "the folder that the agent starts in (default: this one)"
    add("folder", nargs="?", default=".", metavar="FOLDER", help=folder)
    agent = "report on this agent (default: each one that has files there)"
    add("--agent", choices=("claude", "codex", "gemini"), help=agent)
    budget = "exit with status 1 if an agent always loads more than N, such as 8k or 5%%"
    add("--budget", type=options.budget, metavar="N", help=budget)
    options.add_json(parser)
    options.add_model(parser, default="each agent's own")


def run(arguments: Namespace) -> int:
    if failure := native_failure():
        raise UnsupportedError(f"{failure}, which this needs; install it where cargo is on PATH")
    from omnitok._native import count_instructions

    model = None
    if arguments.models or arguments.server or arguments.base_url:
        tok = options.load_model(arguments)
        model = tok.name, tok._core or tok.count, tok.exact, tok.context_window
    reports = count_instructions(arguments.folder, arguments.agent, model)
    for report in reports:
        for item in (*report["files"], *report["on_demand"], *report["problems"]):
            item["path"] = _shown(Path(item["path"]), Path(arguments.folder))
    # The budget is still checked if the reader of the output has gone.
    with contextlib.suppress(BrokenPipeError):
        if arguments.json:
            output.write_json(reports[0] if len(reports) == 1 else reports)
        else:
            for report in reports:
                _write(report)
            output.write_line("An agent's own prompt, tools and plugins are not counted.")
    return max([_check(report, arguments) for report in reports])


def _write(report: Report) -> None:
    def figure(item: Report) -> str:
        return f"{'' if item['exact'] else '~'}{item['num_tokens']:,}"

    def row(file: Report, style: str) -> list[Cell]:
        label = f"{file['path']} ({file['note']})" if file["note"] else file["path"]
        return [(figure(file), style), (one_line(label), style)]

    rows = [row(file, "") for file in report["files"]]
    rows.append([(figure(report), BOLD), ("always loaded, and sent with every request", BOLD)])
    if files := report["on_demand"]:
        total = sum(file["num_tokens"] for file in files)
        exact = all(file["exact"] for file in files)
        rows += [[("", ""), ("", "")], *(row(file, DIM) for file in files)]
        rows.append([(figure({"num_tokens": total, "exact": exact}), ""), ("only on demand", "")])
    write_table([[(one_line(f"{report['title']}, with {report['model']}"), BOLD)]])
    write_table([*rows, [("", ""), ("", "")]])


def _check(report: Report, arguments: Namespace) -> int:
    """Report an agent's problems, hold it to the budget, and return the exit status."""
    for problem in report["problems"]:
        output.report(f"{problem['path']}:{problem['line']}: {problem['message']}")
    budget = options.in_tokens(arguments.budget, report["context_window"], report["model"])
    if budget is None:
        return 0
    if (total := report["num_tokens"]) > budget:
        size = ("" if report["exact"] else "~") + output.counted(total, "token")
        output.report_excess(size, report["title"], total, budget)
        return output.OVER_BUDGET
    # A budget never passes on a total that lacks a file.
    return output.FAILURE if any(problem["uncounted"] for problem in report["problems"]) else 0


def _shown(path: Path, folder: Path) -> str:
    """Spell a path that is below the folder with the folder's name as the user gave it."""
    real = os.path.realpath(folder)
    return str(folder / path.relative_to(real) if path.is_relative_to(real) else path)
