"""Read a provider's usage. Gateways mix the providers' fields, so it goes by their names and not by the format."""

from typing import NamedTuple

from ctxledger.tools.text.jsonvalues import Json, dig


class Usage(NamedTuple):
    input: int  # with the cached tokens
    cached: int = 0
    written: int = 0  # to the cache


def read_usage(usage: Json) -> Usage:
    """What was billed. Anthropic counts cached tokens apart from `input_tokens`; the others count them in."""
    if gemini := _count(usage, "promptTokenCount", "prompt_token_count"):
        return Usage(gemini, _count(usage, "cachedContentTokenCount", "cached_content_token_count"))
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    read_apart = _count(usage, "cache_read_input_tokens")
    written_apart = _count(usage, "cache_creation_input_tokens")
    return Usage(
        input=_count(usage, "prompt_tokens") or _count(usage, "input_tokens") + read_apart + written_apart,
        cached=read_apart or _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens"),
        written=written_apart or _count(details, "cache_write_tokens"),
    )


def request_tokens(usage: Json, *, ran_tools: bool) -> int | None:
    """The size of the request as it was sent, or None where the usage does not tell.

    A provider that runs tools itself reads the request again after each, and bills the sum. Of those iterations only
    the first holds the request alone. `ran_tools` is whether the reply shows any.
    """
    iterations = usage.get("iterations")
    if isinstance(iterations, list) and iterations:
        first = iterations[0]
        is_plain = isinstance(first, dict) and first.get("type", "message") == "message"
        return read_usage(first).input if is_plain else None
    counts = usage.get("server_tool_use")
    if ran_tools or (isinstance(counts, dict) and any(counts.values())):
        return None
    return read_usage(usage).input


def has_openai_cache_writes(usage: Json) -> bool:
    """OpenAI bills writes from GPT-5.6 on, and those are the models that take breakpoints."""
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    return _count(details, "cache_write_tokens") > 0


def _count(fields: object, *names: str) -> int:
    counts = (dig(fields, name) for name in names)
    return next((count for count in counts if isinstance(count, int)), 0)
