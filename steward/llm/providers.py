"""The kinds of provider, and how their APIs differ. To add one, add a member and a row."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlsplit


class Provider(StrEnum):
    ANTHROPIC = "anthropic"
    OPENAI = "openai"
    OLLAMA = "ollama"
    OPENROUTER = "openrouter"
    GEMINI = "gemini"
    DEEPSEEK = "deepseek"
    AZURE = "azure"


@dataclass(frozen=True, slots=True)
class ProviderApi:
    """The defaults describe an OpenAI-compatible server that nothing more is known about."""

    url: str = ""
    key_variable: str = ""
    hosts: str = ""
    """A pattern for the host names that serve this API. Empty for a self-hosted server."""
    price_list: str = ""
    """The provider's id in genai-prices."""
    length_parameter: str = "max_tokens"
    takes_schema: bool = True
    """If not, it is asked for any JSON object, and the schema goes in the prompt."""
    takes_bounds: bool = True
    """Whether a schema may give a number's range or a text's length."""
    takes_temperature: bool = True
    takes_seed: bool = True


APIS = {
    Provider.ANTHROPIC: ProviderApi(
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        r"api\.anthropic\.com",
        "anthropic",
        takes_temperature=False,
        takes_seed=False,
    ),
    Provider.OPENAI: ProviderApi(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        r"(\w+\.)?api\.openai\.com",
        "openai",
        # Reasoning models refuse the older name, and some local servers ignore this one.
        length_parameter="max_completion_tokens",
    ),
    Provider.OLLAMA: ProviderApi("http://127.0.0.1:11434/v1"),
    Provider.OPENROUTER: ProviderApi(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", r"openrouter\.ai", "openrouter"
    ),
    Provider.GEMINI: ProviderApi(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        r"generativelanguage\.googleapis\.com",
        "google",
        takes_seed=False,
    ),
    Provider.DEEPSEEK: ProviderApi(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        r"api\.deepseek\.com",
        "deepseek",
        takes_schema=False,
        takes_seed=False,
    ),
    Provider.AZURE: ProviderApi(
        "",
        "AZURE_OPENAI_API_KEY",
        r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        "azure",
        length_parameter="max_completion_tokens",
        takes_bounds=False,
    ),
}


def api_at(kind: Provider, url: str | None) -> ProviderApi:
    """The kind `openai` covers every compatible server, so there the host says which it is."""
    if kind is not Provider.OPENAI or not url:
        return APIS[kind]
    host = urlsplit(url).hostname or ""
    known = (api for api in APIS.values() if api.hosts and re.fullmatch(api.hosts, host))
    return next(known, ProviderApi())
