"""Which model fills which role, what each costs, and how much time and money may be spent."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Annotated, Any, Protocol, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from steward.core.settings_model import SettingsModel
from steward.llm.providers import APIS, Provider, ProviderApi, api_at


class Effort(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


def address_fault(url: str) -> str | None:
    """What is wrong with a base URL. It is not quoted, since it may hold a secret."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        return "must be an address like http://127.0.0.1:11434/v1"
    if parts.username or parts.password or parts.query:
        return "must hold no user, password or query; a key belongs in the environment"
    return None


def _checked_address(url: str | None) -> str | None:
    if url and (fault := address_fault(url)):
        raise ValueError(fault)
    return url or None


def _checked_variable(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
        raise ValueError("must name a variable, like MISTRAL_API_KEY; the key belongs in .env")
    return name


def _is_unset(value: object) -> bool:
    """Such a field is left out of dumps, whose hashes name the comparisons that 1.0.0 stored."""
    return value is None


_Address = Annotated[str | None, AfterValidator(_checked_address)]


class ProviderConfig(SettingsModel):
    """A provider's address and key."""

    kind: Provider | None = None
    """Whose API it serves. Unset: the one that it is named after, or else `openai`."""
    base_url: _Address = None
    """Its address. Unset: the usual one for its kind."""
    key_variable: Annotated[str | None, AfterValidator(_checked_variable)] = None
    """The environment variable that holds its key. Unset with a `base_url`: no key is sent."""


class ModelConfig(SettingsModel):
    """The model of a tier or of one role. What is left out keeps its default."""

    model: str | None = Field(None, min_length=1, max_length=200)
    """The provider's id for it."""
    effort: Effort | None = None
    """How much it thinks. Not sent to a model whose entry in `catalogue` lacks `takes_effort`."""
    max_tokens: int | None = Field(None, ge=16, le=128_000)
    """The longest reply, thinking included. A reply cut off here is a failure."""
    provider: str | None = Field(None, exclude_if=_is_unset)
    """A built-in provider, or one from `providers`."""
    temperature: float | None = Field(None, ge=0, le=2, exclude_if=_is_unset)
    """The sampling temperature. Anthropic takes none."""
    seed: int | None = Field(None, ge=0, lt=2**30, exclude_if=_is_unset)
    """The sampling seed. Anthropic, Gemini and DeepSeek take none."""


class ModelInfo(SettingsModel):
    """What is known about one model. Prices are dollars per million tokens."""

    input: float = Field(ge=0, le=10_000)
    """The price of a prompt. Write 0 for a local model: an unpriced one is never called."""
    output: float = Field(ge=0, le=10_000)
    """The price of a reply, thinking included."""
    long_prompt_factor: float = Field(1, ge=1, le=100)
    """Multiplies both prices when the prompt is over 100,000 tokens."""
    cutoff: date | None = None
    """The last day of its training data. Results on earlier days are flagged."""
    takes_effort: bool = False
    """Whether it accepts an effort."""


@dataclass(frozen=True, slots=True)
class RoleModel:
    """What one role is asked with, once its tier and its own settings are combined."""

    provider: str
    model: str
    effort: Effort | None
    max_tokens: int
    temperature: float | None = None
    seed: int | None = None


_JUNE, _OCTOBER = date(2026, 6, 30), date(2026, 10, 31)
_CUTOFFS = {
    "claude-opus-5-6": _OCTOBER,
    "claude-sonnet-5-6": _OCTOBER,
    "claude-opus-5-5": _JUNE,
    "claude-sonnet-5-5": _JUNE,
    "claude-haiku-5-5": _JUNE,
}
_TAKES_EFFORT = re.compile(r"claude-(opus|sonnet|haiku|fable)-(5(-\d)?|4-[678])")
_SNAPSHOT_DATE = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d)$")
_DEFAULTS = {
    "small": ModelConfig(model="claude-haiku-5-5", effort=Effort.LOW, max_tokens=16_000),
    "middle": ModelConfig(model="claude-sonnet-5-6", effort=Effort.MEDIUM, max_tokens=16_000),
    "large": ModelConfig(model="claude-opus-5-6", effort=Effort.MEDIUM, max_tokens=16_000),
}


class _RoleAndTier(Protocol):
    """The part of an agent's role that selects its model."""

    @property
    def name(self) -> str: ...

    @property
    def tier(self) -> str: ...


class ModelSettings(SettingsModel):
    """The language models. Keys come from the environment, never from here."""

    provider: str = Provider.ANTHROPIC.value
    """For every tier that names none: `anthropic`, `openai` (any compatible endpoint), `ollama`,
    `openrouter`, `gemini`, `deepseek`, `azure`, or one from `providers`."""
    base_url: _Address = None
    """Where that provider is. Unset: ANTHROPIC_BASE_URL for Anthropic, else the public API."""
    providers: dict[str, ProviderConfig] = Field(default_factory=dict)
    """More providers by name, each with a `kind`, a `base_url` and a `key_variable`."""
    small: ModelConfig = _DEFAULTS["small"]
    """The model for the news."""
    middle: ModelConfig = _DEFAULTS["middle"]
    """The model for the other analysts and the Position Reviewer."""
    large: ModelConfig = _DEFAULTS["large"]
    """The model for the two managers."""
    roles: dict[str, ModelConfig] = Field(default_factory=dict)
    """Exceptions to the tiers, by the name of the role."""
    catalogue: dict[str, ModelInfo] = Field(default_factory=dict)
    """Prices and training cutoffs by model id. An entry replaces the published price."""
    daily_cap: float = Field(20.0, ge=0, le=100_000)
    """Dollars that one trading day may spend. A call that might pass it is not made."""
    reserved_share: float = Field(0.3, ge=0, le=1)
    """The part of that cap which only the roles that decide may spend."""
    research_daily_cap: float = Field(20.0, ge=0, le=100_000)
    """Dollars a day for replay, analysis and learning, counted apart from trading."""
    call_seconds: float = Field(240.0, gt=0, le=3600)
    """The time that one call may take, retries included."""
    step_seconds: float = Field(1800.0, gt=0, le=6 * 3600)
    """The time that all the calls of one step may take."""
    concurrency: int = Field(8, ge=1, le=8)
    """Calls in flight at once. Use 1 for a local model."""

    @model_validator(mode="after")
    def _check_providers(self) -> Self:
        known = sorted({*APIS, *self.providers})
        if unknown := {self.provider, *self.providers_in_use()} - {*known}:
            raise ValueError(
                f"there is no provider {min(unknown)[:20]!r}; use one of {', '.join(known)}, or "
                "add it under [models.providers]"
            )
        owners = {api.key_variable: kind for kind, api in APIS.items()}
        for name, config in self.providers.items():
            owner = owners.get(config.key_variable) if config.key_variable else None
            if owner and APIS[owner] is not self.api_of(name):
                raise ValueError(
                    f"providers.{name} would be sent {config.key_variable}, which is the key of "
                    f"{owner}; give it a variable of its own"
                )
        return self

    def providers_in_use(self) -> list[str]:
        tiers = {tier.provider or self.provider for tier in (self.small, self.middle, self.large)}
        return sorted(tiers | {role.provider for role in self.roles.values() if role.provider})

    def kind_of(self, provider: str) -> Provider:
        listed = self.providers.get(provider, ProviderConfig())
        return listed.kind or Provider(provider if provider in APIS else Provider.OPENAI)

    def api_of(self, provider: str) -> ProviderApi:
        return api_at(self.kind_of(provider), self.provider_config(provider).base_url)

    def provider_config(self, provider: str) -> ProviderConfig:
        """With its defaults. A kind's usual key never goes to an address from `providers`."""
        listed, kind = self.providers.get(provider, ProviderConfig()), self.kind_of(provider)
        url = listed.base_url or (self.base_url if provider == self.provider else None)
        usual = None if url and provider in self.providers else APIS[kind].key_variable or None
        variable = listed.key_variable or usual
        return listed.model_copy(update={"kind": kind, "base_url": url, "key_variable": variable})

    def without_addresses(self) -> Self:
        """For settings that leave this home, or that must not depend on it."""
        providers = {name: ProviderConfig(kind=each.kind) for name, each in self.providers.items()}
        return self.model_copy(update={"base_url": None, "providers": providers})

    def config_for(self, role: _RoleAndTier) -> RoleModel:
        """The role's own settings, over its tier's, over the defaults."""
        chosen: dict[str, Any] = {"provider": self.provider}
        chosen |= _DEFAULTS[role.tier].model_dump(exclude_none=True)
        own_effort = None
        for layer in filter(None, (getattr(self, role.tier), self.roles.get(role.name))):
            if layer.provider not in (None, chosen["provider"]):
                chosen |= {"temperature": None, "seed": None}
            own_effort = layer.effort or (None if layer.model else own_effort)
            chosen |= layer.model_dump(exclude_none=True)
        if info := self.info(chosen["model"]):
            chosen["effort"] = chosen["effort"] if info.takes_effort else None
        elif not _TAKES_EFFORT.fullmatch(name := _SNAPSHOT_DATE.sub("", chosen["model"])):
            # Not every model takes an effort, so it gets only one that was set for it.
            chosen["effort"] = None if name.startswith("claude-haiku-4") else own_effort
        return RoleModel(**chosen)

    def config_key(self, role: _RoleAndTier) -> tuple[object, ...]:
        """`config_for`, as stored runs hash it: what 1.0.0 lacked is added only where it is set."""
        config = self.config_for(role)
        key = config.model, config.effort, config.max_tokens
        added = config.provider, config.temperature, config.seed
        return key if added == (self.provider, None, None) else key + added

    def provider_of(self, model: str, roles: Iterable[_RoleAndTier]) -> str:
        """The provider that serves `model` to one of the roles, or else the default provider."""
        configs = (self.config_for(role) for role in roles)
        return next((each.provider for each in configs if each.model == model), self.provider)

    def info(self, model: str) -> ModelInfo | None:
        """The model's entry in `catalogue`. A dated snapshot shares that of its model."""
        return self.catalogue.get(model) or self.catalogue.get(_SNAPSHOT_DATE.sub("", model))

    def cutoff(self, model: str) -> date | None:
        """The last day of the model's training data, where it is known."""
        info = self.info(model)
        return info.cutoff if info else _CUTOFFS.get(_SNAPSHOT_DATE.sub("", model))
