"""Runs desks over the same days and seeds, in scratch homes, and keeps what they showed."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import chain
from pathlib import Path

from steward import __version__
from steward.agents.desks.catalogue import DESKS
from steward.agents.desks.debate import DEBATE
from steward.agents.models.endpoint import other_server
from steward.agents.prompts import Prompts
from steward.day.factor_file import read_factor_file
from steward.day.settings import DaySettings
from steward.errors import InputError
from steward.evolution.settings import LearningSettings, Promotion
from steward.home import Home
from steward.market.calendar import Calendar
from steward.market.clock import Clock, WallClock
from steward.memory.records import MindKind
from steward.replay.compare import standings, store
from steward.replay.compare.run import Entrant, Run
from steward.replay.compare.standings import Field
from steward.replay.compare.store import DeskComparison
from steward.replay.engine.arm import Arm
from steward.replay.experiment.purse import Purse
from steward.scheduler.minds import daily_cost
from steward.scheduler.rerun import Rerun
from steward.scheduler.simulation import open_data, sessions_in
from steward.scheduler.trader import universe
from steward.scheduler.workers import Inputs, on_cluster, on_cores
from steward.settings import Settings

DEFAULT_NOISE = 0.3
_QUARTER = 63
_MOST_SEEDS, _MOST_ROUNDS = 100, 20


@dataclass(frozen=True, slots=True)
class Lineup:
    """What to compare. The fields are named after the command's flags."""

    desks: tuple[str, ...] = tuple(DESKS)
    seeds: int = 3
    noise: float | None = None
    """For rule minds only."""
    rounds: tuple[int, ...] = (1, 3)
    mind: MindKind = MindKind.RULE

    def __post_init__(self) -> None:
        for name in self.desks or ("",):
            if name not in DESKS:
                raise InputError(f"There is no desk {name[:40]!r}. Use {', '.join(DESKS)}.")
        if not 1 <= self.seeds <= _MOST_SEEDS:
            raise InputError(f"--seeds cannot be {self.seeds}. Give 1 to {_MOST_SEEDS}.")
        if not self.rounds or not all(1 <= count <= _MOST_ROUNDS for count in self.rounds):
            raise InputError(f"--rounds takes numbers from 1 to {_MOST_ROUNDS}, such as 1,3.")
        if self.noise is not None and not 0 <= self.noise <= 2:
            raise InputError(f"--noise cannot be {self.noise}. Give 0 to 2; signals span -1 to 1.")
        if self.noise and self.mind is MindKind.MODEL:
            raise InputError("--noise is for rule minds: models bring their own. Leave it out.")

    def field(self) -> Field:
        noise = DEFAULT_NOISE if self.noise is None and self.mind is MindKind.RULE else self.noise
        desks, rules = list[Entrant](), list[Entrant]()
        for desk in dict.fromkeys(self.desks):
            lengths = sorted(set(self.rounds)) if desk == DEBATE.name else [None]
            desks += [Entrant(desk, self.mind, noise or 0.0, rounds) for rounds in lengths]
            # Without noise, more rounds change nothing.
            rules.append(Entrant(desk, rounds=lengths[0]))
        return Field(tuple(desks), tuple(each for each in rules if each not in desks))


def compare_desks(
    home: Home,
    data: Path,
    first: date | None,
    last: date | None,
    lineup: Lineup,
    *,
    agree: Callable[[int, Decimal], None],
    workers: int | None = None,
    cluster: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    clock: Clock | None = None,
) -> DeskComparison:
    """By default, over the data's last quarter. The home need not exist.

    `agree` is given the runs that need models and their estimated cost, and raises to refuse.
    """
    clock, paid, field = clock or WallClock(), lineup.mind is MindKind.MODEL, lineup.field()
    inputs = _inputs(home.settings, data)
    days = _days(inputs, Calendar(home.settings.market.exchange), first, last)
    prompts = Prompts.load(home.prompts) if paid else Prompts.shipped()
    given = inputs.fingerprint()
    settings = {entrant: _settings(home.settings, entrant) for _, entrant in field.kinds()}
    server = other_server(home.settings.models, home.environ) if paid else ""
    names = {entrant: _name(entrant, own, prompts, server) for entrant, own in settings.items()}
    reruns = {
        _hash(name, seed, days[0], days[-1], given, __version__): (
            Rerun(entrant, seed, days[0], days[-1], settings[entrant])
        )
        for entrant, name in names.items()
        for seed in range(lineup.seeds)
    }
    # What was paid for is kept even without a home, beside the ledger that counted it.
    keeping = paid or home.exists or home.settings_path.is_file()
    done = {key: run for key in reruns if (run := store.kept_run(home.research, key))}
    by_rule, by_model = (
        {key: r for key, r in reruns.items() if key not in done and r.entrant.mind is kind}
        for kind in (MindKind.RULE, MindKind.MODEL)
    )
    purse = _purse(home, by_model, len(days), clock, agree) if by_model else None
    arm = Arm(prompts, home.settings.models)
    # Models are asked from here alone: keys stay on this machine, and one ledger counts each call.
    finished = chain(
        on_cluster(by_rule, inputs, cluster)
        if cluster
        else on_cores(by_rule, inputs.data, workers),
        ((k, r.by_model(inputs.data, purse(arm, r.seed))) for k, r in by_model.items() if purse),
    )
    on_progress(len(done), len(reruns))
    for key, run in finished:
        done[key] = run
        if keeping and not run.bill.failures:
            store.keep_run(home.research, key, run)
        on_progress(len(done), len(reruns))

    runs = {e: [done[key] for key, r in reruns.items() if r.entrant == e] for e in names}
    result = _conclude(home, _hash(sorted(reruns))[:10], field, runs, names, clock)
    result = replace(result, spent=purse.spent) if purse else result
    if keeping:
        store.save_comparison(home.research, result)
    return result


def _days(inputs: Inputs, calendar: Calendar, first: date | None, last: date | None) -> list[date]:
    days = [session.day for session in sessions_in(inputs.data, calendar, first, last)]
    return days if first else days[-_QUARTER:]


def _inputs(settings: Settings, data: Path) -> Inputs:
    """Refuses now what every run would refuse."""
    folder = open_data(data, settings.market)
    universe(settings, folder.instruments)
    if factor_file := settings.desks.factor_file:
        read_factor_file(factor_file)
    return Inputs(folder, factor_file)


def _settings(own: Settings, entrant: Entrant) -> Settings:
    """The home's limits and market, without its addresses.

    Trades are free, so that costs can be charged afterwards at any rate, and nothing is learned.
    """
    rounds = {"debate_rounds": entrant.rounds} if entrant.rounds else {}
    kept = {name: getattr(own, name) for name in DaySettings.model_fields}
    changed = {
        "desk": entrant.desk,
        "mind": entrant.mind,
        "desks": own.desks.model_copy(update=rounds),
        "models": own.models.model_copy(update={"base_url": None}),
        "simulation": own.simulation.model_copy(update={"spread_bps": 0.0, "fee_bps": 0.0}),
        "learning": LearningSettings(quarterly=False, promotion=Promotion.OFF),
    }
    return Settings.model_validate(kept | changed)


def _name(entrant: Entrant, settings: Settings, prompts: Prompts, server: str) -> str:
    """A configuration's fingerprint. Raising a cap to finish a run makes no new one."""
    choices = {"provider", "small", "middle", "large", "roles", "catalogue"}
    by_model = entrant.mind is MindKind.MODEL
    text = prompts.fingerprint + server if by_model else Prompts.shipped().fingerprint
    decisive = settings.model_dump_json(exclude={"models": True, "desks": {"factor_file"}})
    return _hash(entrant, decisive, settings.models.model_dump_json(include=choices), text)


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _purse(
    home: Home,
    reruns: Mapping[str, Rerun],
    days: int,
    clock: Clock,
    agree: Callable[[int, Decimal], None],
) -> Purse:
    from steward.agents.models.trading import check_ready

    check_ready(home.settings.models, home.environ)
    agree(len(reruns), days * sum((daily_cost(r.settings) for r in reruns.values()), Decimal(0)))
    return Purse(home.path, home.settings.models, home.environ, clock, purpose="compare")


def _conclude(
    home: Home,
    id: str,
    field: Field,
    runs: Mapping[Entrant, list[Run]],
    names: Mapping[Entrant, str],
    clock: Clock,
) -> DeskComparison:
    lead = runs[field.desks[0]][0]
    first, last = lead.days[0], lead.days[-1]
    signals = (_hash(names[e], signal) for e, signal in standings.signals_of(field, runs))
    tried = (*names.values(), *signals)
    earlier = store.list_comparisons(home.research)
    overlapping = (c.configurations for c in earlier if c.first <= last and first <= c.last)
    trials = len({*tried, *chain.from_iterable(overlapping)})
    return DeskComparison(
        store.FORMAT,
        id,
        clock.now(),
        __version__,
        first,
        last,
        len(lead.days),
        len(runs[field.desks[0]]),
        lead.evidence,
        tuple(dict.fromkeys(note for own in runs.values() for run in own for note in run.caveats))
        + (() if any(lead.cash_rates) else ("There is no cash rate, so none is subtracted.",)),
        tuple(standings.rows(field, runs, trials)),
        tuple(standings.findings(field, runs)),
        tried,
        trials,
        Decimal(0),
    )
