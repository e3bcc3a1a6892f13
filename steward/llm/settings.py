"""Which model fills which role, what each costs, and how much time and money may be spent."""

import re
from datetime import date
from enum import StrEnum
from typing import Any, Protocol
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from steward.core.settings_model import SettingsModel


class Provider(StrEnum):
    ANTHROPIC = "anthropic"
    OPENAI = "openai"


class Effort(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"


class ModelConfig(SettingsModel):
    """The model of a tier or of one role. What is left out keeps its default."""

    model: str | None = Field(None, min_length=1, max_length=200)
    """The provider's id for it."""
    effort: Effort | None = None
    """How much it thinks. Not sent to a model whose entry in `catalogue` lacks `takes_effort`."""
    max_tokens: int | None = Field(None, ge=16, le=128_000)
    """The longest reply, thinking included. A reply cut off here is a failure."""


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


def _claude(prompt: float, reply: float, cutoff: date | None = None) -> ModelInfo:
    return ModelInfo(input=prompt, output=reply, cutoff=cutoff, takes_effort=True)


_JUNE, _OCTOBER = date(2026, 6, 30), date(2026, 10, 31)
_BUILT_IN = {
    "claude-opus-5-6": _claude(4, 20, _OCTOBER),
    "claude-opus-5-5": _claude(4, 20, _JUNE),
    "claude-sonnet-5-6": _claude(2, 10, _OCTOBER),
    "claude-sonnet-5-5": _claude(2, 10, _JUNE),
    "claude-sonnet-5": _claude(2, 10),
    "claude-haiku-5-5": ModelInfo(
        input=0.1, output=0.5, long_prompt_factor=5, cutoff=_JUNE, takes_effort=True
    ),
    "claude-fable-5-1": _claude(10, 50),
    "claude-fable-5": _claude(10, 50),
    "claude-opus-5": _claude(5, 25),
    "claude-opus-4-8": _claude(5, 25),
    "claude-opus-4-7": _claude(5, 25),
    "claude-opus-4-6": _claude(5, 25),
    "claude-sonnet-4-6": _claude(3, 15),
    "claude-haiku-4-5": ModelInfo(input=1, output=5),
}
_SNAPSHOT_DATE = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d)$")
_DEFAULTS = {
    "small": ModelConfig(model="claude-haiku-5-5", effort=Effort.LOW, max_tokens=16_000),
    "middle": ModelConfig(model="claude-sonnet-5-6", effort=Effort.MEDIUM, max_tokens=16_000),
    "large": ModelConfig(model="claude-opus-5-6", effort=Effort.MEDIUM, max_tokens=16_000),
}


class _Role(Protocol):
    """The part of an agent's role that selects its model."""

    @property
    def name(self) -> str: ...

    @property
    def tier(self) -> str: ...


class ModelSettings(SettingsModel):
    """The language models. Keys come from the environment, never from here."""

    provider: Provider = Provider.ANTHROPIC
    """`anthropic`, or `openai` for any compatible endpoint, such as Ollama, llama.cpp or vLLM."""
    base_url: str | None = None
    """Where the provider is. Unset: ANTHROPIC_BASE_URL for Anthropic, else the public API."""
    small: ModelConfig = _DEFAULTS["small"]
    """The model for the news."""
    middle: ModelConfig = _DEFAULTS["middle"]
    """The model for the other analysts and the Position Reviewer."""
    large: ModelConfig = _DEFAULTS["large"]
    """The model for the two managers."""
    roles: dict[str, ModelConfig] = Field(default_factory=dict)
    """Exceptions to the tiers, by the name of the role."""
    catalogue: dict[str, ModelInfo] = Field(default_factory=dict)
    """Prices and training cutoffs by model id. An entry replaces the built-in one."""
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

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url and (fault := address_fault(url)):
            raise ValueError(fault)
        return url or None

    def config_for(self, role: _Role) -> tuple[str, Effort | None, int]:
        """The role's model, the effort to send if it takes one, and its longest reply."""
        chosen: dict[str, Any] = {}
        for layer in _DEFAULTS[role.tier], getattr(self, role.tier), self.roles.get(role.name):
            chosen |= layer.model_dump(exclude_none=True) if layer else {}
        info = self.info(chosen["model"])
        effort = chosen["effort"] if info and info.takes_effort else None
        return chosen["model"], effort, chosen["max_tokens"]

    def info(self, model: str) -> ModelInfo | None:
        """None for an unpriced model. A dated snapshot is listed like the model that it is of."""
        known = _BUILT_IN | self.catalogue
        return known.get(model) or known.get(_SNAPSHOT_DATE.sub("", model))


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
