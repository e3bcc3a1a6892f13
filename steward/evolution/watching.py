"""What outcomes do to the learnings in force: revert the newest, confirm them, or let one lapse."""

from datetime import date, timedelta

from steward.evolution.history import LAPSED, PromotedLearning
from steward.evolution.proposals import CONFIRMED, ProposalHistory
from steward.evolution.registry import Registry
from steward.render.wording import counted, daily_bps
from steward.shadows.without_learnings import LearningsResult

_FOUR_QUARTERS = timedelta(days=365)


def act_on_shadow(registry: Registry, result: LearningsResult | None) -> None:
    """A revert starts the shadow again, so one interval takes out one learning at most."""
    if result is None or not result.daily.significant or not (live := _in_force(registry)):
        return
    effect, bounds = daily_bps(result.daily)
    found = f"{effect} bp a day ({bounds}) over {counted(result.daily.days, 'day')}"
    if (result.daily.effect or 0) < 0:
        newest = max(live, key=lambda proposal: proposal.since[0].id or 0)
        why = "the account trails the shadow without learnings, and this is the newest"
        registry.revert(newest, f"{why}: {found}")
    # Beside a learning that is already confirmed, the gain may be all that one's.
    elif not any(proposal.confirmed for proposal in live):
        for proposal in live:
            reason = f"{CONFIRMED}, with all learnings in force: {found}"
            registry.move(proposal, proposal.standing, reason, alert=True)


def revert_lapsed(registry: Registry) -> None:
    for proposal in _in_force(registry):
        # The journal is asked first, so that an ordinary day does not start git.
        is_old = registry.day >= _four_quarters_on(proposal) and not proposal.confirmed
        if is_old and lapses_on(proposal, proposal.promotion(registry.repository.history())):
            registry.revert(proposal, LAPSED)


def lapses_on(proposal: ProposalHistory, entry: PromotedLearning | None) -> date | None:
    """None if it is out of force, is confirmed, or was promoted by 1.0.0."""
    lapses = entry and entry.active and entry.may_lapse and not proposal.confirmed
    return _four_quarters_on(proposal) if lapses else None


def _four_quarters_on(proposal: ProposalHistory) -> date:
    return proposal.since[0].day + _FOUR_QUARTERS


def _in_force(registry: Registry) -> list[ProposalHistory]:
    return [each for each in registry.proposals if each.standing.in_force]
