"""Wires the learning loop to a home: for the daily step, and for the operator's commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from filelock import FileLock, Timeout

from steward.agents.models.costs import Estimate
from steward.day.context import StepContext
from steward.day.timetable import timetable
from steward.errors import InputError
from steward.evolution import schedule
from steward.evolution.gate import Breaches, Gate, GateContext
from steward.evolution.loop import LearningLoop
from steward.evolution.proposals import find, read_proposals, reflection_of
from steward.evolution.registry import Registry, approvable, figures_of, gate_context
from steward.evolution.repository import Repository
from steward.evolution.settings import EvolutionSettings, Promotion
from steward.home_folder import HomeFolder
from steward.journal.database import Journal, JournalUnavailable
from steward.journal.provenance import read_provenance
from steward.journal.records import Outcome
from steward.journal.tables import ReflectionRow, StepRow
from steward.market.calendar import Calendar
from steward.market.clock import Clock, SimulatedClock, WallClock

# Outlasts the step of an ordinary day.
_LOCK_WAIT_SECONDS = 2


class Busy(InputError):
    """Another process is running the loop."""


def learning_step(home: HomeFolder[EvolutionSettings]) -> Callable[[StepContext], None]:
    def step(context: StepContext) -> None:
        slots = timetable(context.session, context.calendar, context.settings.morning_minutes)
        end = next(slot.end for slot in slots if slot.step is context.step)
        # The last call to start must also end inside the window, well before the next premarket.
        models = context.settings.models
        left = (end - context.clock.now()).total_seconds() - models.call_seconds
        repository = Repository(home.prompts, context.clock)
        registry = Registry(context.journal, repository, context.clock, context.day)
        loop = LearningLoop(home, registry, min(left, models.step_seconds))
        if loop.has_work():
            # If an operator's command is at work, whatever it leaves is still due tomorrow.
            # No rollback undoes a commit in git, so a simulated day's batch must not hold it.
            with context.journal.outside_batch(), suppress(Busy), _locked(home, 0):
                loop.scheduled()

    return step


def propose(
    home: HomeFolder[EvolutionSettings], agree: Callable[[Estimate], bool] | None = None
) -> tuple[str, list[str], bool]:
    """Runs a reflection now. Returns its cycle, its messages, and whether work was put off.

    `agree` is shown the estimate for the replays that are due. If it refuses, they are put off.
    """
    with _opened(home) as journal, _locked(home):
        registry = _operators_registry(home, journal)
        loop = LearningLoop(home, registry, agree=agree)
        return loop.propose(), registry.news, loop.postponed


def check_approvable(home: HomeFolder[EvolutionSettings], name: str) -> None:
    """Raises InputError now, so that nobody is asked to confirm what would then be refused."""
    with _approving(home) as registry:
        approvable(find(read_proposals(registry.journal), name))


def approve(home: HomeFolder[EvolutionSettings], name: str, content_hash: str) -> Breaches:
    with _approving(home) as registry:
        return registry.approve(name, content_hash)


def revert(home: HomeFolder[EvolutionSettings], id: str, reason: str) -> None:
    """Reverts a learning at once. A replay in progress journals that when it ends."""
    with _opened(home) as journal:
        registry = _operators_registry(home, journal)
        registry.repository.revert(id, reason)
        with suppress(Busy), _locked(home, 0):
            registry.reconcile()


def next_gate(home: HomeFolder[EvolutionSettings]) -> Gate:
    """The gate as the next cycle would find it, with the latest digest. Needs no home."""
    clock = WallClock()
    review = GateContext(schedule.cycle_of(clock.now().date()))
    if home.exists:
        with home.journal() as journal:
            cycle = schedule.cycle_of(_operators_registry(home, journal).day)
            cycle = schedule.next_cycle(cycle) if reflection_of(journal, cycle) else cycle
            figures = figures_of(journal, journal.latest(ReflectionRow, outcome=Outcome.REPORTED))
            review = replace(gate_context(journal, cycle, proposing=True), figures=figures)
    return Gate(Repository(home.prompts, clock), review)


def _operators_registry(home: HomeFolder[EvolutionSettings], journal: Journal) -> Registry:
    """The registry for a command. In a simulation, "now" is the time of its last step."""
    provenance = read_provenance(journal)
    last = journal.latest(StepRow)
    clock: Clock = WallClock()
    if last and provenance and not provenance.live:
        clock, day = SimulatedClock(last.at), last.day
    else:
        day = Calendar(home.settings.market.exchange).day_of(clock.now())
    return Registry(journal, Repository(home.prompts, clock), clock, day)


@contextmanager
def _approving(home: HomeFolder[EvolutionSettings]) -> Iterator[Registry]:
    if home.settings.learning.promotion is Promotion.OFF:
        raise InputError(
            f'learning.promotion is "off" in {home.settings_path}. Set it to "manual" to approve.'
        )
    with _opened(home) as journal, _locked(home):
        registry = _operators_registry(home, journal)
        registry.reconcile()
        yield registry


@contextmanager
def _opened(home: HomeFolder[EvolutionSettings]) -> Iterator[Journal]:
    try:
        with home.journal() as journal:
            yield journal
    except JournalUnavailable as error:
        raise InputError(
            f"The journal cannot be written ({error}). Free some disk space or close what has it "
            "locked, and run this again. `steward learnings list` shows what is in force."
        ) from None


@contextmanager
def _locked(
    home: HomeFolder[EvolutionSettings], seconds: float = _LOCK_WAIT_SECONDS
) -> Iterator[None]:
    """Takes the learning lock. It is not the order writer's, so it works beside a daemon."""
    try:
        held = FileLock(home.path / "learning.lock", timeout=seconds).acquire()
    except Timeout:
        raise Busy(
            f"Another Steward is reflecting or replaying in {home.path}. Try again when it is done."
        ) from None
    with held:
        yield
