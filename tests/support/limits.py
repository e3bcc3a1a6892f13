"""The table of docs/limits.md. A name in braces is a constant under `steward`, read when asked."""

import re
from importlib import import_module

_UNITS = ((10**9, "GB"), (10**6, "MB"), (2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))
_REFUSED, _DOWN, _CUT = "Refused", "The source is down", "Cut"

_LIMITS = (
    (
        "A table (prices, symbols, news, series, scores), unpacked",
        "{market.files.decoding.MAX_BYTES}, {market.files.table.MAX_ROWS} rows, "
        "{market.files.table.MAX_COLUMNS} columns, {market.files.table.MAX_CELLS} cells; "
        "{market.files.decoding.MAX_LINE_CHARS} characters a line; headings within "
        "{market.files.table._HEADER_WITHIN_LINES} lines",
        _REFUSED,
    ),
    (
        "A data folder",
        "{market.files.columns.MAX_SYMBOLS} symbols; {market.files.folder.MAX_FILES} files in any "
        "one folder",
        _REFUSED,
    ),
    ("A headline or post in a file", "{market.files.stories.MAX_TEXT_CHARS} characters", _CUT),
    ("A file that `data pull` updates", "{market.pull._MAX_FILE_BYTES}", "Left alone"),
    (
        "A feed",
        "{market.feeds.MAX_FEED_BYTES}, {market.feeds.MAX_ITEMS} items, no XML entities",
        _DOWN,
    ),
    (
        "What agents get of a headline; of a feed's post",
        "{market.headlines.MAX_HEADLINE_CHARS}; {market.feeds.MAX_POST_CHARS} characters",
        _CUT,
    ),
    (
        "Headlines; posts in one step",
        "{day.gathering._MOST_HEADLINES}; {day.gathering._MOST_POSTS}",
        "The newest are kept",
    ),
    (
        "A 10-Q or 10-K",
        "{market.edgar.formats.MAX_REPORT_BYTES}, nested {market.edgar.sections._MAX_DEPTH} deep",
        _DOWN,
    ),
    (
        "A Form 4; company facts or a list of filings",
        "{market.edgar.formats.MAX_FORM4_BYTES}; {market.edgar.formats.MAX_JSON_BYTES}",
        _DOWN,
    ),
    (
        "Forms 4 fetched for one question",
        "{market.edgar.client.MAX_INSIDER_FORMS}",
        "The newest are kept",
    ),
    (
        "A reply from FRED; from Yahoo",
        "{market.fred.MAX_REPLY_BYTES}; {market.yahoo.MAX_REPLY_BYTES}",
        _DOWN,
    ),
    (
        "A reply from Alpaca",
        "{market.alpaca_client._LARGEST_REPLY_BYTES}; {broker.alpaca._MOST_PAGES} pages of orders; "
        "{market.alpaca._MOST_PAGES} pages of data for each {market.alpaca._BATCH} symbols",
        "The request fails",
    ),
    (
        "A model's reply",
        "{llm.transport.REPLY_BYTES}, {agents.models.parsing._MOST_ITEMS} items in a list",
        "The call fails",
    ),
    (
        "A reply to the heartbeat's ping",
        "{scheduler.notifier._LARGEST_PING_REPLY}",
        "The ping fails",
    ),
    ("`steward.toml`; `.env`", "{settings._MOST_BYTES}; {home._MOST_ENV_BYTES}", _REFUSED),
    ("Notification addresses", "{scheduler.notifier._MOST_URLS}", _REFUSED),
    ("A prompt", "{agents.prompts.MAX_PROMPT_BYTES}", _REFUSED),
    (
        "A file of candidate learnings",
        "{evolution.candidate_file.MAX_BYTES}, {evolution.candidate_file.MAX_CANDIDATES} learnings",
        _REFUSED,
    ),
    ("One learning", "{evolution.gate.MAX_CHARACTERS} characters", "The gate rejects it"),
    (
        "A replay bundle, unpacked",
        "{replay.bundle._MOST_BYTES}, {replay.bundle._MOST_SWELLING} times its size, "
        "{replay.bundle._MOST_LINE_BYTES} a line",
        _REFUSED,
    ),
    ("A stored experiment or comparison", "{store.MOST_BYTES}", _REFUSED),
    ("A stored analysis", "{store.MOST_BYTES}", "Passed over"),
    ("Data sent to a cluster", "{scheduler.workers._MOST_SHIPPED_BYTES}", _REFUSED),
    (
        "A request to the console",
        "A body of {web.guard.MOST_BODY_BYTES}; an address of {web.guard._MOST_ADDRESS_BYTES}; "
        "{web.server._MOST_CONNECTIONS} connections",
        "413; 414; 503",
    ),
)


def rows():
    return [[what, re.sub(r"\{(.+?)\}", _figure, limit), past] for what, limit, past in _LIMITS]


def _figure(placeholder):
    module, _, name = placeholder[1].rpartition(".")
    value = getattr(import_module(f"steward.{module}"), name)
    if not name.endswith(("_BYTES", "_REPLY")):
        return f"{value:,}"
    return next(f"{value // size} {unit}" for size, unit in _UNITS if value % size == 0)
