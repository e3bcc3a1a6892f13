"""Where requests go and with which key. Nothing is read from the process's own environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from steward.errors import InputError
from steward.llm.settings import ModelSettings, Provider, address_fault

PUBLIC_URLS = {
    Provider.ANTHROPIC: "https://api.anthropic.com",
    Provider.OPENAI: "https://api.openai.com/v1",
}
_KEY_VARIABLES = {Provider.ANTHROPIC: "ANTHROPIC_API_KEY", Provider.OPENAI: "OPENAI_API_KEY"}
# Anything shorter is a placeholder for a local server, and might be an ordinary word in a reply.
_SHORTEST_SECRET = 8


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: Provider
    url: str
    key: str = field(repr=False)

    @classmethod
    def of(cls, settings: ModelSettings, environ: Mapping[str, str]) -> Self:
        """Raises InputError for a missing or unusable key or address."""
        provider, url = settings.provider, _address(settings, environ)
        # The setting was checked when it was read.
        if not settings.base_url and (fault := address_fault(url)):
            raise InputError(f"ANTHROPIC_BASE_URL {fault}.")
        url = url.rstrip("/")
        variable = _KEY_VARIABLES[provider]
        key = environ.get(variable, "").strip()
        if not key and (provider is Provider.ANTHROPIC or url == PUBLIC_URLS[provider]):
            raise InputError(
                f"{variable} is not set, and models need it. Set it in the environment or in .env."
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise InputError(f"{variable} holds characters that no key has. Paste it again.")
        return cls(provider, url, key)

    @property
    def key_variable(self) -> str:
        return _KEY_VARIABLES[self.provider]

    def scrubbed(self, text: str) -> str:
        """Some servers quote the key back."""
        return text.replace(self.key, "[key]") if len(self.key) >= _SHORTEST_SECRET else text


def other_server(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    """The address in use, or nothing if it is the provider's own. It needs no key."""
    url = _address(settings, environ).rstrip("/")
    return "" if url == PUBLIC_URLS[settings.provider] else url


def _address(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    anthropic = settings.provider is Provider.ANTHROPIC
    variable = environ.get("ANTHROPIC_BASE_URL", "").strip() if anthropic else ""
    return settings.base_url or variable or PUBLIC_URLS[settings.provider]
