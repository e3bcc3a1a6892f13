"""Stand-ins on loopback for news feeds, FRED and EDGAR, and the documents that they serve.

with SourceServer() as server:
    server.feed("/news.xml", [("Apple rises", moment)])
    server.series["DGS10"] = [(period, "4.2", published_on)]
    server.company("AAPL", 320193).file("10-Q", "2025-08-01T06:00:42", report_html("Sales rose."))
    sources = SourceClients(server.settings(), clock, cache).sources(instruments, bars, ENVIRON)
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

from steward.data.settings import SourceSettings

FRED_KEY = "0123456789abcdef0123456789abcdef"
ENVIRON = {"FRED_API_KEY": FRED_KEY, "EDGAR_USER_AGENT": "Example Research ops@example.com"}
STALL, DRIP, HANG_UP = "never answers", "sends a byte at a time for ever", "closes the connection"
ERROR_PAGE = b"<!DOCTYPE html><html><body><h1>Please enable JavaScript</h1></body></html>"
_LIST_COLUMNS = (
    "accessionNumber", "form", "primaryDocument", "filingDate", "acceptanceDateTime", "items",
)  # fmt: skip


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    query: dict
    user_agent: str


class SourceServer:
    def __init__(self):
        self.pages = {}
        """By path: bytes, a `Reply`, a fault such as STALL, or a list of these to use in turn."""
        self.outage = None
        """When set, the answer to every request."""
        self.series = {}
        """By FRED series: (period, value, day of publication), revisions after first releases."""
        self.companies = {}
        self.requests = []
        self._feeds = []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def release(self):
        """Ends the requests that stall or drip."""
        self._closing.set()

    def settings(self, **changes):
        """Every address points here; the news feeds are those given to `feed`."""
        here = {"feeds": self._feeds, "fred_url": f"{self.url}/fred", "edgar_url": self.url}
        return SourceSettings(**here | changes)

    def feed(self, path, content):
        """Serve (title, moment or None) pairs, or anything that `pages` takes."""
        self.pages[path] = rss(content) if isinstance(content, list) else content
        if self.url + path not in self._feeds:
            self._feeds.append(self.url + path)
        return self.url + path

    def company(self, symbol, cik):
        return self.companies.setdefault(symbol, Company(self, cik))

    def hits(self, part):
        return sum(part in request.path for request in self.requests)

    def _answer(self, request):
        self.requests.append(request)
        if (page := self.outage or self.pages.get(request.path)) is not None:
            return page.pop(0) if isinstance(page, list) else page
        if request.path == "/fred/series/observations":
            return self._observations(request.query)
        if request.path == "/files/company_tickers_exchange.json":
            rows = [[c.cik, "A company", symbol, "NYSE"] for symbol, c in self.companies.items()]
            return _json({"fields": ["cik", "name", "ticker", "exchange"], "data": rows})
        return Reply(b"Not found", 404)

    def _observations(self, query):
        if query.get("api_key") != FRED_KEY or query["series_id"] not in self.series:
            message = f"Bad Request. Key {query.get('api_key')} or the series is unknown."
            return Reply(f'<error code="400" message="{message}"/>'.encode(), 400)
        vintage = query.get("realtime_end", "9999")
        known = {p: v for p, v, day in self.series[query["series_id"]] if str(day) <= vintage}
        rows = sorted(known.items(), reverse=query.get("sort_order") == "desc")
        rows = rows[: int(query.get("limit", 100_000))]
        body = "".join(f'<observation date="{period}" value="{value}"/>' for period, value in rows)
        return f"<observations>{body}</observations>".encode()


class Company:
    def __init__(self, server, cik):
        self.cik = cik
        self._pages = server.pages
        self._rows = []
        self._publish()

    def file(self, form, accepted_eastern, document, *, items="", exhibits=(), stamp=None, by=None):
        """Add a filing, and return its accession number.

        `exhibits` are (type, text), `stamp` the list's time if another, and `by` the sender's CIK.
        """
        accession = f"{by or self.cik:010}-{accepted_eastern[2:4]}-{len(self._rows) + 1:06}"
        name = "form4.xml" if form == "4" else "report.htm"
        listed = f"xslF345X05/{name}" if form == "4" else name
        row = (
            accession,
            form,
            listed,
            accepted_eastern[:10],
            f"{stamp or accepted_eastern}.000Z",
            items,
        )
        self._rows.insert(0, row)
        folder = f"/Archives/edgar/data/{self.cik}/{accession.replace('-', '')}"
        self._pages[f"{folder}/{name}"] = document
        whole = raw_submission(accepted_eastern, [(form, document), *exhibits], items)
        self._pages[f"{folder}/{accession}.txt"] = whole
        self._publish()
        return accession

    def facts(self, document):
        self._pages[f"/api/xbrl/companyfacts/CIK{self.cik:010}.json"] = document

    def archive(self):
        """Move the filings so far to an older page of the list."""
        name = f"CIK{self.cik:010}-submissions-001.json"
        self._pages[f"/submissions/{name}"] = _json(self._columns())
        pages, self._rows = [{"name": name, "filingTo": self._rows[0][3]}], []
        self._publish(pages)

    def _columns(self):
        return {name: [row[n] for row in self._rows] for n, name in enumerate(_LIST_COLUMNS)}

    def _publish(self, older=()):
        listing = {"filings": {"recent": self._columns(), "files": list(older)}}
        self._pages[f"/submissions/CIK{self.cik:010}.json"] = _json(listing)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner, url = self.server.owner, urlsplit(self.path)
        answer = owner._answer(
            Request(url.path, dict(parse_qsl(url.query)), self.headers["User-Agent"])
        )
        with suppress(ConnectionError):
            if answer is STALL:
                owner._closing.wait()
            elif answer is DRIP:
                self._send(Reply())
                while not owner._closing.wait(0.01):
                    self.wfile.write(b" ")
            elif answer is not HANG_UP:
                self._send(answer if isinstance(answer, Reply) else Reply(answer))

    def _send(self, reply):
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


def rss(items):
    body = "".join(
        f"<item><title>{escape(title)}</title><link>https://news.example/story</link>"
        + (f"<pubDate>{format_datetime(moment)}</pubDate>" if moment else "")
        + "</item>"
        for title, moment in items
    )
    return f'<rss version="2.0"><channel><title>News</title>{body}</channel></rss>'.encode()


def report_html(discussion, risks="Suppliers may fail."):
    return f"""<html><body><table>
    <tr><td><p>Item 2.</p></td><td>Management's Discussion and Analysis</td><td>12</td></tr>
    <tr><td><p>Item 1A.</p></td><td>Risk Factors</td><td>20</td></tr></table>
    <p>Item 1. Financial Statements</p><p>Tables.</p>
    <p>Item 2. Management's Discussion and Analysis of Financial Condition</p><p>{discussion}</p>
    <p>Item 3. Market Risk</p><p>Rates.</p>
    <p>Item 1A. Risk Factors</p><p>{risks}</p><p>Item 6. Exhibits</p></body></html>""".encode()


def raw_submission(accepted_eastern, documents, items=""):
    """EDGAR's complete submission file. `documents` are (type, text)."""
    stamp = "".join(filter(str.isdigit, accepted_eastern))
    header = f"<SEC-DOCUMENT>\n<SEC-HEADER>\n<ACCEPTANCE-DATETIME>{stamp}\n"
    if "2.02" in items:
        header += "ITEM INFORMATION:\t\tResults of Operations and Financial Condition\n"
    return f"{header}</SEC-HEADER>\n".encode() + b"".join(
        b"<DOCUMENT>\n<TYPE>%b\n<TEXT>\n%b\n</TEXT>\n</DOCUMENT>\n" % (kind.encode(), text)
        for kind, text in documents
    )


def form4_xml(trades, cik=1, title="Chief Executive Officer", extra=""):
    """`trades` are (code, day, shares, price). The first refers to footnote F1."""
    rows = "".join(
        f"""<nonDerivativeTransaction><transactionDate><value>{day}</value></transactionDate>
        <transactionCoding><transactionCode>{code}</transactionCode><footnoteId id="F{n}"/>
        </transactionCoding><transactionAmounts>
        <transactionShares><value>{shares}</value></transactionShares>
        <transactionPricePerShare><value>{price}</value></transactionPricePerShare>
        </transactionAmounts></nonDerivativeTransaction>"""
        for n, (code, day, shares, price) in enumerate(trades, start=1)
    )
    return f"""<ownershipDocument><issuer><issuerCik>{cik:010}</issuerCik></issuer>
    <reportingOwner><reportingOwnerRelationship><isDirector>1</isDirector>
    <officerTitle>{title}</officerTitle></reportingOwnerRelationship></reportingOwner>
    <nonDerivativeTable>{rows}</nonDerivativeTable>{extra}</ownershipDocument>""".encode()


def facts_json(rows, form="10-Q"):
    """`rows` are (tag, start or None, end, value, filed) and optionally the accession."""
    tags = {}
    for tag, start, end, value, filed, *accession in rows:
        unit = "USD/shares" if "PerShare" in tag else "shares" if "Shares" in tag else "USD"
        row = {"end": end, "val": value, "filed": filed, "form": form}
        row |= {"accn": accession[0] if accession else filed} | ({"start": start} if start else {})
        tags.setdefault(tag, {"units": {unit: []}})["units"][unit].append(row)
    return _json({"facts": {"us-gaap": tags}})


def _json(value):
    return json.dumps(value).encode()
