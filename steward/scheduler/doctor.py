"""Tries everything that `run` will need, and places no order."""

import json
import shutil
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import partial

from steward.broker.protocol import BrokerUnavailable
from steward.committed_prompts import load_prompts
from steward.core.arithmetic import shares_for_risk, shares_for_weight
from steward.core.instruments import UNKNOWN_SECTOR
from steward.day.writer.first_start import describe
from steward.errors import InputError, SourceDown
from steward.evolution.repository import Repository
from steward.home import Home
from steward.market.calendar import Calendar
from steward.market.clock import Clock
from steward.market.indicators import chart
from steward.market.sources import CompanySource, MacroSource
from steward.memory.journal import JournalUnavailable
from steward.memory.provenance import Provenance, read_provenance, read_pulse
from steward.memory.records import MindKind, Snapshot
from steward.scheduler.bulletin import Bulletin
from steward.scheduler.instructions import read_restrictions
from steward.scheduler.notifier import NOTIFY_URLS, destinations, ping_url
from steward.scheduler.venue import Venue, alpaca_keys, check_account, check_home, open_venue

_LEAST_FREE_BYTES = 500_000_000
_CALENDAR_NOTICE = timedelta(days=45)
_ATR_BARS = 40
_MANY_NAMES = 0.1
"""Of the universe."""
_NETWORK = "Check this machine's connection, and try again."
_PROBE_SCHEMA = {
    "title": "Ready",
    "type": "object",
    "properties": {"ready": {"type": "boolean"}},
    "required": ["ready"],
    "additionalProperties": False,
}


class Verdict(StrEnum):
    OK = "ok"
    OFF = "off"
    """Optional, and not set up."""
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    verdict: Verdict
    detail: str
    fix: str = ""


Finding = str | tuple[Verdict, str, str]
"""What is well, or else a verdict, its detail and the fix."""
_Trial = tuple[str, Callable[[], Finding], str]


def examine(
    home: Home, clock: Clock, notify: bool = False, yahoo_session: object | None = None
) -> list[Check]:
    """With `notify`, each address gets a message. Tests must pass a local `yahoo_session`."""
    checks = [
        _check("settings", lambda: _settings(home, clock)),
        _check("disk", lambda: _disk(home)),
        _check("journal", lambda: _journal(home), "Free some space, or close what has it locked."),
        _check("git", lambda: _git(home, clock)),
    ]
    if checks[0].verdict is Verdict.FAILED:
        return checks
    trials: list[_Trial] = []
    try:
        venue = open_venue(home, clock, yahoo_session)
    except InputError as error:
        checks.append(_refused("account", error))
    else:
        bound, pulse, left = (
            _recorded(home) if checks[2].verdict is Verdict.OK else (None, None, set())
        )
        checks.append(_check("account", lambda: _account(home, venue, bound), _NETWORK))
        if checks[-1].verdict is Verdict.OK:
            if pulse is None and alpaca_keys(home):
                trials.append(("first start", lambda: _first_start(venue, left), _NETWORK))
            trials.append(("holdings", lambda: _holdings(home, venue, pulse), _NETWORK))
            trials.append(("account size", lambda: _size(home, venue, pulse, clock), _NETWORK))
        trials += _source_trials(home, venue, clock)
    trials.append(("models", lambda: _models(home, clock), ""))
    trials.append(("notifications", lambda: _notifications(home, notify), ""))
    with ThreadPoolExecutor(16) as threads:
        return checks + list(threads.map(lambda trial: _check(*trial), trials))


def _check(name: str, trial: Callable[[], Finding], fix: str = "") -> Check:
    try:
        found = trial()
    except InputError as error:
        return _refused(name, error)
    except (SourceDown, BrokerUnavailable, JournalUnavailable) as error:
        return _refused(name, error, fix)
    return Check(name, Verdict.OK, found) if isinstance(found, str) else Check(name, *found)


def _refused(name: str, error: Exception, fix: str = "") -> Check:
    """Our messages give the cause in their first sentence, and the fix, if they know it, after."""
    cause, _, own_fix = str(error).partition(". ")
    return Check(name, Verdict.FAILED, cause.rstrip("."), own_fix or fix or "Correct it.")


def _settings(home: Home, clock: Clock) -> Finding:
    settings, keyed = home.settings, "ALPACA_API_KEY" in home.environ
    calendar = Calendar(settings.market.exchange)
    try:
        calendar.session(calendar.day_of(clock.now()) + _CALENDAR_NOTICE)
    except InputError:
        # Some exchanges' holidays are published a year at a time, and no tick works without them.
        detail = f"the {calendar.exchange} calendar ends within {_CALENDAR_NOTICE.days} days"
        return Verdict.WARNING, detail, "Upgrade the exchange_calendars package."
    broker = "Alpaca" if keyed else "no Alpaca keys"
    return f"{settings.mind} minds, {settings.desk} desk, {settings.market.exchange}, {broker}"


def _disk(home: Home) -> Finding:
    path = home.path.absolute()
    free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free
    if free < _LEAST_FREE_BYTES:
        fix = f"Free some space. {home.cache} can be deleted at any time."
        return Verdict.FAILED, f"only {free / 1e6:,.0f} MB free", fix
    return f"{free / 1e9:,.1f} GB free"


def _journal(home: Home) -> Finding:
    if not home.exists:
        return Verdict.WARNING, f"there is no home at {home.path}", "`steward init` makes one."
    with home.journal() as journal:
        journal.set_state("doctor", "writable")
    return f"writable, {home.journal_path.stat().st_size / 1e6:,.1f} MB"


def _recorded(home: Home) -> tuple[Provenance | None, Snapshot | None, set[str]]:
    """The account that the home is bound to, its last tick, and what is left to the owner."""
    with home.journal() as journal:
        left = set(read_restrictions(journal).left_to_owner)
        return read_provenance(journal), read_pulse(journal), left


def _git(home: Home, clock: Clock) -> Finding:
    if shutil.which("git") is None:
        return Verdict.FAILED, "git is not installed", "Install it, and put it on the PATH."
    load_prompts(home.prompts)
    if faults := Repository(home.prompts, clock).faults():
        return Verdict.WARNING, "; ".join(faults), f"See `git status` in {home.prompts}."
    return "the committed prompts load"


def _account(home: Home, venue: Venue, bound: Provenance | None) -> Finding:
    check_home(home, bound)
    if alpaca_keys(home) is None:
        return venue.name  # A look at it would play its orders, behind the daemon's back.
    account = venue.broker.account()
    check_account(home, bound, account.id)
    if account.cash is None or not account.equity:
        return Verdict.FAILED, "it shows no cash or no equity", "Look at Alpaca's paper dashboard."
    return f"{venue.name}, equity {account.equity:,.2f}"


def _first_start(venue: Venue, left: set[str]) -> Finding:
    lines = describe(
        [position for position in venue.broker.positions() if position.symbol not in left],
        [order for order in venue.broker.open_orders() if order.ticket.symbol not in left],
    )
    if lines:
        fix = "To keep a symbol out of this: `steward holding leave SYMBOL --reason WHY`."
        return Verdict.WARNING, " ".join(lines), fix
    kept = f"; left to the owner: {', '.join(sorted(left))}" if left else ""
    return f"nothing to adopt or cancel{kept}"


def _holdings(home: Home, venue: Venue, pulse: Snapshot | None) -> Finding:
    """What the last tick set apart, and what Alpaca shows now with no price or as untradable."""
    known = pulse.positions if pulse else ()
    held = {p.symbol for p in known}
    troubles = {p.symbol: f"is set apart ({p.set_apart.rstrip('.')})" for p in known if p.set_apart}
    if alpaca_keys(home):
        positions = venue.broker.positions()
        held = {p.symbol for p in positions}
        for p in positions:
            faults = {
                "has no price": not p.mark,
                "cannot be traded": not venue.broker.is_tradable(p.symbol),
            }
            if any(faults.values()):
                troubles[p.symbol] = " and ".join(text for text, so in faults.items() if so)
    if troubles:
        detail = "; ".join(f"{symbol} {what}" for symbol, what in sorted(troubles.items()))
        fix = "Such a holding is set apart, and the rest trades on. See `steward holding`."
        return Verdict.WARNING, detail, fix
    return f"{len(held)} held, none set apart" if held else "nothing is held"


def _size(home: Home, venue: Venue, pulse: Snapshot | None, clock: Clock) -> Finding:
    """Warns if one share, or one board lot, of many names is more than a position may be."""
    settings, instruments = home.settings, venue.sources.instruments
    account = venue.broker.account() if alpaca_keys(home) else pulse
    equity = float((account.equity or 0) if account else settings.simulation.starting_cash)
    limits, calendar = settings.limits, Calendar(settings.market.exchange)
    previous = calendar.session_before(calendar.day_of(clock.now())).day
    bars = venue.sources.bars.bars(sorted(instruments), previous, _ATR_BARS)
    charts = [chart(symbol, series.adjusted()) for symbol, series in bars.items() if len(series)]
    too_large = []
    for each in sorted(charts, key=lambda each: -each.close):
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
    return Verdict.WARNING, detail, fix


def _source_trials(home: Home, venue: Venue, clock: Clock) -> Iterator[_Trial]:
    sources, now = venue.sources, clock.now()

    def count(read: Callable[..., Sized]) -> Finding:
        return f"{len(read(now - timedelta(days=3), now))} items in three days"

    yield "universe", lambda: _universe(home, venue), ""
    yield "prices", lambda: _prices(home, venue, clock), _NETWORK
    fix = "If it stays down, take it out of sources.{}."
    for feed in sources.news:
        yield f"news: {feed.name}", partial(count, feed.headlines), fix.format("feeds")
    for social in sources.social:
        yield f"social: {social.name}", partial(count, social.posts), fix.format("social_feeds")
    yield "macro", lambda: _macro(sources.macro, clock), f"Check FRED_API_KEY. {_NETWORK}"
    stock = next((s for s, about in sources.instruments.items() if not about.is_fund), "AAPL")
    fix = f"Check EDGAR_USER_AGENT. {_NETWORK}"
    yield "filings", lambda: _filings(sources.companies, stock, clock), fix


def _universe(home: Home, venue: Venue) -> Finding:
    instruments = venue.sources.instruments
    if unknown := [s for s, about in instruments.items() if about.sector == UNKNOWN_SECTOR]:
        detail = f"{len(unknown)} with no sector share one sector cap: {', '.join(unknown[:5])}"
        return Verdict.WARNING, detail, f"List them under symbol,sector in {home.symbols_path}."
    return f"{len(instruments)} symbols"


def _prices(home: Home, venue: Venue, clock: Clock) -> Finding:
    market = home.settings.market
    calendar, symbol = Calendar(market.exchange), market.benchmark_symbol
    previous = calendar.session_before(calendar.day_of(clock.now())).day
    bars = venue.sources.bars.bars([symbol], previous, 5).get(symbol)
    if not bars or bars.day(-1) != previous or symbol not in venue.quotes.quotes([symbol]):
        fix = "Check market.benchmark, and this machine's date."
        return Verdict.FAILED, f"{symbol} has no quote, or no bar for {previous}", fix
    return f"{symbol} has a quote, and bars through {previous}"


def _macro(macro: MacroSource | None, clock: Clock) -> Finding:
    if macro is None:
        return Verdict.OFF, "the macro analyst has no series", "Set FRED_API_KEY, which is free."
    macro.series("DGS10", clock.now(), 1)
    return "FRED answers"


def _filings(companies: CompanySource | None, symbol: str, clock: Clock) -> Finding:
    if companies is None:
        fix = 'Set EDGAR_USER_AGENT, like "Example Research ops@example.com".'
        return Verdict.OFF, "no filings are read", fix
    companies.filings(symbol, clock.now() - timedelta(days=1), clock.now())
    return "EDGAR answers"


def _models(home: Home, clock: Clock) -> Finding:
    """One short call to each model in use, charged to research."""
    if home.settings.mind is MindKind.RULE:
        return Verdict.OFF, "rules fill every role", 'Set mind = "model" to use language models.'
    from steward.agents.desks.catalogue import ROLES
    from steward.llm.client import ModelClient
    from steward.llm.ledgers import research_budget
    from steward.llm.request import Request
    from steward.scheduler.minds import check_ready

    models = home.settings.models
    check_ready(models, home.environ)
    budget = research_budget(models, home.path, clock, "doctor")
    client = ModelClient(models, home.environ, budget, seconds=120)
    efforts = dict(models.config_for(role)[:2] for role in ROLES.values())
    question = "Say whether you are ready.", "Ready?", json.dumps(_PROBE_SCHEMA)
    for model, effort in efforts.items():
        reply = client.send(Request("doctor", False, models.provider, model, effort, 64, *question))
        if reply.error:
            fix = "Check the key, its credit, and the names under [models]."
            return Verdict.FAILED, f"{model}: {reply.error}", fix
    return f"{', '.join(efforts)} answered"


def _notifications(home: Home, send: bool) -> Finding:
    ping_url(home.environ)
    if not (found := destinations(home.environ, home.settings.notifications)):
        return Verdict.OFF, "alerts reach only the log", f"Set {NOTIFY_URLS} to Apprise addresses."
    if not send:
        return f"{len(found)} well formed; --notify sends each a message"
    trial = Bulletin("Steward: test", "Notifications reach this address.", is_alert=False)
    if failed := [each.name for each in found if not each.send(trial)]:
        return Verdict.FAILED, f"not delivered to {', '.join(failed)}", "Check it and its token."
    return f"delivered to {len(found)}"
