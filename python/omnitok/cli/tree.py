"""Counts by folder, where each folder has the sum of what it holds."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator

from omnitok.cli.reading import Count, is_folder, shown


class _Node(Count):
    """A file or a folder. Its `path` is its name within its parent."""

    def __init__(self, name: str, model_count: int) -> None:
        super().__init__(name, [0] * model_count)
        self.children: dict[str, _Node] = {}

    def __lt__(self, other: _Node) -> bool:
        """The larger node comes first. In a diff, that is the one with the larger change."""
        return abs(self.num_tokens[0]) > abs(other.num_tokens[0])


def summed_at_depth(counts: list[Count], named: list[str], depth: int) -> list[Count]:
    """Return one count for each file and folder that is `depth` levels below a named folder."""
    prefixes = sorted((shown(os.path.join(p, "")) for p in named if is_folder(p)), key=len)
    files = set(named)
    sums: dict[str, Count] = {}
    for count in counts:
        prefix = next((prefix for prefix in prefixes if count.path.startswith(prefix)), "")
        names = count.path.removeprefix(prefix).split(os.sep)
        if count.path in files or len(names) <= depth:
            sums[count.path] = count
        else:
            path = os.path.join(prefix, *names[:depth], "") or os.curdir + os.sep
            sums.setdefault(path, Count(path, [0] * len(count.num_tokens))).add(count)
    return list(sums.values())


def tree_lines(counts: list[Count], top: int | None) -> Iterator[tuple[Count, str]]:
    """Yield the count and the label of each line, or of the `top` largest lines."""
    root = _tree(counts)
    listed = None if top is None else _largest(root, top)

    def last_first(node: _Node) -> list[_Node]:
        children = [child for child in node.children.values() if listed is None or child in listed]
        return sorted(children)[::-1]

    stack = [(node, "", "") for node in last_first(root)]
    while stack:
        node, branch, indent = stack.pop()
        yield node, branch + node.path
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
            node.add(count)
    # A folder that holds only one folder shares a line with it.
    pending = list(root.children.values())
    while pending:
        node = pending.pop()
        while len(node.children) == 1 and (only := next(iter(node.children))).endswith(os.sep):
            node.path, node.children = node.path + only, node.children[only].children
        pending += node.children.values()
    return root


def _largest(root: _Node, count: int) -> set[_Node]:
    """Choose the `count` largest nodes. A node is chosen only after the folders above it."""
    chosen: set[_Node] = set()
    candidates = sorted(root.children.values())
    while candidates and len(chosen) < count:
        chosen.add(node := heapq.heappop(candidates))
        for child in node.children.values():
            heapq.heappush(candidates, child)
    return chosen
