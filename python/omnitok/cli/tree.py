"""Counts as a tree, in which each folder has the sum of what it holds."""

from __future__ import annotations

import os
from operator import add

from omnitok.cli.output import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from omnitok.cli.counting import Count


class _Node:
    def __init__(self, model_count: int) -> None:
        self.num_tokens = (0,) * model_count
        self.children: dict[str, _Node] = {}


def tree_lines(counts: list[Count]) -> Iterator[tuple[tuple[int, ...], str]]:
    """The numbers and the label of each line. Within a folder, the largest comes first."""
    top = _Node(0)
    for count in counts:
        node = top
        *folders, file = count.path.split(os.sep)
        for name in (*(folder + os.sep for folder in folders), file):
            node = node.children.setdefault(name, _Node(len(count.num_tokens)))
            node.num_tokens = tuple(map(add, node.num_tokens, count.num_tokens))

    stack = [(name, node, "", "") for name, node in _smallest_first(top)]
    while stack:
        name, node, branch, indent = stack.pop()
        # A folder that holds only a folder shares its line.
        while len(node.children) == 1 and (only := next(iter(node.children))).endswith(os.sep):
            name, node = name + only, node.children[only]
        yield node.num_tokens, branch + one_line(name)
        for index, child in enumerate(_smallest_first(node)):
            fork, stem = ("├── ", "│   ") if index else ("└── ", "    ")
            stack.append((*child, indent + fork, indent + stem))


def _smallest_first(node: _Node) -> list[tuple[str, _Node]]:
    return sorted(reversed(node.children.items()), key=lambda child: child[1].num_tokens)
