"""A request's log probabilities, with each token's text and bytes."""

from omnitok.logprobs.containers import FlatLogprobs, Logprob
from omnitok.logprobs.processor import LogprobsProcessor

__all__ = ["FlatLogprobs", "Logprob", "LogprobsProcessor"]


def __dir__() -> list[str]:
    return __all__
