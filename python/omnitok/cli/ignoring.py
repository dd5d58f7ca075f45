"""The rules of one ignore file, as git reads them.

`pathspec` translates each pattern. It would also match them one by one, which takes longer than
counting the files, so they are joined here into two expressions: for names, and for paths.
"""

import re
import warnings

# pathspec does not know git's character classes.
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": " \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}
#: A star, and what is fixed between it and the next. Its first match serves as well as any, and
#: trying them all would take for ever on a rule of many stars.
_BETWEEN_STARS = re.compile(
    r"\[\^/\]\*((?:\\.|\[\^?+\]?+(?:\\.|[^\]\\])*+\]|[^\\\[(.*+])*?)(?=\[\^/\]\*)"
)


class Rules:
    """Each rule speaks of a file or a folder itself: the walk never enters an ignored folder."""

    def __init__(self, text: str) -> None:
        by_name: list[tuple[int, str]] = []
        by_path: list[tuple[int, str]] = []
        self._ignores: dict[int, bool] = {}
        for number, line in enumerate(text.split("\n"), start=1):
            glob = line.removeprefix("!").rstrip(" ")
            if glob.endswith("\\") and line.endswith(" "):
                glob += " "
            if line.startswith("#") or not glob.strip("/"):
                continue
            glob = re.sub(r"(^|/)\*\*(/?)$", r"\1**/*\2", glob)
            name = re.fullmatch(r"(?:/?(?:\*\*/)+)?([^/]+/?)", glob)
            if expression := _translate(name[1] if name else glob):
                (by_name if name else by_path).append((number, expression))
                self._ignores[number] = not line.startswith("!")
        self._by_name, self._by_path = _LastMatch(by_name), _LastMatch(by_path)

    def ignores(self, folder: str, name: str) -> bool | None:
        """Whether `name` is ignored, or None if no rule speaks of it.

        `folder` is the way from the ignore file to `name`. Every folder's name ends with a slash.
        """
        return self._ignores.get(max(self._by_name(name), self._by_path(folder + name)))


class _LastMatch:
    """Finds the line number of the last expression that matches, or 0."""

    def __init__(self, lines: list[tuple[int, str]]) -> None:
        self._numbers = [0, *(number for number, _ in reversed(lines))]
        # An empty group at the end tells which one matched, and costs nothing in those that fail.
        joined = "|".join(f"{expression}()" for _, expression in reversed(lines))
        self._match = _compile(joined).fullmatch

    def __call__(self, text: str) -> int:
        found = self._match(text)
        return self._numbers[found.lastindex or 0] if found else 0


def _translate(glob: str) -> str | None:
    """A pattern as an expression with no groups. One that is not valid matches nothing."""
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    for name, members in _CLASSES.items():
        glob = glob.replace(name, members)
    try:
        expression = GitIgnoreSpecPattern.pattern_to_regex("/" + glob.removeprefix("/"))[0]
        if expression is None:
            return None
        expression = re.sub(r"\(\?P<\w+>", "(?:", expression.removeprefix("^"))
        expression = _BETWEEN_STARS.sub(r"(?>[^/]*?\1)", expression)
        if "[" in glob:
            # `[!x]` must not match the slash that ends a folder's name.
            expression = re.sub(r"\[\^(?!/)", "(?!/)[^", expression)
            _compile(expression)
    except (ValueError, re.error):
        return None
    return expression


def _compile(expression: str) -> re.Pattern[str]:
    # `re` warns of a class such as `[[]`, which means here what it means to git.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return re.compile(expression, re.DOTALL)
