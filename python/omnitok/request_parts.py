"""The rows of a `RequestCount`. They are apart from it because `typing` is slow to import."""

from typing import NamedTuple


class RequestPart(NamedTuple):
    """A part of a request. The first part of a message also has the tokens of its frame."""

    kind: str
    """`system`, `message`, `tool`, `tool_call`, `tool_result`, `thinking`, `image`, `document`,
    `schema` or `overhead`."""
    path: str
    """Where it is in the body, such as `messages[3].content[1]`. The overhead has no path."""
    name: str
    """The role of its message, or the name of its tool or schema."""
    num_tokens: int


class RequestGroup(NamedTuple):
    """The parts of a request that have the same kind and name, such as one tool's results."""

    kind: str
    name: str
    num_tokens: int
    num_parts: int
