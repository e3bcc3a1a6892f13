"""What the learning loop finds, promotes, claims and reverts, where the truth is known.

Each home trades a generated market of its own through the real steps: rule minds that apply
learnings, the rule reflector, the gate, replay, git, probation and the shadow without learnings.

- none: no effect at all. The reflector is made to fill its three places each quarter with whatever
  looks worst, as a model might.
- planted: a stock that opens over half an ATR up loses 2% by the close, and one that opens as far
  down gains it. The learning to find is caution on a gap up. The reflector has four quarters for
  it. Once it is promoted nothing more is proposed, and it is followed until it would lapse.
- reversed: the same, but the effect changes sign on the first withheld day. So the reflector has
  good evidence for a learning that does harm.
- forced: the effect has that other sign throughout, and the learning is committed without a replay.

Run from the checkout: python -m benchmarks.promotion [FOLDER]
Each home's result is kept in FOLDER, and a second run with the same one goes on from there.
"""

import gc
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from scipy import stats

from steward.agents.learning import Learning
from steward.agents.roles import meta_reflector
from steward.data.generated.market import PlantedEffects, write_market
from steward.day.simulation import open_data
from steward.evolution import commands, schedule
from steward.evolution.proposals import ProposalHistory, read_proposals
from steward.evolution.repository import Repository
from steward.home import Home
from steward.journal.learnings import Judgement, Standing
from steward.logs import configure_logs
from steward.market.calendar import Calendar
from steward.market.clock import WallClock
from steward.operations.simulate import simulate
from steward.render.wording import daily_bps
from steward.settings import Settings
from steward.shadows.without_learnings import results_between
from steward.statistics.sequential import SequentialInterval

DAYS = [session.day for session in Calendar().sessions(date(2021, 1, 4), date(2023, 12, 29))]
YEAR = DAYS.index(date(2021, 12, 31)) + 1
TWO_YEARS = DAYS.index(date(2022, 12, 30)) + 1
MONTH = 21
FULL_DIGEST = schedule.SEEN_DAYS + schedule.GAP_DAYS
LAST_CHECKPOINT = schedule.CHECKPOINTS[-1]
GAP_ATR, FADE = 0.5, 0.02
GAP_UP = {"field": "gap_atr", "op": "above", "value": GAP_ATR}
HOMES = {"none": 9, "planted": 8, "reversed": 4, "forced": 4}
FEWEST_NULL_PROPOSALS = 200
MOST_GAINS_CLAIMED = 0.05


@dataclass(frozen=True)
class ProposalResult:
    on_gap_up: bool
    standing: Standing
    reason: str
    promoted: bool
    gain_claimed: bool
    days_in_force: int
    replays: tuple[Judgement, ...]
    beside_shadow: tuple[SequentialInterval, ...]
    """The account's daily lead, for each start of the shadow while this was in force."""

    @property
    def days_beside_shadow(self) -> int:
        return sum(each.days for each in self.beside_shadow)

    @property
    def bp_beside_shadow(self) -> float:
        lead = sum(each.days * (each.effect or 0) for each in self.beside_shadow)
        return 1e4 * lead / self.days_beside_shadow


STORED = TypeAdapter(list[ProposalResult])
HomeResults = Sequence[Sequence[ProposalResult]]


class GeneratedHome:
    def __init__(self, folder: Path, seed: int, stocks: int, fades: Sequence[float] = ()) -> None:
        """`fades` has, for each of DAYS, what a stock loses by the close after a gap up."""
        market = write_market(
            folder / "market",
            seed=seed,
            first=DAYS[0],
            last=DAYS[-1],
            stocks=stocks,
            effects=PlantedEffects(0, 0, 0),
            crash=False,
            documents=False,
        )
        for symbol in market.symbols if fades else ():
            plant(market.folder / "bars" / f"{symbol}.csv", fades)
        self._seed, self._data = seed, open_data(market.folder, Settings().market)
        self._universe = [*market.symbols]
        self.home = Home(folder / "home")
        self.home.create()

    def trade(self, days: int, *, quarterly: bool) -> None:
        self.home.settings_path.write_text(
            f"rules_apply_learnings = true\nmarket.universe = {self._universe}\n"
            f"learning.quarterly = {str(quarterly).lower()}\n"
        )
        self.home, self._last = Home(self.home.path), DAYS[days - 1]
        summary = simulate(self.home, self._data, DAYS[0], self._last, self._seed)
        if summary.failures or summary.stopped_shadows:
            raise SystemExit(f"A step or a shadow failed: {summary}")

    def results(self) -> list[ProposalResult]:
        with self.home.journal() as journal:
            results = []
            for each in read_proposals(journal):
                first, last = self._in_force(each)
                found = [r.daily for r in results_between(self.home, journal, first, last)]
                typed = each.typed
                on_gap_up = bool(typed) and all(
                    (c.field, c.op) == (GAP_UP["field"], GAP_UP["op"]) for c in typed.when
                )
                results.append(
                    ProposalResult(
                        on_gap_up,
                        each.standing,
                        each.rows[-1].reason,
                        each.committed,
                        each.confirmed,
                        sum(first < day <= last for day in DAYS),
                        tuple(row.judgement for row in each.rows if row.judgement),
                        tuple(found),
                    )
                )
            return results

    def _in_force(self, proposal: ProposalHistory) -> tuple[date, date]:
        commits = [row.day for row in proposal.rows if row.revision]
        first, last, *_ = *commits, self._last, self._last
        return first, last


def plant(path: Path, fades: Sequence[float]) -> None:
    """Moves the close after each gap, and every later price with it."""
    frame, columns = pd.read_csv(path), ["open", "high", "low", "close"]
    bars = frame[columns].to_numpy(copy=True)
    fades = np.pad(fades, (len(bars) - len(fades), 0), mode="edge")
    atr = bars[0, 1] - bars[0, 2]
    for at in range(1, len(bars)):
        before, bar = bars[at - 1, 3], bars[at]
        if abs(gap := bar[0] - before) > GAP_ATR * atr:
            factor = 1 - np.sign(gap) * fades[at]
            bars[at + 1 :] *= factor
            bar[[1 if factor > 1 else 2, 3]] *= factor
        atr += (max(bar[1], before) - min(bar[2], before) - atr) / 14
    frame[columns] = bars.round(4)
    frame.to_csv(path, index=False)


def no_effect(folder: Path, seed: int) -> GeneratedHome:
    run = GeneratedHome(folder, seed, 4)
    with patch.object(meta_reflector, "_LEAST_SHORTFALLS", (0, 0, 0)):
        run.trade(TWO_YEARS, quarterly=True)
    run.trade(TWO_YEARS + LAST_CHECKPOINT, quarterly=False)
    return run


def planted(folder: Path, seed: int) -> GeneratedHome:
    run = GeneratedHome(folder, seed, 10, [FADE] * len(DAYS))
    for days in range(MONTH, YEAR + LAST_CHECKPOINT + MONTH, MONTH):
        run.trade(days, quarterly=days <= YEAR)
        if found := next((p for p in run.results() if p.on_gap_up and p.promoted), None):
            run.trade(days - found.days_in_force + YEAR + 2, quarterly=False)
            break
    return run


def reversed_effect(folder: Path, seed: int) -> GeneratedHome:
    fades = [FADE] * FULL_DIGEST + [-FADE] * (len(DAYS) - FULL_DIGEST)
    run, days = GeneratedHome(folder, seed, 10, fades), FULL_DIGEST + schedule.WITHHELD_DAYS
    run.trade(days, quarterly=False)
    commands.propose(run.home)
    return until_settled(run, days)


def forced(folder: Path, seed: int) -> GeneratedHome:
    run = GeneratedHome(folder, seed, 10, [-FADE] * len(DAYS))
    run.trade(1, quarterly=False)
    said = {"agent": "portfolio_manager", "when": [GAP_UP], "then": "half_weight", "evidence": []}
    repository = Repository(run.home.prompts, WallClock())
    repository.prepare()
    parent = repository.baseline().commit
    repository.commit(Learning.model_validate(said), verdict="none", cycle="2021Q1", parent=parent)
    run.trade(2, quarterly=False)
    return until_settled(run, 2)


def until_settled(run: GeneratedHome, days: int) -> GeneratedHome:
    """Goes on while caution on a gap up is on trial or in force, which is until it lapses."""
    while days < TWO_YEARS and any(p.on_gap_up and not p.standing.ended for p in run.results()):
        run.trade(days := days + MONTH, quarterly=False)
    return run


SCENARIOS: dict[str, Callable[[Path, int], GeneratedHome]] = {
    "none": no_effect,
    "planted": planted,
    "reversed": reversed_effect,
    "forced": forced,
}


def results_of(kept: Path, scenario: str, number: int) -> list[ProposalResult]:
    if not (path := kept / f"{scenario}-{number}.json").exists():
        with TemporaryDirectory() as folder:
            seed = 100 * list(SCENARIOS).index(scenario) + number
            found = SCENARIOS[scenario](Path(folder), seed).results()
        path.write_bytes(STORED.dump_json(found, indent=1))
        print(f"Finished {path.stem}", file=sys.stderr, flush=True)
    return STORED.validate_json(path.read_bytes())


def rate(outcomes: Sequence[bool]) -> str:
    if not outcomes:
        return "none"
    count, total = sum(outcomes), len(outcomes)
    low, high = stats.binomtest(count, total).proportion_ci()
    return f"{count} of {total} ({count / total:.1%}, {low:.1%} to {high:.1%})"


def rates(homes: HomeResults, tests: dict[str, Callable[[ProposalResult], bool]]) -> Iterator[str]:
    for name, test in tests.items():
        by_proposal = rate([test(each) for home in homes for each in home])
        yield f"  {name:22}{by_proposal:40}homes: {rate([any(map(test, home)) for home in homes])}"


def beside_shadow(homes: HomeResults) -> str:
    """From each home's first promotion. Homes are independent, so the interval is over them."""
    firsts = [next((p for p in home if p.days_beside_shadow), None) for home in homes]
    if len(found := [p for p in firsts if p]) < 2:
        return "  too few homes promoted it to say what it earned"
    daily = [p.bp_beside_shadow for p in found]
    low, high = stats.ttest_1samp(daily, 0).confidence_interval()
    return (
        f"  beside the shadow     {np.mean(daily):+.2f} bp a day ({low:+.2f} to {high:+.2f}), "
        f"over {sum(p.days_beside_shadow for p in found)} days in {len(found)} homes"
    )


def longest_records(homes: HomeResults) -> Iterator[str]:
    """Each one's longest record. A lead under half its interval's width cannot be confirmed."""
    for proposal in (each for home in homes for each in home if each.beside_shadow):
        longest = max(proposal.beside_shadow, key=lambda daily: daily.days)
        effect, bounds = daily_bps(longest)
        fate = "confirmed" if proposal.gain_claimed else "not confirmed"
        yield f"    {effect} bp a day ({bounds}) over {longest.days} days; {fate}"


def report(scenario: str, homes: HomeResults) -> Iterator[str]:
    def for_harm(each: ProposalResult) -> bool:
        return each.standing == Standing.REVERTED and not each.reason.startswith("lapsed")

    yield f"{scenario}: {len(homes)} homes, {sum(map(len, homes))} proposals"
    if scenario == "planted":
        others = [p.gain_claimed for home in homes for p in home if p.promoted and not p.on_gap_up]
        yield f"  of other learnings promoted, a gain is claimed for {rate(others)}"
    if scenario != "none":
        homes = [[each for each in home if each.on_gap_up] for home in homes]
        yield f"  caution on a gap up is proposed in {rate([bool(home) for home in homes])} homes"
    tests = {
        "withheld": lambda each: each.standing == Standing.WITHHELD,
        "promoted": lambda each: each.promoted,
        "gain claimed": lambda each: each.gain_claimed,
        "reverted for harm": for_harm,
        "lapsed": lambda each: each.reason.startswith("lapsed"),
    }
    yield from rates(homes, tests)
    if days := [each.days_in_force for home in homes for each in home if for_harm(each)]:
        yield f"  reverted after        {median(days):g} days ({min(days)} to {max(days)})"
    yield beside_shadow(homes)
    if scenario == "planted":
        yield from longest_records(homes)


def main(kept: Path) -> None:
    configure_logs(logging.ERROR)
    gc.set_threshold(50_000)  # As `steward simulate` does, for speed.
    gc.freeze()
    kept.mkdir(parents=True, exist_ok=True)
    found: dict[str, list[list[ProposalResult]]] = {scenario: [] for scenario in HOMES}
    for scenario, count in HOMES.items():
        homes = found[scenario] = [results_of(kept, scenario, number) for number in range(count)]
        while scenario == "none" and sum(map(len, homes)) < FEWEST_NULL_PROPOSALS:
            homes.append(results_of(kept, scenario, len(homes)))
        print(*report(scenario, found[scenario]), sep="\n", flush=True)
    claims = [each.gain_claimed for home in found["none"] for each in home]
    if sum(claims) > MOST_GAINS_CLAIMED * len(claims):
        raise SystemExit("With no effect, a gain was claimed for more than 5% of proposals.")
    harmful = (p for name in ("reversed", "forced") for home in found[name] for p in home)
    if any(each.on_gap_up and each.standing.in_force for each in harmful):
        raise SystemExit("A harmful learning stayed in force.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
