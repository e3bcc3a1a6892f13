"""The days on which a learning's condition held, and the account's P&L while it was in force."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from steward.agents.desks.catalogue import ROLES
from steward.agents.typed_learning import TypedLearning, apply_literally, typed_learnings
from steward.errors import InputError
from steward.evolution.proposals import ProposalHistory
from steward.home_paths import HomePaths
from steward.journal.database import Between, Journal
from steward.journal.records import MindKind
from steward.journal.tables import CallRow
from steward.shadows.without_learnings import LearningsResult, results_between


@dataclass(frozen=True, slots=True)
class ConditionDay:
    """A day on which the agent was asked."""

    date: date
    in_force: bool
    symbols: tuple[str, ...]
    """Those that met the condition, if any did."""
    changed: tuple[str, ...]
    """Those whose answer it changed. Only a rule's record can tell, so empty for a model."""


@dataclass(frozen=True, slots=True)
class LearningLife:
    days: tuple[ConditionDay, ...]
    """From its first replayed day until it was withheld or reverted. Empty for free text."""
    against_shadow: tuple[LearningsResult, ...]
    """One for each start of the shadow while it was in force."""
    failure: str = ""
    """Why the shadow's records cannot be read."""


def learning_life(journal: Journal, home: HomePaths, proposal: ProposalHistory) -> LearningLife:
    last = proposal.rows[-1].day if proposal.standing.ended else date.max
    days = _condition_days(journal, proposal, last)
    promoted = next((row.day for row in proposal.rows if row.revision), date.max)
    try:
        return LearningLife(days, tuple(results_between(home, journal, promoted, last)))
    except InputError as error:
        return LearningLife(days, (), str(error))


def _condition_days(
    journal: Journal, proposal: ProposalHistory, last: date
) -> tuple[ConditionDay, ...]:
    starts = [row.judgement.first for row in proposal.rows if row.judgement]
    starts += [row.day for row in proposal.rows if row.revision]
    if (typed := proposal.typed) is None or not starts:
        return ()
    met, changed = defaultdict[date, set[str]](set), defaultdict[date, set[str]](set)
    in_force = dict[date, bool]()
    for call in journal.rows(CallRow, role=typed.agent.value, day=Between(min(starts), last)):
        brief = journal.load(call.brief_hash, ROLES[typed.agent].brief_type)
        met[call.day] |= {symbol for symbol, holds in typed.met(brief).items() if holds}
        changed[call.day] |= _changed_by(typed, journal, call, brief)
        before = [row.standing.in_force for row in proposal.rows if row.at < call.at]
        # A commit made by hand is journaled only that evening.
        in_force[call.day] = any(before[-1:]) or bool(changed[call.day])
    return tuple(
        ConditionDay(day, in_force[day], tuple(sorted(met[day])), tuple(sorted(changed[day])))
        for day in sorted(met)
    )


def _changed_by(typed: TypedLearning, journal: Journal, call: CallRow, brief: object) -> set[str]:
    """Asks the rule again, with the learnings that the call had and with all but this one."""
    if call.mind is not MindKind.RULE or not call.prompt_hash:
        return set()
    given = typed_learnings(call.role, journal.load(call.prompt_hash, str).splitlines())
    plain = ROLES[typed.agent].rule(brief)
    with_it, without = (
        typed.levels(apply_literally(learnings, plain, brief), brief)
        for learnings in (given, [each for each in given if each != typed])
    )
    return {symbol for symbol, level in with_it.items() if level != without[symbol]}
