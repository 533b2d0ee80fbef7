"""Usage in OpenAI's two APIs and those modelled on them: details are parts of the totals."""

from botledger.adapters.providers.dialects.base import Json, count, require
from botledger.domain.money import Usd, add, multiply, tidy, usd
from botledger.domain.pricing import Usage

_TICK = Usd("1e-10")


def inclusive_usage(raw: Json, given: str, made: str, *, reasoning_apart: bool = False) -> Usage:
    """`given` and `made` are the API's names for the prompt's count and the output's."""
    prompt, output = count(raw, given), count(raw, made)
    read = count(raw, "cached_tokens", default=0)  # Where Moonshot puts it.
    read = count(raw, f"{given}_details", "cached_tokens", default=read)
    written = count(raw, f"{given}_details", "cache_write_tokens", default=0)
    if raw.get("prompt_cache_hit_tokens") is not None:  # DeepSeek. A miss is ordinary input.
        read = count(raw, "prompt_cache_hit_tokens")
        require(count(raw, "prompt_cache_miss_tokens", default=prompt - read) == prompt - read)

    # xAI counts reasoning beside the output, not within it. The total tells which was done.
    reasoning = count(raw, f"{made}_details", "reasoning_tokens", default=0)
    assumed = prompt + output + (reasoning if reasoning_apart else 0)
    beside = count(raw, "total_tokens", default=assumed) - prompt - output
    require(beside in (0, reasoning) and reasoning <= output + beside)
    return Usage(prompt - read - written, output + beside, read, written)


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
