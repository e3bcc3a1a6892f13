"""CPU time and memory of the evidence parsers, at a usual size and at ten times it.

Run from the checkout: python -m benchmarks.evidence_scaling
"""

import re
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path

from steward.data.edgar.excerpts import read_excerpts
from steward.data.edgar.formats import Form4
from steward.data.feeds import read_feed
from steward.data.headlines import distinct_headlines
from steward.market.evidence import Headline
from steward.market.universe import DEFAULT_UNIVERSE
from tests.support.sources import form4_xml, report_html, rss

NOW = datetime(2025, 4, 9, tzinfo=UTC)
PARAGRAPH = (
    '<div style="margin-top:6pt"><span style="font-family:Helvetica;font-size:9pt">Sales rose in '
    "most regions. We expect costs to follow.</span></div><table><tr><td>Sales</td><td>12</td>"
    "</tr></table>"
)


def titles(count):
    return [f"Story {n}: Apple and $NVDA rise as the Fed holds" for n in range(count)]


CASES = {
    "Filing, MB": (
        50,
        lambda mb: report_html(PARAGRAPH * (mb * 1_000_000 // len(PARAGRAPH))),
        read_excerpts,
    ),
    "Feed, items": (
        10_000,
        lambda count: rss([(title, NOW) for title in titles(count)]),
        lambda body: read_feed(body, "feed"),
    ),
    "Digest, headlines": (
        10_000,
        lambda count: [Headline(NOW, title) for title in titles(count)],
        lambda headlines: distinct_headlines(headlines, DEFAULT_UNIVERSE),
    ),
    "Form 4, trades": (
        10_000,
        lambda count: form4_xml([("S", "2025-04-07", 1, 5)] * count),
        lambda document: Form4(document).trades("ABC", NOW),
    ),
}


def cpu_seconds(parse, document):
    """The best of three, without garbage collection."""
    return min(timeit.repeat(lambda: parse(document), timer=time.process_time, number=1, repeat=3))


def added_megabytes(name, size):
    """How far parsing lifts resident memory above what holds the input. Linux only."""

    def megabytes(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    _, make, parse = CASES[name]
    document = make(size)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = megabytes("VmRSS")
    parse(document)
    return megabytes("VmHWM") - before


def main():
    print(f"{'Input':18} {'Size':>7} {'CPU s':>7} {'Added MB':>9}")
    for name, (largest, make, parse) in CASES.items():
        for size in (largest // 10, largest):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                added = fresh.submit(added_megabytes, name, size).result()
            print(f"{name:18} {size:7,} {cpu_seconds(parse, make(size)):7.2f} {added:9.0f}")


if __name__ == "__main__":
    main()
