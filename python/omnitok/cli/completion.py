"""`omnitok completion`: a script that completes commands, options and the names of models."""

from argparse import ArgumentParser, Namespace, _SubParsersAction

from omnitok.cli.arguments import COMMANDS, build_parser
from omnitok.cli.models import known
from omnitok.cli.output import write_line


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(arguments: Namespace) -> int:
    import shtab

    parser = build_parser(COMMANDS)
    _add_candidates(parser, [model["name"] for model in known()])
    write_line(shtab.complete(parser, arguments.shell))
    return 0


def _add_candidates(parser: ArgumentParser, models: list[str]) -> None:
    """Tell shtab what each argument takes, by the word that stands for it in the help."""
    from shtab import DIRECTORY, FILE

    paths = {"PATH": FILE, "FILE": FILE, "FOLDER": DIRECTORY}
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for subparser in action.choices.values():
                _add_candidates(subparser, models)
        elif action.metavar == "MODEL":
            action.choices = models
        elif action.metavar in paths:
            vars(action)["complete"] = paths[str(action.metavar)]
