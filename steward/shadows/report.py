"""Words for the comparison of shadows with the account: the command, the console, the digest."""

import json
from collections.abc import Sequence

from steward.render.blocks import Block, CellWithNote, Emphasis, Heading, Notes, Paragraph, Table
from steward.render.wording import counted, daily_bps, dollars, one_line
from steward.shadows.comparison import ShadowComparison, ShadowReport
from steward.statistics.sequential import FEWEST_DAYS, SequentialInterval

NONE_YET = (
    "There is no shadow account. Add a table such as [shadows.wide], with limits.stop_atr = 4, to "
    "steward.toml: it starts with the next `steward run` or `steward simulate`."
)
_COSTS = ">Its models", ">Account's models"
_HEADINGS = "Shadow", ">Days", ">bp a day", ">95% interval", "Verdict", *_COSTS
_LONGEST_TEXT = 200


def blocks(report: ShadowReport) -> list[Block]:
    if not report.shadows:
        return [Paragraph(NONE_YET)]
    failures = [f"{s.name}: {_short(s.failure)}" for s in report.shadows if s.failure]
    return [
        Heading("Shadows against the account", report.evidence),
        Table(_HEADINGS, [_row(shadow) for shadow in report.shadows]),
        *([Notes(failures, Emphasis.BAD)] if failures else []),
        Notes(_notes(report.shadows), bullets=True),
    ]


def digest_lines(shadows: Sequence[ShadowComparison]) -> list[str]:
    """One for each running shadow, and one more for its failure."""
    lines = []
    for s in (shadow for shadow in shadows if not shadow.ended):
        effect, interval = _figures(s)
        result = f"{effect} bp a day ({interval}) over {counted(s.days, 'day')}, {s.verdict}"
        left_out = f"; {counted(s.days_left_out, 'day')} left out" if s.days_left_out else ""
        lines.append(
            f"Shadow {s.name}: {result if s.days else 'no day to compare yet'}{left_out}. Models "
            f"so far {dollars(s.model_cost)}, the account's {dollars(s.account_model_cost)}."
        )
        if s.failure:
            lines.append(f"Shadow {s.name} failed: {_short(s.failure)}")
    return lines


def _row(s: ShadowComparison) -> list[object]:
    changes = ", ".join(f"{name} = {json.dumps(value)}" for name, value in s.overrides.items())
    since = f"from {s.first_day}{', ended' if s.ended else ''}" if s.first_day else "not started"
    days = CellWithNote(f"{s.days:,}", f"{s.days_left_out:,} left out")
    cost = CellWithNote(dollars(s.model_cost), f"{dollars(s.model_cost_alone)} alone")
    return [
        CellWithNote(s.name, f"{_short(changes) or 'no overrides'}; {since}"),
        days if s.days_left_out else days.text,
        *_figures(s),
        s.verdict,
        cost if s.model_cost_alone > s.model_cost else cost.text,
        dollars(s.account_model_cost),
    ]


def _figures(s: ShadowComparison) -> tuple[str, str]:
    return daily_bps(SequentialInterval(s.days, s.difference, s.low, s.high))


def _notes(shadows: Sequence[ShadowComparison]) -> list[str]:
    notes = [
        "The difference is the shadow's daily return less the account's, with the market's part "
        "taken out and before model costs. The interval holds however often it is read, and "
        f"begins after {FEWEST_DAYS} days."
    ]
    if sum(shadow.days > 0 for shadow in shadows) > 1:
        notes.append("Each interval is for one shadow. Among many, one may look better by luck.")
    if any(shadow.days_left_out for shadow in shadows):
        notes.append("A day on which a shadow failed, lacked budget or did not run is left out.")
    if any(shadow.model_cost_alone > shadow.model_cost for shadow in shadows):
        notes.append("The cost alone includes the answers that the shadow reused for nothing.")
    notes += [
        f"{s.name}: simulated fills were worth {s.fills_difference * 10_000:+z.1f} bp a day "
        "against Alpaca's. That is not in the difference."
        for s in shadows
        if s.fills_difference is not None
    ]
    return notes


def _short(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _LONGEST_TEXT else line[: _LONGEST_TEXT - 1] + "…"
