"""Tokens and dollars for an ordinary day of the standard desk on 101 symbols. No model is called.

    python benchmarks/tokens.py

Rules trade a generated market until memory is full, and the last days' real requests are counted.
Generated text is short, so headlines and filings are padded to the most that an agent is given,
and each explanation in a report to the length that its prompt allows.
"""

import tempfile
from collections import defaultdict
from dataclasses import replace
from datetime import date
from itertools import cycle, islice
from pathlib import Path
from statistics import mean

from steward.agents.desks.catalogue import DESKS
from steward.agents.mind import AgentResult
from steward.agents.models.costs import FILINGS_A_DAY
from steward.agents.models.mind import build_request
from steward.agents.prompts import Prompts
from steward.agents.role import Item
from steward.agents.roles.news import BriefHeadline
from steward.data.edgar.excerpts import SHARES
from steward.data.generated.market import write_market
from steward.day.minds import daily_estimate
from steward.day.simulation import open_data
from steward.home import Home
from steward.journal.records import MindKind, Outcome, Usage
from steward.llm.prices import THINKING_TOKENS, cost_of, count_tokens
from steward.llm.request import Reply
from steward.market.evidence import EXTRACT_CHARS, Excerpt
from steward.market.universe import DEFAULT_UNIVERSE
from steward.operations.simulate import simulate
from steward.settings import Settings

FIRST, COUNT_FROM, LAST = date(2025, 1, 6), date(2025, 2, 18), date(2025, 2, 28)
STOCKS = sum(not instrument.is_fund for instrument in DEFAULT_UNIVERSE.values())
CALLS = {"earnings": STOCKS * FILINGS_A_DAY, "position_reviewer": 2}
HEADLINES = {"news": 120, "position_reviewer": 40}
HEADLINE_WORDS = 14
PROSE = (  # noqa: SIM905
    "Revenue rose 7.4% to $1,862 million as higher shipment volumes and pricing offset weaker "
    "demand in Europe, while operating margin narrowed because of freight and compensation costs."
).split()
WORDS = {
    "technical": {"reason": 20, "invalidation": 12},
    "news": {"narrative": 80, "summary": 20},
    "macro": {"reason": 50},
    "earnings": {"results": 45, "risks": 25},
    "portfolio_manager": {"summary": 60, "thesis": 35, "invalidation": 20},
    "risk_manager": {"reason": 50},
    "position_reviewer": {"reason": 25},
    "evening": {"lessons": 55},
}
SETTINGS = Settings()


def prose(words):
    return " ".join(islice(cycle(PROSE), words))


def wordy(item, words):
    changes = {name: prose(words[name]) for name, _ in item if name in words}
    for name, value in item:
        if isinstance(value, list) and value and isinstance(value[0], Item):
            changes[name] = [wordy(inner, words) for inner in value]
    return item.model_copy(update=changes)


def real_sized(role, brief):
    if role in HEADLINES:
        story = BriefHeadline(12, "feeds.example.com", ("ABCD",), prose(HEADLINE_WORDS))
        return replace(brief, headlines=(story,) * HEADLINES[role])
    if role == "earnings":
        sizes = {title: int(share * EXTRACT_CHARS) for title, share in SHARES.items()}
        excerpts = tuple(Excerpt(title, prose(size)[:size]) for title, size in sizes.items())
        return replace(brief, excerpts=excerpts)
    return brief


class Counting:
    kind = MindKind.RULE

    def __init__(self):
        self.calls = defaultdict(list)
        self.day = FIRST

    def on(self, day, step):
        self.day = day
        return self

    def answer(self, question):
        role = question.role
        report = wordy(role.rule(question.brief), WORDS[role.name])
        if self.day >= COUNT_FROM:
            padded = replace(question, brief=real_sized(role.name, question.brief))
            request = build_request(padded, SETTINGS.models, Prompts.shipped())
            self.calls[role.name].append((request, report.model_dump_json()))
        return AgentResult(Outcome.REPORTED, report)


def dollars(request, usage):
    return float(cost_of(request, Reply(usage=usage), SETTINGS.models))


def main():
    mind = Counting()
    with tempfile.TemporaryDirectory() as scratch:
        stocks = len(DEFAULT_UNIVERSE) - 2
        market = write_market(
            Path(scratch, "data"), seed=1, first=FIRST, last=LAST, stocks=stocks, crash=False
        )
        home = Home(Path(scratch, "home"), SETTINGS)
        home.create()
        simulate(home, open_data(market.folder, SETTINGS.market), FIRST, LAST, 0, mind=mind.on)

    print("Tokens are estimated: one for up to 4 letters, up to 3 digits, or any other mark.")
    print("Thinking is assumed. Every prompt is charged as a cache write, and none as a read.\n")
    print("| Role | Model | Calls | Prompt and schema | Input | Reply | Thinking | $ a day |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    day = defaultdict(float)
    for role in WORDS:
        calls, count = mind.calls[role], CALLS.get(role, 1)
        request = calls[0][0]
        fixed = count_tokens(request.prompt + request.schema)
        read = round(mean(count_tokens(request.message) for request, _ in calls))
        written = round(mean(count_tokens(reply) for _, reply in calls))
        thinking = THINKING_TOKENS[request.effort]
        cases = {
            "As assumed": Usage(read, written + thinking, 0, fixed),
            "With no thinking": Usage(read, written, 0, fixed),
            "With three times the thinking": Usage(read, written + 3 * thinking, 0, fixed),
            "With no caching": Usage(read + fixed, written + thinking),
            "If every prompt were a cache read": Usage(read, written + thinking, fixed),
        }
        for case, usage in cases.items():
            day[case] += count * dollars(request, usage)
        day["in"] += count * (fixed + read)
        day["out"] += count * (written + thinking)
        cost = count * dollars(request, cases["As assumed"])
        figures = f"{count:.3g} | {fixed:,} | {read:,} | {written:,} | {thinking:,} | {cost:.3f}"
        print(f"| {role} | {request.model} | {figures} |")
    print(f"\nA day: {day.pop('in'):,.0f} tokens in, {day.pop('out'):,.0f} out")
    for case, cost in day.items():
        print(f"{case}: ${cost:.2f}")
    print("\nWhat `simulate` would estimate for a day with ten holdings:")
    for desk in DESKS:
        print(f"{desk}: ${daily_estimate(Settings(desk=desk)).cost}")


if __name__ == "__main__":
    main()
