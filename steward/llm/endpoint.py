"""Where requests go and with which key. Nothing is read from the process's own environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from steward.errors import InputError
from steward.llm.providers import APIS, Provider, ProviderApi, api_at
from steward.llm.settings import ModelSettings, address_fault

# Anything shorter is a placeholder for a local server, and might be an ordinary word in a reply.
_SHORTEST_SECRET = 8


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: Provider
    url: str
    key_variable: str
    key: str = field(repr=False)

    @classmethod
    def of(cls, name: str, settings: ModelSettings, environ: Mapping[str, str]) -> Self:
        """Of the provider with that name. Raises InputError for a bad or missing key or address."""
        config, url = settings.provider_config(name), _address(name, settings, environ)
        kind, variable = settings.kind_of(name), config.key_variable or ""
        if not url:
            raise InputError(f"{name} has no address. Set base_url in [models.providers.{name}].")
        # An address in the settings was checked when they were read.
        if fault := address_fault(url):
            raise InputError(f"ANTHROPIC_BASE_URL {fault}.")
        needs_key = bool(api_at(kind, url).hosts)
        if needs_key and not variable:
            raise InputError(
                f"{name} has an address of its own, so it is sent no key unless one is named. Set "
                f"key_variable in [models.providers.{name}]."
            )
        key = environ.get(variable, "").strip()
        listed = settings.providers.get(name)
        if not key and (needs_key or (listed and listed.key_variable)):
            raise InputError(
                f"{variable} is not set, and models need it. Set it in the environment or in .env."
            )
        if not (key.isascii() and key.isprintable()) or " " in key:
            raise InputError(f"{variable} holds characters that no key has. Paste it again.")
        return cls(kind, url, variable, key)

    @property
    def api(self) -> ProviderApi:
        return api_at(self.provider, self.url)

    def scrubbed(self, text: str) -> str:
        """The text without the key, which some servers quote back."""
        return text.replace(self.key, "[key]") if len(self.key) >= _SHORTEST_SECRET else text


def check_endpoints(settings: ModelSettings, environ: Mapping[str, str]) -> None:
    """Raises InputError unless every provider in use has an address and the key that it needs."""
    for name in settings.providers_in_use():
        Endpoint.of(name, settings, environ)


def custom_address(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> str:
    """That provider's address, or nothing if it is the usual one for its kind. It needs no key."""
    url = _address(name, settings, environ)
    return "" if url == APIS[settings.kind_of(name)].url else url


def other_server(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    """Every custom address in use, so that results from different servers are stored apart."""
    addresses = (custom_address(name, settings, environ) for name in settings.providers_in_use())
    return " ".join(filter(None, addresses))


def _address(name: str, settings: ModelSettings, environ: Mapping[str, str]) -> str:
    variable = environ.get("ANTHROPIC_BASE_URL", "").strip() if name == Provider.ANTHROPIC else ""
    url = settings.provider_config(name).base_url or variable or APIS[settings.kind_of(name)].url
    return url.rstrip("/")
