"""The macro analyst."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import DeskInputs
from steward.agents.role import Item, Report, Role, Tier
from steward.agents.today import BENCHMARK_GAP
from steward.journal.records import MARKET, Opinion, Stance
from steward.market.macro_summary import MacroSummary
from steward.memory.layers import Remark

_DEFENSIVE = ("Consumer Staples", "Health Care", "Utilities")
_CYCLICAL = ("Consumer Discretionary", "Financials", "Industrials", "Information Technology")


@dataclass(frozen=True, slots=True)
class BenchmarkReturns:
    return_1d: float | None
    return_5d: float | None
    return_21d: float | None


@dataclass(frozen=True, slots=True)
class MacroBrief:
    day: date
    readings: tuple[MacroSummary, ...]
    curve_10y_less_2y: float | None
    sectors: tuple[str, ...]
    earlier_regimes: tuple[Remark, ...]
    benchmark_gap: float | None = optional(BENCHMARK_GAP)
    benchmark_returns: BenchmarkReturns | None = optional(
        "over that many sessions through the last close, as fractions."
    )


class Regime(StrEnum):
    RISK_ON = "risk_on"
    NEUTRAL = "neutral"
    RISK_OFF = "risk_off"


class SectorStance(Item):
    sector: str
    stance: Stance


class MacroReport(Report):
    regime: Regime
    suggested_exposure: float = Field(ge=0, le=1)
    sectors: list[SectorStance]
    reason: str

    def summarize(self) -> str:
        regime = self.regime.replace("_", " ").capitalize()
        return f"{regime}; suggests {self.suggested_exposure:.0%} exposure. {self.reason}"

    def opinions(self) -> list[Opinion]:
        score = {Regime.RISK_ON: 1, Regime.NEUTRAL: 0, Regime.RISK_OFF: -1}[self.regime]
        return [Opinion(MARKET, score, self.regime.value, self.reason)]


def macro_brief(inputs: DeskInputs) -> MacroBrief:
    evidence = inputs.evidence
    long, short = evidence.reading("DGS10"), evidence.reading("DGS2")
    chart = evidence.charts.get(evidence.benchmark) if evidence.prices is not None else None
    return MacroBrief(
        evidence.day,
        evidence.macro,
        round(long.value - short.value, 2) if long and short else None,
        tuple(sorted({instrument.sector for instrument in evidence.instruments.values()})),
        inputs.memory.regimes,
        evidence.gap(evidence.benchmark),
        BenchmarkReturns(chart.return_1d, chart.return_5d, chart.return_21d) if chart else None,
    )


def _count_stress(brief: MacroBrief) -> MacroReport:
    """Count signs of stress, at textbook levels: none is risk on, two or more is risk off."""
    fresh = {summary.series: summary for summary in brief.readings if not summary.stale}
    signs = []
    if vix := fresh.get("VIXCLS"):
        signs += [f"VIX at {vix.value:g}"] * ((vix.value > 20) + (vix.value > 30))
    if (spread := fresh.get("BAMLH0A0HYM2")) and (spread.change_1m or 0) >= 0.5:
        signs.append(f"high-yield spreads up {spread.change_1m:g} points in a month")
    if (jobless := fresh.get("UNRATE")) and (jobless.change_3m or 0) >= 0.5:
        signs.append(f"unemployment up {jobless.change_3m:g} points in a quarter")
    level = min(len(signs), 2)
    stances = dict.fromkeys(_DEFENSIVE, Stance.BULLISH) | dict.fromkeys(_CYCLICAL, Stance.BEARISH)
    return MacroReport(
        regime=list(Regime)[level],
        suggested_exposure=(0.85, 0.65, 0.4)[level],
        sectors=[
            SectorStance(sector=sector, stance=stances[sector])
            for sector in brief.sectors
            if level == 2 and sector in stances
        ],
        reason=f"Stress: {'; '.join(dict.fromkeys(signs))}." if signs else "No sign of stress.",
    )


def _validate(brief: MacroBrief, item: object) -> str | None:
    unknown = isinstance(item, SectorStance) and item.sector not in brief.sectors
    return "the universe has no such sector" if unknown else None


MACRO = Role(
    "macro",
    MacroBrief,
    MacroReport,
    rule=_count_stress,
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: "no fresh series" if all(r.stale for r in brief.readings) else None,
    validate=_validate,
)
