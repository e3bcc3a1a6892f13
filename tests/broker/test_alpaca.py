import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import requests
from alpaca.trading.client import TradingClient

from steward.broker.alpaca import AlpacaBroker
from steward.broker.protocol import (
    ActivityKind,
    BrokerUnavailable,
    OrderExists,
    OrderRefused,
    Position,
)
from steward.core.orders import OrderStatus, OrderType
from steward.data.alpaca_client import permitted_url
from steward.data.settings import PAPER_URL, AlpacaSettings
from steward.errors import InputError
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.corporate_events import owner_replaces
from tests.support.environment import real_data
from tests.support.trading import Market, buy, cleared, flat, sell

ENTRY = cleared("entry", buy("A", 10, 101, 95))


@pytest.fixture
def server():
    market = Market({"A": [flat(100)] * 2})
    with AlpacaServer(market.broker, market.clock, market.calendar) as server:
        yield server


def wire_order(name, **fields):
    return {
        "id": f"id-{name}",
        "client_order_id": name,
        "submitted_at": "2024-03-04T14:31:00.123456789Z",
        "symbol": "A",
        "side": "sell",
        "type": "market",
        "qty": "10",
        "status": "new",
        "time_in_force": "gtc",
    } | fields


@pytest.mark.parametrize(
    "url",
    [
        "https://api.alpaca.markets",
        "http://paper-api.alpaca.markets",
        "https://paper-api.alpaca.markets.example.invalid",
        "https://paper-api.alpaca.markets:hunter2@example.invalid",
        "https://example.invalid/paper-api.alpaca.markets",
        "https://example.invalid\\@paper-api.alpaca.markets",
        "https://pаper-api.alpaca.markets",
        "http://127.0.0.1.example.invalid",
        "http://localhost:80@example.invalid",
        "http://127.0.0.999",
        "",
    ],
)
def test_any_address_but_paper_or_loopback_is_refused_before_a_client_exists(url):
    with pytest.raises(InputError, match="paper accounts only") as error:
        AlpacaBroker(KEY, SECRET, AlpacaSettings(trading_url=url))
    assert "hunter2" not in str(error.value)


def test_the_address_may_be_pasted_as_the_dashboard_shows_it():
    assert permitted_url(" https://Paper-API.alpaca.markets/v2/\n", PAPER_URL) == PAPER_URL
    assert permitted_url("http://[::1]:8000/", PAPER_URL) == "http://[::1]:8000"


def test_neither_a_redirect_nor_a_proxy_takes_a_request_elsewhere(server, monkeypatch):
    with AlpacaServer(server.broker, server.clock, server.calendar) as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        server.inject(status=307, headers={"Location": f"{elsewhere.url}/v2/orders"})
        with pytest.raises(BrokerUnavailable, match="redirect"):
            server.client().submit(ENTRY)
        assert elsewhere.requests == []


def test_bad_keys_are_told_apart_and_never_shown(server):
    settings = AlpacaSettings(trading_url=server.url)
    with pytest.raises(BrokerUnavailable, match=r"refused the keys \(401\)"):
        AlpacaBroker(KEY, "wrong", settings).submit(ENTRY)
    with pytest.raises(InputError, match="ALPACA_SECRET_KEY") as error:
        AlpacaBroker(KEY, f"{SECRET}\nmore", settings)
    assert SECRET not in str(error.value)
    server.inject(status=500, body={"message": f"bad header {SECRET}"})
    with pytest.raises(BrokerUnavailable, match=r"bad header \[key\]"):
        AlpacaBroker(KEY, f"{SECRET}\n", settings).account()


@pytest.mark.parametrize("status", [504, 500, 429, None])
def test_a_lost_acknowledgement_is_not_resent_and_one_order_results(server, status):
    broker = server.client()
    server.inject("POST", status, b"<html>", processed=True)
    with pytest.raises(BrokerUnavailable):
        broker.submit(ENTRY)
    assert len(server.requests) == 1
    assert [order.status for order in broker.submit(ENTRY)] == [
        OrderStatus.FILLED,
        OrderStatus.WORKING,
    ]
    assert len(server.broker.executions) == 1


def test_a_second_sending_refused_for_another_reason_still_returns_the_first(server):
    broker = server.client()
    first = broker.submit(ENTRY)
    server.inject("POST", 403, {"code": 40310000, "message": "insufficient buying power"})
    assert broker.submit(ENTRY) == first


@pytest.mark.parametrize("fault", [{"stall": True}, {"drip": True}])
def test_a_stalled_or_dripping_reply_meets_a_deadline(server, fault):
    server.inject(**fault)
    with pytest.raises(BrokerUnavailable, match="did not answer within"):
        server.client(timeout_seconds=0.1).account()


@pytest.mark.parametrize(
    ("status", "body"),
    [(404, b"<html>"), (404, {"message": "no route"}), (200, b"<html>"), (200, b""), (200, {})],
)
def test_an_unclear_reply_never_reads_as_no_order_or_no_position(server, status, body):
    broker = server.client()
    server.inject(status=status, body=body, times=9)
    for call in (broker.positions, broker.account, broker.is_open, lambda: broker.find("entry")):
        with pytest.raises(BrokerUnavailable):
            call()


def test_reads_leave_room_under_the_rate_limit_for_orders(server):
    broker = server.client()
    server.broker.trade_by_hand("theirs", buy("A", 20, 101))
    for _ in range(180):
        broker.account()
    with pytest.raises(BrokerUnavailable, match="rate limit"):
        broker.account()
    assert len(server.requests) == 180
    assert broker.submit(cleared("exit", sell("A", 10)))[0].filled == 10
    server.clock.advance(60)
    assert broker.account().cash < 100_000


def test_a_purchase_waits_until_the_rate_limit_has_room_for_the_reads_that_follow_it(server):
    broker = server.client()
    for _ in range(120):
        broker.account()
    with pytest.raises(OrderRefused, match="rate limit"):
        broker.submit(ENTRY)
    assert broker.positions() == []
    server.clock.advance(60)
    assert broker.submit(ENTRY)[0].filled == 10


def test_the_sdk_still_keeps_its_session_and_retries_under_the_private_names_that_we_set():
    client = TradingClient("key", "secret", url_override="http://127.0.0.1")
    assert isinstance(client._session, requests.Session) and client._retry > 0


def test_a_429_rests_reads_briefly(server):
    broker = server.client()
    server.inject(status=429)
    for _ in range(2):
        with pytest.raises(BrokerUnavailable, match="rate limit"):
            broker.account()
    assert len(server.requests) == 1
    server.clock.advance(3)
    assert broker.account().cash == 100_000


def test_a_settled_account_costs_three_requests_a_tick(server):
    server.broker.submit(ENTRY)
    broker = server.client()
    for _ in range(2):
        server.requests.clear()
        broker.account(), broker.positions(), broker.is_open(), broker.is_tradable("A")
        assert [order.parent_id for order in broker.open_orders()] == ["entry"]
    assert len(server.requests) == 3


def test_orders_that_end_together_are_looked_up_in_one_request(server):
    broker, names = server.client(), [f"entry-{number}" for number in range(20)]
    broker.positions()
    for name in names:
        entry, _ = broker.submit(cleared(name, buy("A", 1, 99, 95)))
        broker.cancel(entry.broker_id)
    server.requests.clear()
    assert broker.open_orders() == []
    found = [broker.find(name) for name in names]
    assert len(server.requests) == 2
    assert [[order.status for order in group] for group in found] == [
        [OrderStatus.CANCELLED] * 2
    ] * 20
    assert found == [broker.find(name) for name in names]


def test_a_new_account_has_a_last_close_of_zero(server):
    server.inject(status=200, body={"id": "new", "cash": "9", "equity": "9", "last_equity": "0"})
    assert server.client().account().previous_equity == 0


def test_long_lists_are_paged_without_losing_orders_that_share_a_time(server):
    for number in range(510):
        server.clock.advance(1 if number % 7 == 0 else 0)
        server.broker.trade_by_hand(f"order-{number}", buy("A", 1, 1))
    assert len({order.client_id for order in server.client().open_orders()}) == 510


@pytest.mark.parametrize("target_is_listed", [True, False])
def test_the_hidden_stop_of_someone_elses_filled_bracket_is_found(server, target_is_listed):
    server.broker.trade_by_hand("shares", buy("A", 10))
    target = wire_order("target", order_class="bracket", type="limit", limit_price="110")
    stop = wire_order("stop", order_class="bracket", type="stop", stop_price="95", status="held")
    entry = wire_order("theirs", order_class="bracket", side="buy", status="filled")
    entry |= {"filled_qty": "10", "filled_avg_price": "100", "legs": [target, stop]}
    server.inject("/orders", 200, [target] if target_is_listed else [])
    server.inject("/orders", 200, [entry])
    found = {order.client_id: order for order in server.client().open_orders()}
    assert set(found) == {"target", "stop"}
    assert (found["stop"].status, found["stop"].parent_id) == (OrderStatus.WORKING, "theirs")


def test_foreign_and_odd_orders_map_to_the_nearest_ticket(server):
    orders = [
        wire_order("trail", type="trailing_stop", stop_price="94.5", status="brand_new_status"),
        wire_order("day", type="stop_limit", stop_price="95", limit_price="9", time_in_force="day"),
        wire_order("fraction", qty="1.8", filled_qty="1.2", filled_avg_price="100"),
        wire_order("coin", asset_class="crypto"),
        wire_order("garbled", filled_qty="5", filled_avg_price="NaN"),
        {"symbol": None},
    ]
    server.inject("/orders", 200, orders)
    trail, day, fraction = server.client().open_orders()
    assert (trail.ticket, trail.status) == (sell("A", 10, stop=94.5), OrderStatus.WORKING)
    assert day.ticket == sell("A", 10, stop=95)
    assert day.expires_at == datetime(2024, 3, 4, 21, tzinfo=UTC)
    assert (fraction.ticket.shares, fraction.filled, fraction.filled_value) == (1, 1, 100)


def test_garbled_figures_are_none_and_a_garbled_quantity_costs_only_its_own_position(server):
    broker = server.client()
    server.inject(status=200, body={"id": "x", "cash": "NaN", "equity": "1e999999"})
    account = broker.account()
    assert (account.cash, account.equity, account.previous_equity) == (None, None, None)
    server.inject(status=200, body=[{"symbol": "BF.B", "qty": "2.9", "current_price": "0"}])
    assert broker.positions() == [Position("BF-B", 2, None, None, fraction=Decimal("0.9"))]
    server.inject(status=200, body=[{"symbol": "A", "qty": "NaN"}, {"symbol": "B", "qty": "-3"}])
    assert broker.positions() == [Position("B", -3, None, None)]


def replay(server, name, status=200, on=""):
    [file] = real_data("samples", "alpaca").glob(f"{name}*.json")
    server.inject(on, status, file.read_bytes())
    return json.loads(file.read_bytes())


def test_recorded_accounts_positions_assets_and_clocks_parse(server):
    broker = server.client()
    reply = replay(server, "account__")
    assert broker.account().previous_equity == Decimal(reply["last_equity"])
    reply = replay(server, "positions__")
    assert [p.shares for p in broker.positions()] == [int(item["qty"]) for item in reply]
    replay(server, "asset__")
    assert broker.is_tradable("CRM")
    replay(server, "clock__")
    assert not broker.is_open()


@pytest.mark.parametrize(
    "name",
    [
        "new_order__places",
        "new_order__supports_bracket",
        "new_order__supports_fractionable",
        "new_order__supports_notional",
        "order__returns",
        "replace_order__updates",
        "close_position__closes",
    ],
)
def test_recorded_orders_parse(server, name):
    reply = replay(server, name)
    order, *legs = server.client().find("any")
    assert (order.broker_id, order.ticket.kind) == (reply["id"], OrderType(reply["type"]))
    assert order.filled == int(reply["filled_qty"])
    assert [leg.status for leg in legs] == [OrderStatus.HELD] * len(reply.get("legs") or [])


def test_recorded_lists_and_errors_are_understood(server):
    broker = server.client()
    reply = replay(server, "orders__", on="/orders")
    reply[0]["status"] = "new"
    server.inject("/orders", 200, reply)
    unfinished = len(broker.open_orders())
    assert len(broker.open_orders()) == unfinished + 1
    reply = replay(server, "new_order__raises*buying_power", 403)
    with pytest.raises(OrderRefused, match=reply["message"]):
        broker.submit(ENTRY)
    replay(server, "order__raises", 404)
    assert broker.find("any") == []
    replay(server, "generic_errors", 401)
    with pytest.raises(BrokerUnavailable, match="keys"):
        broker.account()


def test_recorded_activities_parse(server):
    broker, since = server.client(), datetime(2019, 8, 1, 20, tzinfo=UTC)
    reply = replay(server, "account_activities__*of_tradeactivity")
    assert [(a.order_id, a.shares, a.price, a.side) for a in broker.activities(since)] == [
        (line["order_id"], int(line["qty"]), Decimal(line["price"]), line["side"].split("_")[0])
        for line in reversed(reply)
    ]
    [line] = replay(server, "account_activities__*nontradeactivity")
    [paid] = broker.activities(since)
    assert (paid.kind, paid.shares) == (ActivityKind.INCOME, 0)
    assert paid.cash == Decimal(line["net_amount"])


def test_odd_activities_keep_their_cash_and_invent_no_shares(server):
    fill = {"activity_type": "FILL", "transaction_time": "2024-03-04T15:00:00Z", "side": "buy"}
    fill |= {"price": "2", "qty": "1"}
    other = {"date": "2024-03-04", "symbol": "A", "qty": "7", "net_amount": "5"}
    lines = [
        other | {"activity_type": "BRAND_NEW"},
        other | {"activity_type": "DIV", "status": "canceled"},
        other | {"activity_type": "DIV", "date": "2024-03-03"},
        other | {"activity_type": "FEE", "date": "2024-03-03", "created_at": "2024-03-04T16:00Z"},
        fill | {"symbol": "A240315C00100000"},
        fill | {"symbol": "A", "qty": "0.5"},
        fill | {"symbol": "A", "price": None},
    ]
    server.inject(status=200, body=[line | {"id": f"id-{n}"} for n, line in enumerate(lines)])
    assert [(a.kind, a.shares, a.cash) for a in server.client().activities(server.clock.now())] == [
        (ActivityKind.INCOME, 0, 5),
        *((ActivityKind.TRANSFER, 0, cash) for cash in (5, -200, -1)),
    ]


@pytest.mark.parametrize(
    "words", ["order not found", "Order does not exist", "no such order", "Couldn't find order x"]
)
def test_not_found_is_understood_in_other_words(server, words):
    for code in ({"code": 40410000}, {}):
        server.inject(status=404, body=code | {"message": words})
        assert server.client().find("order-path-1") == []


def test_not_found_is_understood_by_its_code_unless_a_route_is_missing(server):
    broker = server.client()
    server.inject(status=404, body={"code": 40410000, "message": "resource is absent"}, times=2)
    assert broker.find("A") == []
    assert not broker.is_tradable("A")
    for code, words in ((40410000, "endpoint not found"), (40400000, "resource is absent")):
        server.inject(status=404, body={"code": code, "message": words})
        with pytest.raises(BrokerUnavailable):
            broker.find("A")


def test_not_found_is_understood_whatever_the_client_id_spells(server):
    assert server.client().find("endpoint/URL") == []


@pytest.mark.parametrize("words", ["Not Found", "endpoint not found", "no route found: /v2/orders"])
def test_another_404_is_no_word_on_an_order_or_an_asset(server, words):
    broker = server.client()
    server.inject(status=404, body={"message": words}, times=3)
    for call in (broker.find, broker.cancel, broker.is_tradable):
        with pytest.raises(BrokerUnavailable):
            call("A")
    assert broker.is_tradable("A")


@pytest.mark.parametrize("words", ["order not found", "Not Found"])
def test_an_id_that_is_taken_and_cannot_be_looked_up_exists(server, words):
    broker = server.client()
    server.inject("POST", 504, {"message": "insufficient buying power"}, processed=True)
    server.inject("by_client_order_id", 404, {"message": words})
    with pytest.raises(BrokerUnavailable):
        broker.submit(ENTRY)
    with pytest.raises(OrderExists):
        broker.submit(ENTRY)


def test_a_replacement_whose_reply_was_lost_is_made_once(server):
    broker, raised = server.client(), cleared("raised", sell("A", 10, stop=97))
    _, leg = broker.submit(ENTRY)
    server.inject("PATCH", 504, b"<html>", processed=True)
    with pytest.raises(BrokerUnavailable):
        broker.replace(leg.broker_id, raised)
    assert server.requests[-1].body == {"client_order_id": "raised", "stop_price": "97"}
    assert broker.replace(leg.broker_id, raised) == server.broker.open_orders()


def test_an_order_being_replaced_is_still_working(server):
    server.inject(status=200, body=wire_order("old", status="pending_replace", replaced_by="new"))
    [order] = server.client().find("old")
    assert (order.status, order.replaced_by) == (OrderStatus.WORKING, None)


def test_a_successor_that_cannot_be_fetched_is_no_answer(server):
    broker = server.client()
    [sale] = broker.submit(cleared("sale", sell("A", 10, limit=120)))
    successor = owner_replaces(server.broker, sale, limit=99)
    server.inject(successor.broker_id, 404, {"message": "order not found"})
    with pytest.raises(BrokerUnavailable):
        broker.find("sale")


def test_the_open_list_outlasts_failures_of_the_history_and_the_positions(server):
    broker = server.client()
    waiting = broker.submit(cleared("waiting", buy("A", 10, 99, 95)))
    server.inject("positions", 500)
    server.on_request = lambda r: r.query.get("status") == "open" and server.inject("orders", 500)
    assert broker.open_orders() == waiting
    assert server.requests[-1].query["status"] == "all"
