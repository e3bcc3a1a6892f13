"""Checks changed settings and keys before a running daemon restarts on them."""

from steward.agents.user.mind import UserFunctions
from steward.broker.protocol import BrokerUnavailable
from steward.day.factor_file import read_factor_file
from steward.day.live import alpaca_keys, check_account, check_home, open_connections
from steward.day.minds import daily_mind
from steward.errors import InputError
from steward.home import Home
from steward.journal.database import Journal
from steward.journal.provenance import read_provenance
from steward.market.clock import Clock
from steward.operations.doctor import CheckStatus, check_models
from steward.scheduler.notifier import destinations, ping_url
from steward.shadows.minds import check_shadow


def check_restart(running: Home, changed: Home, journal: Journal, clock: Clock) -> None:
    """Raises InputError for whatever would stop `changed` from starting, or from trading.

    `changed` has the settings and keys as they are on disk now.
    """
    settings, bound = changed.settings, read_provenance(journal)
    check_home(changed, bound)
    connections = open_connections(changed, clock)
    daily_mind(changed, journal)
    for shadow in settings.enabled_shadows():
        check_shadow(changed, shadow)
    destinations(changed.environ, settings.notifications)
    ping_url(changed.environ)
    if settings.desks.factor_file:
        read_factor_file(settings.desks.factor_file)
    UserFunctions().check(settings.desk, settings.desks)
    if alpaca_keys(changed):
        try:
            check_account(changed, bound, connections.broker.account().id)
        except BrokerUnavailable as error:
            raise InputError(f"The account cannot be opened: {error}") from None
    before = running.settings.mind, running.settings.models, running.environ
    # Only after a change, since it pays for a call to each model.
    if (settings.mind, settings.models, changed.environ) != before:
        outcome = check_models(changed, clock)
        if not isinstance(outcome, str) and outcome.verdict is CheckStatus.FAILED:
            raise InputError(f"{outcome.detail}. {outcome.fix}")
