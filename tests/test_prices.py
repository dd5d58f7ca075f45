"""A price is the one that genai-prices has for that very model."""

import pytest
from genai_prices import Usage, calc_price

import omnitok
from omnitok._prices import cost


def listed(name, provider, **usage):
    return calc_price(Usage(input_tokens=1000, **usage), name, provider_id=provider).total_price


@pytest.mark.parametrize(
    ("name", "own", "provider"),
    [
        ("text-embedding-3-small", "text-embedding-3-small", "openai"),
        ("azure/text-embedding-ada-002", "text-embedding-ada-002", "openai"),
        ("davinci-002", "davinci-002", "openai"),
        ("gpt-6-sol", "gpt-6-sol", "openai"),
        ("claude-opus-4-8[1m]", "claude-opus-4-8", "anthropic"),
        ("openai/ft:gpt-4o-2024-08-06:owner::id", "ft:gpt-4o-2024-08-06", "openai"),
        ("ft:gpt-3.5-turbo-0125:owner::id", "ft:gpt-3.5-turbo", "openai"),
    ],
)
def test_a_model_has_its_own_price(name, own, provider):
    assert cost(name, 1000) == listed(own, provider) > 0


def test_a_fine_tuned_model_never_has_the_price_of_its_base():
    assert cost("ft:gpt-4o-2024-08-06:owner::id", 1000) > cost("gpt-4o-2024-08-06", 1000)
    with pytest.raises(omnitok.UnsupportedError, match="no price"):
        cost("ft:gpt-5.6-sol:owner::id", 1000)


def test_cached_tokens_have_their_own_price():
    count = omnitok.from_pretrained("gpt-4o").count_request({"input": "word " * 992 + "."})
    assert count.total == 1000
    assert count.cost(cached_tokens=900) == listed("gpt-4o", "openai", cache_read_tokens=900)
    assert count.cost(cached_tokens=900) < count.cost()
    for cached, error in [(1001, ValueError), (-1, ValueError), ("9", TypeError)]:
        with pytest.raises(error, match="cached_tokens"):
            count.cost(cached_tokens=cached)
