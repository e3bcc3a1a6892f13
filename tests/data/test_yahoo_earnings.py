from datetime import UTC, date, datetime

from steward.data.live import SourceClients
from steward.data.settings import SourceSettings
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.evidence import EarningsDate, ReportTiming
from tests.support.sources import SourceServer
from tests.support.yahoo import YahooSession, calendar_reply

NOW, REPORT = datetime(2025, 4, 10, 15, tzinfo=UTC), datetime(2025, 5, 1, 20, 30, tzinfo=UTC)
EVENT = {"earningsDate": [int(REPORT.timestamp())]}
EXPECTED = [EarningsDate(date(2025, 5, 1), ReportTiming.AFTER_CLOSE)]


def test_dates_come_through_yfinance_unless_switched_off(tmp_path):
    clock = SimulatedClock(NOW)
    clients = SourceClients(SourceSettings(), clock, tmp_path)
    switched_off = SourceClients(SourceSettings(earnings_calendar=False), clock, tmp_path)
    with YahooSession() as session:
        session.earnings["ABC"] = EVENT
        yahoo = clients.yahoo(Calendar(), session)
        source = clients.earnings(Calendar(), yahoo)
        assert source.report_dates("ABC", NOW.date(), NOW) == EXPECTED
        assert source.report_dates("XYZ", NOW.date(), NOW) == []
        assert switched_off.earnings(Calendar(), yahoo) is None


def test_another_server_can_answer(tmp_path):
    with SourceServer() as server:
        server.pages["/ABC"] = calendar_reply(EVENT)
        settings = SourceSettings(earnings_calendar_url=server.url)
        source = SourceClients(settings, SimulatedClock(NOW), tmp_path).earnings(Calendar(), None)
        assert source.report_dates("ABC", NOW.date(), NOW) == EXPECTED
        assert source.report_dates("XYZ", NOW.date(), NOW) == []
