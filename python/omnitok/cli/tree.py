"""Counts by folder, where each folder has the sum of what it holds."""

from __future__ import annotations

import heapq
import os
from operator import add

from omnitok.cli.counting import Count
from omnitok.cli.output import one_line
from omnitok.cli.walking import is_folder, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


class _Node:
    def __init__(self, name: str, model_count: int) -> None:
        self.name = name
        self.num_tokens = (0,) * model_count
        self.children: dict[str, _Node] = {}

    def __lt__(self, other: _Node) -> bool:
        """Whether it comes first: the larger does, by the size of its change in a diff."""
        return abs(self.num_tokens[0]) > abs(other.num_tokens[0])


def summed_at_depth(counts: list[Count], named: list[str], depth: int) -> list[Count]:
    """One count for each file and folder that is `depth` levels below a named folder."""
    prefixes = sorted((shown(os.path.join(p, "")) for p in named if is_folder(p)), key=len)
    files = set(named)
    sums: dict[str, Count] = {}
    for count in counts:
        prefix = next((prefix for prefix in prefixes if count.path.startswith(prefix)), "")
        names = count.path.removeprefix(prefix).split(os.sep)
        if count.path in files or len(names) <= depth:
            sums[count.path] = count
            continue
        path = os.path.join(prefix, *names[:depth], "") or os.curdir + os.sep
        folder = sums.setdefault(path, Count(path, 0, (0,) * len(count.num_tokens)))
        folder.num_chars += count.num_chars
        folder.num_tokens = tuple(map(add, folder.num_tokens, count.num_tokens))
    return list(sums.values())


def tree_lines(counts: list[Count], top: int | None) -> Iterator[tuple[tuple[int, ...], str]]:
    """The numbers and the label of each line, or of the `top` largest lines."""
    root = _tree(counts)
    listed = None if top is None else _largest(root, top)

    def last_first(node: _Node) -> list[_Node]:
        children = [child for child in node.children.values() if listed is None or child in listed]
        return sorted(children)[::-1]

    stack = [(node, "", "") for node in last_first(root)]
    while stack:
        node, branch, indent = stack.pop()
        yield node.num_tokens, branch + one_line(node.name)
        for index, child in enumerate(last_first(node)):
            fork, stem = ("├── ", "│   ") if index else ("└── ", "    ")
            stack.append((child, indent + fork, indent + stem))


def _tree(counts: list[Count]) -> _Node:
    root = _Node("", 0)
    for count in counts:
        node = root
        *folders, file = count.path.split(os.sep)
        for name in filter(None, (*(folder + os.sep for folder in folders), file)):
            node = node.children.setdefault(name, _Node(name, len(count.num_tokens)))
            node.num_tokens = tuple(map(add, node.num_tokens, count.num_tokens))
    # A folder that holds only a folder shares its line.
    pending = list(root.children.values())
    while pending:
        node = pending.pop()
        while len(node.children) == 1 and (only := next(iter(node.children))).endswith(os.sep):
            node.name, node.children = node.name + only, node.children[only].children
        pending += node.children.values()
    return root


def _largest(root: _Node, count: int) -> set[_Node]:
    """So many of the largest nodes, each with the folders above it."""
    chosen: set[_Node] = set()
    candidates = sorted(root.children.values())
    while candidates and len(chosen) < count:
        chosen.add(node := heapq.heappop(candidates))
        for child in node.children.values():
            heapq.heappush(candidates, child)
    return chosen
