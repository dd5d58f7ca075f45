"""A request's input tokens, and where they go."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from decimal import Decimal
    from typing import Any

    from omnitok.request_parts import RequestGroup, RequestPart


class RequestCount:
    """What `Tokenizer.count_request` finds."""

    __slots__ = ("_model", "_parts", "_rows", "exact", "skipped", "total")

    total: int
    """The input tokens, cached ones included."""
    exact: bool
    """True for an open model's own template and for a server's answer, if nothing was skipped."""
    skipped: list[str]
    """The paths of what `skip_unknown` left out."""

    def __init__(
        self,
        model: str,
        total: int,
        exact: bool,
        skipped: list[str],
        rows: Callable[[], Iterable[tuple[str, str, str, int]]],
    ) -> None:
        self._model, self._rows = model, rows
        self._parts: list[RequestPart] | None = None
        self.total, self.exact, self.skipped = total, exact, skipped

    @property
    def parts(self) -> list[RequestPart]:
        """Tools, the output schema, the messages and the overhead. They add up to `total`."""
        if self._parts is None:
            from omnitok.request_parts import RequestPart

            self._parts = list(map(RequestPart._make, self._rows()))
        return self._parts

    @property
    def groups(self) -> list[RequestGroup]:
        """The parts summed by their `kind` and `name`, the largest first."""
        from omnitok._native import request_groups
        from omnitok.request_parts import RequestGroup

        return list(map(RequestGroup._make, request_groups(self.parts)))

    def cost(self, *, output_tokens: int = 0, cached_tokens: int = 0) -> Decimal:
        """Return the request's list price in US dollars.

        `cached_tokens` of the total are priced as read from the provider's cache.

        >>> import omnitok
        >>> count = omnitok.from_pretrained("gpt-4o").count_request({"input": "Hello, world!"})
        >>> count.cost(cached_tokens=8) < count.cost() < count.cost(output_tokens=8)
        True

        Raises:
            UnsupportedError: The extra `prices` is not installed, or has no price for the model.
            ValueError: A count is negative, or more tokens are cached than the request has.
        """
        from omnitok._prices import cost

        return cost(self._model, self.total, output_tokens, cached_tokens)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RequestCount):
            return NotImplemented
        return (self.exact, self.skipped, self.parts) == (other.exact, other.skipped, other.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return RequestCount, (self._model, self.total, self.exact, self.skipped, self.parts.copy)

    def __repr__(self) -> str:
        skipped = f", skipped={self.skipped}" if self.skipped else ""
        return f"RequestCount(total={self.total}, exact={self.exact}{skipped})"


def __getattr__(name: str) -> object:
    """Find `RequestPart` for the pickles of version 1, which name it in this module."""
    if name != "RequestPart":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from omnitok.request_parts import RequestPart

    return RequestPart
