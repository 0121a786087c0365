"""Tokens and dollars. What is not known is None, never 0."""

from contextlib import suppress

from genai_prices import Usage, calc_price
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from contractbench.agents.llm.providers.aliases import Price
from contractbench.agents.llm.providers.endpoint import Endpoint
from contractbench.diagnosis.transcript import Tokens
from contractbench.results.trace import Trace


def is_priced(endpoint: Endpoint) -> bool:
    reports_cost = endpoint.provider.name == "openrouter"
    return (
        reports_cost
        or endpoint.alias.price is not None
        or _listed(endpoint, Usage(input_tokens=1)) is not None
    )


class Bill:
    """Keeps an episode's totals in its trace."""

    def __init__(self, endpoint: Endpoint, trace: Trace) -> None:
        self._endpoint, self._trace = endpoint, trace
        self._usage: RequestUsage | None = RequestUsage()
        self._cost: float | None = 0

    def add(self, response: ModelResponse) -> None:
        if self._usage is None or not response.usage.input_tokens:
            # A total that left out a reply would look complete, so report none.
            self._usage, self._trace.tokens, self._trace.cost = None, Tokens(), None
            return
        self._usage += response.usage
        self._trace.tokens = Tokens(
            input=self._usage.input_tokens,
            output=self._usage.output_tokens,
            cache_read=self._usage.cache_read_tokens,
            cache_write=self._usage.cache_write_tokens,
        )
        cost = _cost(self._endpoint, response)
        self._cost = None if cost is None or self._cost is None else round(self._cost + cost, 10)
        self._trace.cost = self._cost


def _cost(endpoint: Endpoint, response: ModelResponse) -> float | None:
    if endpoint.alias.price is not None:
        return _at_price(endpoint.alias.price, response.usage)
    if response.usage.cost is not None:
        return float(response.usage.cost)
    with suppress(LookupError, ValueError):
        return float(response.cost().total_price)
    return _listed(endpoint, response.usage)


def _listed(endpoint: Endpoint, usage: Usage | RequestUsage) -> float | None:
    try:
        return float(calc_price(usage, endpoint.model, provider_id=endpoint.provider.name).total_price)
    except (LookupError, ValueError):
        return None


def _at_price(price: Price, usage: RequestUsage) -> float:
    dollars = price.input * usage.input_tokens + price.output * usage.output_tokens
    for rate, tokens in (
        (price.cache_read, usage.cache_read_tokens),
        (price.cache_write, usage.cache_write_tokens),
    ):
        if rate is not None:
            dollars += (rate - price.input) * tokens
    return dollars / 1e6
