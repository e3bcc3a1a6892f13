"""Detects a prompt that the server cut to fit its context, which Ollama does without an error."""

import re
from dataclasses import replace

from steward.llm.endpoint import Endpoint
from steward.llm.providers import Provider
from steward.llm.request import PROMPT_TRUNCATED, Reply, Request

_WORD_OR_NUMBER = re.compile(r"[A-Za-z]+|\d{1,3}")
_CHARACTERS_A_TOKEN = 5
# No context is smaller. A lower count comes from a server that leaves out what it had cached.
_SMALLEST_CONTEXT = 500
# Ollama keeps the whole context, one token less, or half of it and two tokens.
_FULL_CONTEXTS = {2**power + more for power in range(11, 18) for more in (-1, 0, 2)}


def fail_if_truncated(request: Request, reply: Reply, endpoint: Endpoint) -> Reply:
    """Makes the reply an error if the server counted too few tokens to have read the prompt.

    Tokenizers differ enough to hide a cut of half the prompt, so on a self-hosted server a count
    that exactly fills a usual context fails too.
    """
    if endpoint.provider is Provider.ANTHROPIC and request.model.startswith("claude"):
        return reply  # Anthropic refuses a prompt that is too long.
    text, usage = request.prompt + request.message, reply.usage
    read = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    fewest = min(len(_WORD_OR_NUMBER.findall(text)), len(text) // _CHARACTERS_A_TOKEN)
    if _SMALLEST_CONTEXT <= read < fewest:
        evidence = f"it read {read:,} tokens of at least {fewest:,}"
    elif read in _FULL_CONTEXTS and not endpoint.api.hosts:
        evidence = f"it read {read:,} tokens, which is a full context"
    else:
        return reply
    advice = "raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama)"
    error = f"the server cut the prompt short: {evidence}; {advice}"
    return replace(reply, stop_reason=PROMPT_TRUNCATED, error=error)
