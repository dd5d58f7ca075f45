"""Constrain a model's output to a schema, a pattern or a grammar, by masking its logits.

llguidance computes the masks. This package describes an omnitok vocabulary to it, turns its
errors into exceptions, and keeps a rejected token from breaking its state.
"""

try:
    from omnitok.grammar.backend import GuidanceBackend, validate_request
    from omnitok.grammar.bitmask import apply_token_bitmask
    from omnitok.grammar.matcher import Grammar
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"omnitok.grammar needs {error.name}: pip install 'omnitok[grammar]'", name=error.name
    ) from error

__all__ = ["Grammar", "GuidanceBackend", "apply_token_bitmask", "validate_request"]


def __dir__() -> list[str]:
    return __all__
