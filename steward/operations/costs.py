"""What models have cost, by day and by role. Trading and research are never added together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from steward.errors import InputError, StorageError
from steward.home_paths import HomePaths
from steward.journal.database import Journal
from steward.journal.log_queries import model_calls
from steward.journal.records import ModelCall, Outcome, Usage
from steward.llm.ledgers import research_charges
from steward.render.blocks import Block, Emphasis, Heading, Notes, Paragraph, Table
from steward.render.wording import counted, dollars
from steward.shadows.folders import shadow_folders

_DAYS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Spend:
    """One role on one day. Money is in US dollars."""

    date: date
    role: str
    calls: int
    cost: Decimal
    unconfirmed: Decimal
    """The part of `cost` that the provider has not accounted for, taken at its worst."""


@dataclass(frozen=True, slots=True)
class CostTotals:
    total: Decimal
    unconfirmed: Decimal
    by_day: dict[date, Decimal]
    by_role: dict[str, Decimal]
    lines: list[Spend]


@dataclass(frozen=True, slots=True)
class Costs:
    trading: CostTotals
    research: CostTotals
    failed_calls: int
    """In trading, including those that a cap refused."""
    tokens: Usage
    """In trading."""
    shadows: dict[str, CostTotals]
    """What each shadow paid from its own daily cap, ended ones too. None of it is in `trading`."""
    unreadable_shadows: dict[str, str]
    """Why each record whose spending is missing here cannot be read."""


def costs(journal: Journal | None, home: HomePaths, first: date, last: date) -> Costs:
    """`journal` is None for a home that has only done research."""
    rows = model_calls(journal, first, last) if journal else []
    used = [exchange.usage for *_, exchange in rows if exchange]
    shadows, unreadable = {}, {}
    # Research pays for the shadow without learnings, so it is counted there.
    folders = (each for each in shadow_folders(home) if not each.is_without_learnings)
    for folder in (each for each in folders if each.journal_path.is_file()):
        try:
            with Journal(folder.journal_path) as journal:
                if (paid := _paid(model_calls(journal, first, last))).lines:
                    shadows[folder.name] = paid
        except (InputError, StorageError) as error:
            unreadable[folder.name] = str(error)
    return Costs(
        _paid(rows),
        research_costs(home, first, last),
        failed_calls=sum(outcome is Outcome.FAILED for _, _, outcome, _ in rows),
        tokens=sum(used, Usage()),
        shadows=shadows,
        unreadable_shadows=unreadable,
    )


def research_costs(home: HomePaths, first: date, last: date) -> CostTotals:
    charges = research_charges(home.path, first, last)
    return _cost_totals([(c.day, c.role, c.cost, c.settled) for c in charges])


def _paid(rows: Sequence[tuple[date, str, Outcome, ModelCall | None]]) -> CostTotals:
    """A reply that a shadow reused was another account's call."""
    made = ((day, role, call) for day, role, _, call in rows if call and not call.saved)
    return _cost_totals([(day, role, c.cost, c.usage != Usage()) for day, role, c in made])


def blocks(spent: Costs) -> list[Block]:
    found = _totals_blocks("Trading", spent.trading)
    if failed := spent.failed_calls:
        message = f"Calls that failed, or that the cap refused: {failed:,}. See `steward log`."
        found.append(Paragraph(message, Emphasis.BAD))
    for name, paid in spent.shadows.items():
        found += _totals_blocks(f"Shadow {name}", paid)
    for name, cause in spent.unreadable_shadows.items():
        found.append(Paragraph(f"Shadow {name} is not counted: {cause}", Emphasis.BAD))
    return found + _totals_blocks("Research", spent.research)


def _totals_blocks(name: str, account: CostTotals) -> list[Block]:
    if not account.lines:
        return [Paragraph(f"{name}: no model was called.")]

    def table(heading: str, totals: Sequence[tuple[date | str, Decimal]]) -> Table:
        rows = []
        for key, cost in totals:
            calls = sum(line.calls for line in account.lines if key in (line.date, line.role))
            rows.append((key, f"{calls:,}", f"{cost:,.4f}"))
        return Table((heading, ">Calls", ">US$"), rows)

    count, notes = len(account.by_day), []
    mean = f", {dollars(account.total / count)} a day" if count > 1 else ""
    if count > _DAYS_SHOWN:
        notes.append(f"The last {_DAYS_SHOWN} days are listed. Use --to or --json for the others.")
    if account.unconfirmed:
        unconfirmed = dollars(account.unconfirmed)
        notes.append(f"{unconfirmed} of this is the worst case of calls not accounted for.")
    return [
        Heading(f"{name}: {dollars(account.total)} over {counted(count, 'day')}{mean}"),
        table("Day", list(account.by_day.items())[-_DAYS_SHOWN:]),
        table("Role", list(account.by_role.items())),
        Notes(notes),
    ]


def _cost_totals(calls: Sequence[tuple[date, str, Decimal, bool]]) -> CostTotals:
    groups: dict[tuple[date, str], list[tuple[Decimal, bool]]] = defaultdict(list)
    by_day: dict[date, Decimal] = defaultdict(Decimal)
    by_role: dict[str, Decimal] = defaultdict(Decimal)
    for day, role, cost, confirmed in calls:
        groups[day, role].append((cost, confirmed))
        by_day[day] += cost
        by_role[role] += cost
    lines = [
        Spend(
            *key,
            calls=len(group),
            cost=sum((cost for cost, _ in group), Decimal(0)),
            unconfirmed=sum((cost for cost, confirmed in group if not confirmed), Decimal(0)),
        )
        for key, group in sorted(groups.items())
    ]
    return CostTotals(
        sum((line.cost for line in lines), Decimal(0)),
        sum((line.unconfirmed for line in lines), Decimal(0)),
        dict(sorted(by_day.items())),
        dict(sorted(by_role.items())),
        lines,
    )
