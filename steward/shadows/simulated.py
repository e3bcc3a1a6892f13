"""Runs shadows on a simulated clock, through days that an account has already recorded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import structlog

from steward.day.checkpoint import read_checkpoint
from steward.day.context import MindMaker
from steward.day.simulation import Simulation
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.home_folder import HomeFolder
from steward.journal.database import Journal
from steward.journal.provenance import read_last_snapshot
from steward.journal.records import MindKind, Outcome
from steward.journal.tables import CallRow
from steward.market.calendar import Session
from steward.market.tape import day_start
from steward.shadows.commands import follow_commands
from steward.shadows.folders import ShadowFolder, ShadowRecord, end_others, fingerprint
from steward.shadows.minds import PaidReplies, check_shadow, read_prompts, shadow_mind
from steward.shadows.settings import NO_LEARNINGS, Shadow
from steward.shadows.starting import copy_account
from steward.shadows.steps import AccountEvidence, shadow_steps
from steward.shadows.without_learnings import shadow_without_learnings

log = structlog.get_logger()


class SimulatedShadows:
    """The shadows of one `simulate`. Each trades a day once the account has."""

    def __init__(
        self,
        home: HomeFolder[TraderSettings],
        shadows: Sequence[Shadow],
        mind: MindMaker | None = None,
    ) -> None:
        """Refuses at once a shadow that could not run. `mind` stands in for every shadow's own."""
        self._home, self._mind = home, mind
        for shadow in shadows if mind is None else ():
            check_shadow(home, shadow)
        self._waiting = {s.name: (s, fingerprint(s, read_prompts(home, s))) for s in shadows}
        self._shadows, self._journals = shadows, dict[str, Journal]()
        self._without_learnings: Shadow | None = None
        self._running: dict[str, Simulation] = {}
        self._waited = Counter[str]()
        self._shared: tuple[AccountEvidence, PaidReplies] | None = None
        self.failures: dict[str, str] = {}
        """Why each shadow that stopped did so."""

    def close(self) -> None:
        for journal in self._journals.values():
            journal.close()

    def before_day(self, account: Simulation, session: Session) -> bool:
        """Resumes the shadows that have a record. A new one starts with the account's next day."""
        journal = account.trader.journal
        wanted = shadow_without_learnings(self._home.settings, journal)
        if self._shared is None or wanted != self._without_learnings:
            self._replace_without_learnings(wanted)
            end_others(self._home, [*self._shadows, *filter(None, [wanted])])
        if self._shared is None:
            paid = PaidReplies(journal, self._home.settings.models)
            self._shared = AccountEvidence(journal), paid
        is_new_day = account.checkpoint.now <= day_start(account.trader.calendar, session.day)
        for shadow, identity in list(self._waiting.values()):
            with self._contained(shadow.name, session):
                if ShadowFolder(self._home, shadow.name).holds(identity) or is_new_day:
                    del self._waiting[shadow.name]
                    self._open(shadow, identity, account, session)
        return bool(self._running)

    def after_evening(self, account: Simulation, session: Session) -> None:
        """Each shadow trades that day, after any that it has missed."""
        calendar = account.trader.calendar
        for name, shadow in list(self._running.items()):
            with self._contained(name, session):
                for day in calendar.sessions(shadow.first_unfinished_day, session.day):
                    follow_commands(account.trader.journal, shadow.trader.journal)
                    shadow.trade(day)
                    if shadow.trader.settings.mind is MindKind.MODEL:
                        self._check_waiting(name, shadow, day)

    def _replace_without_learnings(self, wanted: Shadow | None) -> None:
        self._without_learnings = wanted
        self._running.pop(NO_LEARNINGS, None)
        if journal := self._journals.pop(NO_LEARNINGS, None):
            journal.close()
        self._waiting.pop(NO_LEARNINGS, None)
        if wanted:
            self._waiting[NO_LEARNINGS] = wanted, fingerprint(wanted, {})

    def _check_waiting(self, name: str, shadow: Simulation, session: Session) -> None:
        """The account's next day waits for its shadows, so one whose model hangs is stopped."""
        failed = shadow.trader.journal.values(
            CallRow.exchange, day=session.day, outcome=Outcome.FAILED
        )
        self._waited[name] += sum(c.latency_ms for c in failed if c and not c.reply)
        if self._waited[name] / 1000 >= shadow.trader.settings.models.step_seconds:
            raise InputError(
                "its calls that got no reply have taken longer than models.step_seconds"
            )

    def _open(self, shadow: Shadow, identity: str, account: Simulation, session: Session) -> None:
        assert self._shared is not None
        evidence, paid = self._shared
        folder = ShadowFolder(self._home, shadow.name)
        start, is_new = account.checkpoint, not folder.holds(identity)
        if is_new:
            folder.make_new()
        journal = self._journals[shadow.name] = Journal(folder.journal_path, durable=False)
        if is_new and (snapshot := read_last_snapshot(evidence.journal)):
            state = copy_account(account.trader, snapshot, journal, start.now, start.seed)
            start = replace(start, first=session.day, broker=state)
        elif not is_new and read_checkpoint(journal) is None:
            raise InputError(f"{journal.path} is empty. Move its folder away to start again.")
        mind = self._mind or shadow_mind(self._home, shadow, journal, paid)
        # It goes on from where its journal got to, or else from the account's place.
        start = replace(read_checkpoint(journal) or start, last=start.last, prices=start.prices)
        steps = shadow_steps(evidence, start.first)
        run = Simulation(shadow.settings, journal, account.market, start, mind, steps)
        if is_new:
            run.save()
            folder.write(ShadowRecord(identity, session.day, dict(shadow.overrides)))
        folder.update(failure="")
        self._running[shadow.name] = run

    @contextmanager
    def _contained(self, name: str, session: Session) -> Iterator[None]:
        """A shadow that fails stops for the rest of this run, and catches up in the next."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - no fault of a shadow may stop the account
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            cause = f"{kind}{error}"
            log.warning("shadow_stopped", shadow=name, cause=cause)
            self._running.pop(name, None)
            self._waiting.pop(name, None)
            self.failures[name] = cause
            ShadowFolder(self._home, name).note_failure(cause, session.day)
