"""Tries everything that `run` will need, for `doctor`. It places no order."""

import shutil
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from steward.agents.desks.catalogue import user_sources
from steward.agents.models.costs import context_needed
from steward.agents.user.mind import UserFunctions
from steward.broker.protocol import BrokerUnavailable
from steward.committed_prompts import load_prompts
from steward.core.arithmetic import shares_for_risk, shares_for_weight
from steward.core.instruments import UNKNOWN_SECTOR
from steward.data.alpaca_news import AlpacaNews
from steward.day.live import (
    LiveConnections,
    alpaca_keys,
    check_account,
    check_home,
    open_connections,
)
from steward.day.minds import check_ready
from steward.errors import InputError, SourceDown
from steward.evolution.repository import Repository
from steward.execution.first_start import describe
from steward.home import Home
from steward.journal.commands import read_restrictions
from steward.journal.database import JournalUnavailable
from steward.journal.integrity import check_whole
from steward.journal.provenance import Provenance, read_last_snapshot, read_provenance
from steward.journal.records import MindKind, Snapshot
from steward.journal.schema import older_schema
from steward.llm.client import ModelClient
from steward.llm.ledgers import research_budget
from steward.llm.probe import probe_fault, probe_request
from steward.llm.settings import ModelSettings
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.indicators import compute_charts
from steward.market.sources import CompanySource, MacroSource
from steward.scheduler.lasting_trouble import LEAST_FREE_BYTES, free_bytes
from steward.scheduler.notifications import Notification
from steward.scheduler.notifier import NOTIFY_URLS, destinations, ping_url
from steward.shadows.minds import check_shadow
from steward.shadows.settings import Shadow

_CALENDAR_NOTICE = timedelta(days=45)
_ATR_BARS = 40
_MANY_NAMES = 0.1
"""Of the universe."""
_NETWORK = "Check this machine's connection, and try again."


class CheckStatus(StrEnum):
    OK = "ok"
    OFF = "off"
    """Optional, and not set up."""
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class DoctorCheck:
    name: str
    verdict: CheckStatus
    detail: str
    fix: str = ""


class Finding(NamedTuple):
    verdict: CheckStatus
    detail: str
    fix: str


_off = partial(Finding, CheckStatus.OFF)
_warning = partial(Finding, CheckStatus.WARNING)
_failed = partial(Finding, CheckStatus.FAILED)

CheckOutcome = str | Finding
"""Text says what is well."""
_Trial = tuple[str, Callable[[], CheckOutcome], str]


def examine(
    home: Home, clock: Clock, notify: bool = False, yahoo_session: object | None = None
) -> list[DoctorCheck]:
    """With `notify`, each address gets a message. Tests must pass a local `yahoo_session`."""
    checks = [
        _check("settings", lambda: _settings(home, clock)),
        _check("disk", lambda: _disk(home)),
        _check("journal", lambda: _journal(home), "Free some space, or close what has it locked."),
        _check("git", lambda: _git(home, clock)),
    ]
    if checks[0].verdict is CheckStatus.FAILED:
        return checks
    trials: list[_Trial] = []
    try:
        connections = open_connections(home, clock, yahoo_session)
    except InputError as error:
        checks.append(_refused("account", error))
    else:
        bound, snapshot, left = (
            _recorded(home) if checks[2].verdict is CheckStatus.OK else (None, None, set())
        )
        checks.append(_check("account", lambda: _account(home, connections, bound), _NETWORK))
        if checks[-1].verdict is CheckStatus.OK:
            if snapshot is None and alpaca_keys(home):
                trials.append(("first start", lambda: _first_start(connections, left), _NETWORK))
            trials.append(("holdings", lambda: _holdings(home, connections, snapshot), _NETWORK))
            size = partial(_size, home, connections, snapshot, clock)
            trials.append(("account size", size, _NETWORK))
        trials += _source_trials(home, connections, clock)
    if user_sources(home.settings.desk, home.settings.desks):
        trials.append(("desk", lambda: _desk(home), ""))
    trials.append(("models", lambda: check_models(home, clock), ""))
    for shadow in home.settings.enabled_shadows():
        trials.append((f"shadow {shadow.name}", partial(_shadow, home, shadow, clock), ""))
    trials.append(("notifications", lambda: _notifications(home, notify), ""))
    with ThreadPoolExecutor(16) as threads:
        return checks + list(threads.map(lambda trial: _check(*trial), trials))


def _check(name: str, trial: Callable[[], CheckOutcome], fix: str = "") -> DoctorCheck:
    try:
        found = trial()
    except InputError as error:
        return _refused(name, error)
    except (SourceDown, BrokerUnavailable, JournalUnavailable) as error:
        return _refused(name, error, fix)
    if isinstance(found, str):
        return DoctorCheck(name, CheckStatus.OK, found)
    return DoctorCheck(name, *found)


def _refused(name: str, error: Exception, fix: str = "") -> DoctorCheck:
    """Our messages give the cause in their first sentence, and the fix, if they know it, after."""
    cause, _, own_fix = str(error).partition(". ")
    return DoctorCheck(name, CheckStatus.FAILED, cause.rstrip("."), own_fix or fix or "Correct it.")


def _settings(home: Home, clock: Clock) -> CheckOutcome:
    settings, keyed = home.settings, "ALPACA_API_KEY" in home.environ
    calendar = Calendar(settings.market.exchange)
    try:
        calendar.session(calendar.day_of(clock.now()) + _CALENDAR_NOTICE)
    except InputError:
        # Some exchanges' holidays are published a year at a time, and no tick works without them.
        detail = f"the {calendar.exchange} calendar ends within {_CALENDAR_NOTICE.days} days"
        return _warning(detail, "Upgrade the exchange_calendars package.")
    broker = "Alpaca" if keyed else "no Alpaca keys"
    return f"{settings.mind} minds, {settings.desk} desk, {settings.market.exchange}, {broker}"


def _desk(home: Home) -> CheckOutcome:
    """Imports the user's code and reads the user's tables. No function is called."""
    desk, desks = home.settings.desk, home.settings.desks
    roles = UserFunctions().check(desk, desks)
    loaded = f"{', '.join(user_sources(desk, desks).values())} loaded"
    return loaded + (f", with the roles {', '.join(roles)}" if roles else "")


def _disk(home: Home) -> CheckOutcome:
    free = free_bytes(home.path)
    if free < LEAST_FREE_BYTES:
        fix = f"Free some space. {home.cache} can be deleted at any time."
        return _failed(f"only {free / 1e6:,.0f} MB free", fix)
    return f"{free / 1e9:,.1f} GB free"


def _journal(home: Home) -> CheckOutcome:
    home.check_journal_not_deleted()
    if not home.exists:
        return _warning(f"there is no home at {home.path}", "`steward init` makes one.")
    schema = older_schema(home.journal_path)
    with home.journal() as journal:
        check_whole(home.journal_path)
        journal.set_state("doctor", "writable")
    found = f"intact and writable, {home.journal_path.stat().st_size / 1e6:,.1f} MB"
    if schema and (backup := max(home.backups.glob(f"schema-{schema}-*"), default=None)):
        found += f"; migrated just now, and the home as it was is in {backup}"
    return found


def _recorded(home: Home) -> tuple[Provenance | None, Snapshot | None, set[str]]:
    """The account that the home is bound to, its last tick, and what is left to the owner."""
    with home.journal() as journal:
        left = set(read_restrictions(journal).left_to_owner)
        return read_provenance(journal), read_last_snapshot(journal), left


def _git(home: Home, clock: Clock) -> CheckOutcome:
    if shutil.which("git") is None:
        return _failed("git is not installed", "Install it, and put it on the PATH.")
    load_prompts(home.prompts)
    if faults := Repository(home.prompts, clock).faults():
        return _warning("; ".join(faults), f"See `git status` in {home.prompts}.")
    return "the committed prompts load"


def _account(home: Home, connections: LiveConnections, bound: Provenance | None) -> CheckOutcome:
    check_home(home, bound)
    if alpaca_keys(home) is None:
        return connections.name  # A look at it would play its orders, behind the daemon's back.
    account = connections.broker.account()
    check_account(home, bound, account.id)
    if account.cash is None or not account.equity:
        return _failed("it shows no cash or no equity", "Look at Alpaca's paper dashboard.")
    return f"{connections.name}, equity {account.equity:,.2f}"


def _first_start(connections: LiveConnections, left: set[str]) -> CheckOutcome:
    lines = describe(
        [position for position in connections.broker.positions() if position.symbol not in left],
        [order for order in connections.broker.open_orders() if order.ticket.symbol not in left],
    )
    if lines:
        fix = "To keep a symbol out of this: `steward holding leave SYMBOL --reason WHY`."
        return _warning(" ".join(lines), fix)
    kept = f"; left to the owner: {', '.join(sorted(left))}" if left else ""
    return f"nothing to adopt or cancel{kept}"


def _holdings(home: Home, connections: LiveConnections, snapshot: Snapshot | None) -> CheckOutcome:
    """What the last tick set apart, and what Alpaca shows now with no price or as untradable."""
    known = snapshot.positions if snapshot else ()
    held = {p.symbol for p in known}
    problems = {p.symbol: f"is set apart ({p.set_apart.rstrip('.')})" for p in known if p.set_apart}
    if alpaca_keys(home):
        positions = connections.broker.positions()
        held = {p.symbol for p in positions}
        for p in positions:
            faults = {
                "has no price": not p.mark,
                "cannot be traded": not connections.broker.is_tradable(p.symbol),
            }
            if any(faults.values()):
                problems[p.symbol] = " and ".join(text for text, so in faults.items() if so)
    if problems:
        detail = "; ".join(f"{symbol} {what}" for symbol, what in sorted(problems.items()))
        fix = "Such a holding is set apart, and the rest trades on. See `steward holding`."
        return _warning(detail, fix)
    return f"{len(held)} held, none set apart" if held else "nothing is held"


def _size(
    home: Home, connections: LiveConnections, snapshot: Snapshot | None, clock: Clock
) -> CheckOutcome:
    """Warns if one share, or one board lot, of many names is more than a position may be."""
    settings, instruments = home.settings, connections.sources.instruments
    account = connections.broker.account() if alpaca_keys(home) else snapshot
    equity = float((account.equity or 0) if account else settings.simulation.starting_cash)
    limits, calendar = settings.limits, Calendar(settings.market.exchange)
    previous = calendar.session_before(calendar.day_of(clock.now())).day
    bars = connections.sources.bars.bars(sorted(instruments), previous, _ATR_BARS)
    charts = compute_charts({s: series.adjusted() for s, series in bars.items() if len(series)})
    too_large = []
    for each in sorted(charts.values(), key=lambda each: -each.close):
        most = shares_for_weight(limits.max_name_weight, equity, each.close)
        if each.atr14:
            distance = limits.stop_atr * each.atr14
            most = min(most, shares_for_risk(limits.risk_per_position, equity, distance))
        if most < instruments[each.symbol].lot:
            too_large.append(each.symbol)
    if not too_large or len(too_large) < _MANY_NAMES * len(charts):
        return f"{equity:,.0f} can buy {len(charts) - len(too_large)} of {len(charts)} symbols"
    unit = "board lot" if settings.market.conventions.lot > 1 else "share"
    detail = (
        f"{equity:,.0f} is too small for {len(too_large)} of {len(charts)} symbols, such as "
        f"{', '.join(too_large[:5])}: one {unit} risks more than the "
        f"{limits.risk_per_position * equity:,.2f} that a position may, or passes the cap on a name"
    )
    fix = "They will not be bought. Use a larger account, or take them out of market.universe."
    return _warning(detail, fix)


def _source_trials(home: Home, connections: LiveConnections, clock: Clock) -> Iterator[_Trial]:
    sources, now = connections.sources, clock.now()

    def count(read: Callable[..., Sized], hours: int = 72) -> CheckOutcome:
        return f"{len(read(now - timedelta(hours=hours), now))} items in {hours} hours"

    yield "universe", lambda: _universe(home, connections), ""
    yield "prices", lambda: _prices(home, connections, clock), _NETWORK
    fix = "If it stays down, take it out of sources.{}."
    alpaca_fix = "If it stays down, set sources.alpaca_news = false."
    for news in sources.news:
        news_fix = alpaca_fix if isinstance(news, AlpacaNews) else fix.format("feeds")
        # Three days of Alpaca's news can be more than a step ever asks for.
        hours = 24 if isinstance(news, AlpacaNews) else 72
        yield f"news: {news.name}", partial(count, news.headlines, hours), news_fix
    for social in sources.social:
        yield f"social: {social.name}", partial(count, social.posts), fix.format("social_feeds")
    yield "macro", lambda: _macro(sources.macro, clock), f"Check FRED_API_KEY. {_NETWORK}"
    stock = next((s for s, about in sources.instruments.items() if not about.is_fund), "AAPL")
    fix = f"Check EDGAR_USER_AGENT. {_NETWORK}"
    yield "filings", lambda: _filings(sources.companies, stock, clock), fix


def _universe(home: Home, connections: LiveConnections) -> CheckOutcome:
    instruments = connections.sources.instruments
    if unknown := [s for s, about in instruments.items() if about.sector == UNKNOWN_SECTOR]:
        detail = f"{len(unknown)} with no sector share one sector cap: {', '.join(unknown[:5])}"
        return _warning(detail, f"List them under symbol,sector in {home.symbols_path}.")
    return f"{len(instruments)} symbols"


def _prices(home: Home, connections: LiveConnections, clock: Clock) -> CheckOutcome:
    market = home.settings.market
    calendar, symbol = Calendar(market.exchange), market.benchmark_symbol
    previous = calendar.session_before(calendar.day_of(clock.now())).day
    bars = connections.sources.bars.bars([symbol], previous, 5).get(symbol)
    if not bars or bars.day(-1) != previous or symbol not in connections.quotes.quotes([symbol]):
        fix = "Check market.benchmark, and this machine's date."
        return _failed(f"{symbol} has no quote, or no bar for {previous}", fix)
    return f"{symbol} has a quote, and bars through {previous}"


def _macro(macro: MacroSource | None, clock: Clock) -> CheckOutcome:
    if macro is None:
        return _off("the macro analyst has no series", "Set FRED_API_KEY, which is free.")
    macro.series("DGS10", clock.now(), 1)
    return "FRED answers"


def _filings(companies: CompanySource | None, symbol: str, clock: Clock) -> CheckOutcome:
    if companies is None:
        fix = 'Set EDGAR_USER_AGENT, like "Example Research ops@example.com".'
        return _off("no filings are read", fix)
    companies.filings(symbol, clock.now() - timedelta(days=1), clock.now())
    return "EDGAR answers"


def check_models(home: Home, clock: Clock) -> CheckOutcome:
    """Sends each model in use a prompt as long as its longest real one, charged to research."""
    if home.settings.mind is MindKind.RULE:
        return _off("rules fill every role", 'Set mind = "model" to use language models.')
    return _probe(home, home.settings.models, clock)


def _shadow(home: Home, shadow: Shadow, clock: Clock) -> CheckOutcome:
    """Its models are tried only where the account's check has not tried them."""
    check_shadow(home, shadow)
    own, account = shadow.settings, home.settings
    about = f"{own.mind} minds, {own.desk} desk"
    if own.mind is MindKind.RULE and shadow.prompt_files:
        fix = f'Set mind = "model" under [shadows.{shadow.name}].'
        return _warning(f"{about}, and rules do not read its prompts", fix)
    if own.mind is MindKind.RULE:
        return about
    if (own.mind, own.models) == (account.mind, account.models):
        return f"{about}, the account's models"
    return _probe(home, own.models, clock)


def _probe(home: Home, models: ModelSettings, clock: Clock) -> CheckOutcome:
    check_ready(models, home.environ, *home.settings.of_each_account())
    budget = research_budget(models, home.path, clock, "doctor")
    client = ModelClient(models, home.environ, budget)
    read, faults, unmetered = [], [], []
    for config, tokens in context_needed(models).items():
        reply = client.send(probe_request(config, tokens, models))
        name = f"{config.model} at {config.provider}"
        read.append(f"{name} read {tokens:,} tokens")
        if fault := probe_fault(reply):
            faults.append(f"{name}: {fault}")
        elif reply.unmetered:
            unmetered.append(name)
    if faults:
        fix = "Check the key, its credit, the server's context, and the names under [models]."
        return _failed("; ".join(faults), fix)
    if unmetered:
        detail = f"no token counts from {', '.join(unmetered)}, so a cut prompt cannot be seen"
        return _warning(detail, "Give the server a context of 32,768 tokens.")
    return "; ".join(read)


def _notifications(home: Home, send: bool) -> CheckOutcome:
    ping_url(home.environ)
    if not (found := destinations(home.environ, home.settings.notifications)):
        return _off("alerts reach only the log", f"Set {NOTIFY_URLS} to Apprise addresses.")
    if not send:
        return f"{len(found)} well formed; --notify sends each a message"
    trial = Notification("Steward: test", "Notifications reach this address.", is_alert=False)
    if failed := [each.name for each in found if not each.send(trial)]:
        return _failed(f"not delivered to {', '.join(failed)}", "Check it and its token.")
    return f"delivered to {len(found)}"
