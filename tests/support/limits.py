"""The table of docs/limits.md. A name in braces is a constant under `steward`, read when asked."""

import re
from importlib import import_module

_UNITS = ((10**9, "GB"), (10**6, "MB"), (2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))
_REFUSED, _DOWN, _CUT = "Refused", "The source is down", "Cut"

_LIMITS = (
    (
        "A table (prices, symbols, news, series, scores), unpacked",
        "{data.files.table.MAX_BYTES}, {data.files.cells.MAX_ROWS} rows, "
        "{data.files.cells.MAX_COLUMNS} columns, {data.files.cells.MAX_CELLS} cells; "
        "{data.files.table.MAX_LINE_CHARS} characters a line; headings within "
        "{data.files.table._HEADER_WITHIN_LINES} lines",
        _REFUSED,
    ),
    (
        "A workbook, unpacked; `files.toml`",
        "{data.files.table.MAX_WORKBOOK_BYTES}; {data.files.file_settings.MAX_SETTINGS_BYTES}",
        _REFUSED,
    ),
    (
        "A data folder",
        "{data.files.columns.MAX_SYMBOLS} symbols; {data.files.folder.MAX_FILES} files in any "
        "one folder",
        _REFUSED,
    ),
    ("A headline or post in a file", "{data.files.news.MAX_TEXT_CHARS} characters", _CUT),
    ("A file that `data pull` updates", "{data.pull._MAX_FILE_BYTES}", "Left alone"),
    (
        "A feed",
        "{data.feeds.MAX_FEED_BYTES}, {data.feeds.MAX_ITEMS} items, no XML entities",
        _DOWN,
    ),
    (
        "What agents get of a headline; of a feed's post",
        "{data.headlines.MAX_HEADLINE_CHARS}; {data.feeds.MAX_POST_CHARS} characters",
        _CUT,
    ),
    (
        "Headlines that the news analyst reads",
        "{agents.roles.news.HEADLINE_BUDGET}",
        "The highest ranked are kept, and the rest counted",
    ),
    (
        "Pages of Alpaca's news in one step; for a symbol in one `data pull`",
        "{data.alpaca_news.MOST_PAGES_A_STEP}; {data.pull.MOST_NEWS_PAGES} at each end of its file",
        "Reported, and what came is kept",
    ),
    (
        "Headlines; posts in one step",
        "{day.gathering._MOST_HEADLINES}; {day.gathering._MOST_POSTS_A_SYMBOL} a symbol",
        "The newest are kept",
    ),
    (
        "A 10-Q, 10-K or earnings release",
        "{data.edgar.formats.MAX_REPORT_BYTES}, nested {data.edgar.html_text.MAX_DEPTH} deep",
        _DOWN,
    ),
    (
        "Characters in one section of a filing",
        "{data.edgar.sections.MAX_SECTION_CHARS}",
        "Passages are chosen from the first so many",
    ),
    (
        "A Form 4; company facts or a list of filings",
        "{data.edgar.formats.MAX_FORM4_BYTES}; {data.edgar.formats.MAX_JSON_BYTES}",
        _DOWN,
    ),
    (
        "Forms 4 fetched for one question",
        "{data.edgar.client.MAX_INSIDER_FORMS}",
        "The newest are kept",
    ),
    (
        "A reply from FRED; from Yahoo",
        "{data.fred.MAX_REPLY_BYTES}; {data.yahoo.MAX_REPLY_BYTES}",
        _DOWN,
    ),
    (
        "A reply from Alpaca",
        "{data.alpaca_client._LARGEST_REPLY_BYTES}; {broker.alpaca._MOST_PAGES} pages of orders; "
        "{data.alpaca._MOST_PAGES} pages of data for each {data.alpaca._BATCH} symbols",
        "The request fails",
    ),
    (
        "A model's reply",
        "{llm.transport.REPLY_BYTES}, {agents.models.mind._MOST_ITEMS} items in a list",
        "The call fails",
    ),
    (
        "A reply to the heartbeat's ping",
        "{scheduler.notifier._LARGEST_PING_REPLY}",
        "The ping fails",
    ),
    ("`steward.toml`; `.env`", "{settings._MOST_BYTES}; {home_folder._MOST_ENV_BYTES}", _REFUSED),
    ("Notification addresses", "{scheduler.notifier._MOST_URLS}", _REFUSED),
    ("A prompt", "{agents.prompts.MAX_PROMPT_BYTES}", _REFUSED),
    (
        "A file of candidate learnings",
        "{evolution.candidate.MAX_BYTES}, {evolution.candidate.MAX_CANDIDATES} learnings",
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
    ("Data sent to a cluster", "{studies.jobs.cluster._MOST_SHIPPED_BYTES}", _REFUSED),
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
