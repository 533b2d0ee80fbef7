"""Usage in OpenAI's two APIs and those modelled on them: details are parts of the totals."""

from botledger.adapters.providers.dialects.base import Json, count, require
from botledger.domain.money import Usd, add, multiply, tidy, usd
from botledger.domain.pricing import Usage

_TICK = Usd("1e-10")
_LITELLM_HOUR = "cache_creation_token_details", "ephemeral_1h_input_tokens"


def inclusive_usage(raw: Json, given: str, made: str, *, reasoning_apart: bool = False) -> Usage:
    """`given` and `made` are the API's names for the prompt's count and the output's."""
    prompt, output = count(raw, given), count(raw, made)
    total, details = count(raw, "total_tokens", default=0), f"{given}_details"
    read = count(raw, "cached_tokens", default=0)  # Where Moonshot puts it.
    read = count(raw, details, "cached_tokens", default=read)
    written = count(raw, details, "cache_creation_tokens", default=0)  # LiteLLM's name.
    written = count(raw, details, "cache_write_tokens", default=written)
    long = count(raw, details, *_LITELLM_HOUR, default=0)
    if raw.get("prompt_cache_hit_tokens") is not None:  # DeepSeek. A miss is ordinary input.
        read = count(raw, "prompt_cache_hit_tokens")
        require(count(raw, "prompt_cache_miss_tokens", default=prompt - read) == prompt - read)

    # Gateways pass Anthropic's two counts on. Portkey leaves them out of the prompt's, as its total
    # shows. LiteLLM includes them, as its details show. Some have included one and not the other.
    passed_read = count(raw, "cache_read_input_tokens", default=0)
    passed_written = count(raw, "cache_creation_input_tokens", default=0)
    if total - prompt - output == passed_read + passed_written > 0:
        prompt, read, written = total - output, passed_read, passed_written
    require(passed_read in (0, read) and passed_written in (0, written) and long <= written)

    # xAI counts reasoning beside the output, not within it. The total tells which was done.
    reasoning = count(raw, f"{made}_details", "reasoning_tokens", default=0)
    assumed = prompt + output + (reasoning if reasoning_apart else 0)
    beside = (total or assumed) - prompt - output
    require(beside in (0, reasoning) and reasoning <= output + beside)
    return Usage(prompt - read - written, output + beside, read, written, long)


def reported_usd(raw: Json, *, cost_is_usd: bool = False) -> Usd | None:
    """A bare `cost` may be in any currency, so it counts only when it is OpenRouter's."""
    if raw.get("cost_in_usd_ticks") is not None:
        return tidy(multiply(_TICK, usd(count(raw, "cost_in_usd_ticks"))))
    match raw:
        # With the user's own key, `cost` is only the fee: the vendor bills the rest.
        case {"is_byok": True, "cost": fee, "cost_details": {"upstream_inference_cost": rest}}:
            return tidy(add(usd(fee), usd(rest)))
        case {"is_byok": True}:
            return None
        case {"cost": cost} if cost_is_usd or "is_byok" in raw:
            return usd(cost)
    return None
