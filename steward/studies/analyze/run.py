"""Starts and lists analyses of one symbol, for the command line and the web console."""

import difflib
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from steward import __version__
from steward.agents.desks.catalogue import desk_of, role_named, user_sources
from steward.agents.inputs import DeskInputs, Evidence, Portfolio
from steward.agents.mind import Mind, RuleMind
from steward.agents.models.mind import ModelMind
from steward.agents.prompts import Prompts
from steward.agents.role import Role
from steward.agents.roles.earnings import EARNINGS, IN_FORCE_DAYS, EarningsBrief
from steward.agents.runner import UserMinds
from steward.agents.user.mind import UserFunctions, UserMind
from steward.committed_prompts import load_prompts
from steward.core.corporate_actions import ActionKind
from steward.data.files.folder import DataFolder
from steward.day.factor_file import read_factor_file
from steward.day.filings import filing_brief
from steward.day.gathering import SourceReader
from steward.day.minds import check_ready
from steward.day.simulation import open_data
from steward.day.source_health import SourceHealthLog
from steward.day.trader import universe
from steward.day.trader_settings import TraderSettings
from steward.errors import InputError
from steward.execution.view import fresh_prices
from steward.home_folder import HomeFolder
from steward.journal.database import document
from steward.journal.records import MindKind
from steward.llm.client import ModelClient
from steward.llm.endpoint import other_server
from steward.llm.ledgers import research_budget
from steward.market.calendar import Calendar
from steward.market.clock import Clock, WallClock
from steward.market.sources import QuoteSource, Sources
from steward.market.symbols import is_symbol, normal_symbol
from steward.market.tape import HistoricalTape
from steward.memory.layers import Memory
from steward.memory.recall import calibration
from steward.studies.analyze.result import (
    GENERATED,
    Analysis,
    AnalysisSpec,
    run_analysis,
    store,
    stored,
)


def analyze(
    home: HomeFolder[TraderSettings],
    symbol: str,
    *,
    data: Path | None = None,
    day: date | None = None,
    repeat: int = 0,
    clock: Clock | None = None,
) -> Analysis:
    """What the desk and mind in `home.settings` make of a symbol: the stored answer, or a new one.

    With `data`, as of the morning of `day`; without it, from the live sources as of now.
    """
    settings, clock, symbol = home.settings, clock or WallClock(), _symbol(symbol)
    calendar, health_log = Calendar(settings.market.exchange), SourceHealthLog(clock)
    if settings.desks.factor_file:
        read_factor_file(settings.desks.factor_file)
    functions = UserFunctions()
    functions.check(settings.desk, settings.desks)
    wanted = symbol, settings.market.benchmark_symbol
    if data is None:
        (sources, quotes), as_of, caveats = _live(home, symbol, day, clock), clock.now(), []
        quoted = fresh_prices(quotes, wanted, clock, settings.limits)
        prices = {each: round(price.mid, 4) for each, price in quoted.items()}
    else:
        folder = open_data(data, settings.market)
        as_of = _morning(folder, symbol, day, calendar, settings.morning_minutes)
        sources, prices = folder.sources(), _traded_at(folder, wanted, calendar, as_of)
        caveats = [GENERATED] if folder.generated else []
    instruments = universe(settings, sources.instruments) | {symbol: sources.instruments[symbol]}
    sources = replace(sources, instruments=instruments)
    reader = SourceReader(sources, calendar, settings, as_of, health_log)
    evidence = _evidence(reader, symbol)
    if not _spins_off(reader, symbol):
        evidence = replace(evidence, prices=prices)
    memory = Memory() if data else _calibration_memory(home, evidence.day)
    inputs = DeskInputs(evidence, Portfolio(settings.mandate), memory)
    reads = desk_of(settings.desk).reads_earnings and EARNINGS.name not in settings.desks.leave_out
    filing = _filing(reader, evidence) if reads else None
    caveats += [f"Unavailable: {h.source}: {h.detail}" for h in health_log.health if not h.ok]
    user_minds = partial(UserMind, functions, sources.bars.bars, calendar, settings.desks)
    return _answer(home, inputs, filing, repeat, clock, caveats, user_minds)


def stored_analyses(home: HomeFolder[TraderSettings], symbol: str | None = None) -> list[Analysis]:
    """The latest 200, newest first."""
    return stored(home.path, _symbol(symbol) if symbol else None)


def _answer(
    home: HomeFolder[TraderSettings],
    inputs: DeskInputs,
    filing: EarningsBrief | None,
    repeat: int,
    clock: Clock,
    caveats: list[str],
    user_minds: UserMinds,
) -> Analysis:
    settings, symbol = home.settings, inputs.evidence.shortlist[0]
    desk, paid = desk_of(settings.desk), settings.mind is MindKind.MODEL
    roles = (*desk.roles, *([EARNINGS] if filing else [])) if paid else ()
    prompts = load_prompts(home.prompts) if paid else Prompts.shipped()
    models = {role.name: settings.models.config_for(role).model for role in roles}
    version = _version(home, prompts, roles)
    spec = AnalysisSpec(
        symbol, desk.name, settings.desks, inputs, filing, settings.mind, models, version, repeat
    )
    earlier = next(iter(stored(home.path, symbol, spec.key, most=1)), None)
    if earlier and not earlier.failures and not user_sources(settings.desk, settings.desks):
        return replace(earlier, cached=True)
    analysis = run_analysis(
        spec, desk, _mind(home, prompts, clock), clock.now(), earlier, user_minds
    )
    asked = (role_named(call.role) for call in analysis.calls if call.cost)
    used = {*models.values(), *(settings.models.config_for(role).model for role in asked)}
    caveats = [*caveats, *_cutoff_caveats(settings, used, analysis.date)]
    analysis = replace(analysis, caveats=tuple(caveats))
    # What was paid for is kept even without a home, beside the ledger that counted it.
    if paid or home.is_set_up:
        try:
            store(analysis, home.path)
        except InputError as error:
            return replace(analysis, caveats=(*caveats, str(error)))
    return analysis


def _symbol(text: str) -> str:
    if not is_symbol(symbol := normal_symbol(text[:100])):
        raise InputError(f"{text[:40]!r} is not a symbol. Write it like AAPL, BRK-B or 0700.HK.")
    return symbol


def _morning(
    folder: DataFolder, symbol: str, day: date | None, calendar: Calendar, minutes: int
) -> datetime:
    """When the morning step would start on that day, or noon if the market is shut."""
    if (bars := folder.daily.get(symbol)) is None:
        near = difflib.get_close_matches(symbol, folder.daily, n=1)
        fix = f"Did you mean {near[0]}?" if near else "`steward data check` lists what it holds."
        raise InputError(f"{folder.path} has no prices for {symbol}. {fix}")
    first, last = bars.day(0) + timedelta(1), calendar.session_after(bars.day(-1)).day
    if not first <= (day := day or last) <= last:
        raise InputError(f"No prices lead up to {day} for {symbol}. Choose {first} to {last}.")
    if session := calendar.session(day):
        return session.open + timedelta(minutes=minutes)
    return datetime.combine(day, time(12), calendar.zone)


def _traded_at(
    folder: DataFolder, wanted: tuple[str, str], calendar: Calendar, as_of: datetime
) -> dict[str, float]:
    """The prices of a symbol and the benchmark, as a simulation has them, if they trade then."""
    tape = HistoricalTape(folder.daily, folder.intraday, calendar, seed=0, benchmark=wanted[1])
    return {
        symbol: round(trade.price, 4)
        for symbol in wanted
        if (trade := tape.last(symbol, as_of)) and trade.at == as_of
    }


def _spins_off(reader: SourceReader, symbol: str) -> bool:
    """The chart is then in the terms of the last close, and the price now would read as a fall."""
    bars = reader.sources.bars
    actions = reader.log.ask("splits", lambda: bars.corporate_actions([symbol], reader.day))
    return any(action.kind is ActionKind.SPIN_OFF for action in actions or ())


def _live(
    home: HomeFolder[TraderSettings], symbol: str, day: date | None, clock: Clock
) -> tuple[Sources, QuoteSource]:
    if day is not None:
        raise InputError("Live sources answer for today only. Add --data, or leave out --date.")
    if not home.is_set_up:
        raise InputError(
            f"There is no home at {home.path} to take live sources from. Give a data folder with "
            "--data, name your home with --home, or make one with `steward init`."
        )
    from steward.day.live import live_universe, open_connections

    market = home.settings.market.model_copy(update={"universe": (*live_universe(home), symbol)})
    widened = HomeFolder(home.path, lambda: home.settings.model_copy(update={"market": market}))
    connections = open_connections(widened, clock)
    return connections.sources, connections.quotes


def _evidence(reader: SourceReader, symbol: str) -> Evidence:
    """The morning's evidence about one symbol. The others' charts stay, for the factor's ranks."""
    evidence = reader.evidence([symbol])
    if symbol not in evidence.charts:
        down = "".join(
            f" ({h.detail})" for h in reader.log.health if h.source == "prices" and h.detail
        )
        day = reader.calendar.session_before(evidence.day).day
        raise InputError(
            f"There is no price of {symbol} for {day}{down}. Check the symbol and the source of "
            "prices."
        )
    headlines = tuple(
        replace(h, symbols=(symbol,)) if h.symbols else h
        for h in evidence.headlines
        if symbol in h.symbols or not h.symbols
    )
    posts = tuple(post for post in evidence.posts if symbol in post.symbols)
    return replace(evidence, shortlist=(symbol,), headlines=headlines, posts=posts)


def _calibration_memory(home: HomeFolder[TraderSettings], day: date) -> Memory:
    if not home.exists:
        return Memory()
    with home.journal() as journal:
        return Memory(calibration=calibration(journal, day)).without(home.settings.memory_off)


def _filing(reader: SourceReader, evidence: Evidence) -> EarningsBrief | None:
    symbol, now = evidence.shortlist[0], evidence.as_of
    if (source := reader.sources.companies) is None or symbol not in evidence.companies:
        return None
    since = now - timedelta(IN_FORCE_DAYS)
    filings = reader.log.ask("filings", lambda: source.filings(symbol, since, now))
    if not filings:
        return None
    about = evidence.instruments[symbol]
    return reader.log.ask(
        "filings", lambda: filing_brief(source, filings[-1], about, reader.calendar, now)
    )


def _version(
    home: HomeFolder[TraderSettings], prompts: Prompts, roles: tuple[Role[Any, Any], ...]
) -> str:
    """Hashes the models, prompts and server, so a stand-in's answer never passes for real."""
    models = home.settings.models
    server = models.kind_of(models.provider), other_server(models, home.environ)
    asked = [(*server, *models.config_key(role), prompts.text(role.name)) for role in roles]
    return document(repr((__version__, asked))).hash


def _mind(home: HomeFolder[TraderSettings], prompts: Prompts, clock: Clock) -> Mind:
    if home.settings.mind is MindKind.RULE:
        return RuleMind()
    models = home.settings.models
    check_ready(models, home.environ, home.settings)
    client = ModelClient(models, home.environ, research_budget(models, home.path, clock, "analyze"))
    return ModelMind(client, models, prompts)


def _cutoff_caveats(settings: TraderSettings, models: set[str], day: date) -> list[str]:
    cutoffs = {model: settings.models.cutoff(model) for model in sorted(models)}
    return [
        f"{model} was trained on data through {cutoff}, so it may know what followed."
        for model, cutoff in cutoffs.items()
        if cutoff and day <= cutoff
    ]
