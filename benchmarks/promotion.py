"""How often learnings of known worth are promoted, and how often probation reverts them.

The replay engine runs 85 recorded days of six generated stocks 24 times without a learning and 9
times with each planted one. A trial draws each day of each arm from those runs, and goes through
the real checkpoints and verdicts. The model is a stand-in: the rule minds, with noise in the
manager's answers. Each learning is its cycle's only candidate, and so has the most alpha to spend.

Run from the checkout: python -m benchmarks.promotion
"""

import logging
import random
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import binomtest

from steward.agents.learning import Direction, Effect, Measure
from steward.evolution import schedule
from steward.evolution.judging import judgement, standing_after
from steward.evolution.settings import LearningSettings, Promotion
from steward.journal.learnings import HoldoutSplit, Standing
from steward.logs import configure_logs
from steward.replay.experiment.metrics import METRICS, MetricKind, excess_return
from steward.replay.experiment.trial import Paired, run_trial
from steward.replay.recording import Recording
from tests.support.replaying import MANAGER, NoisyMinds, model_arm, record

LAST = date(2025, 5, 21)
INERT, PLANTED = 200, 100
NOISE = 3
ARMS = ("baseline", "rerun", "candidate")
LESSON = "A sentence whose effect is planted."
OUTCOME = excess_return(5)
MARGIN = LearningSettings().harm_margin
LESS = Effect(measure=Measure.INTENDED_EXPOSURE, direction=Direction.DOWN)
MORNING = [measure for measure in Measure if MANAGER in measure.agents]


def scaling(factor):
    """A manager that, given the learning, multiplies each weight by `factor(brief, symbol)`."""

    def script(prompt, brief, report):
        if LESSON not in prompt:
            return report
        targets = [
            t.model_copy(update={"weight": t.weight * factor(brief, t.symbol)})
            for t in report.targets
        ]
        return report.model_copy(update={"targets": targets})

    return script


def planted(recording, days, seed):
    returns, ends = recording.returns(days[0], days[-1]), dict(zip(days, days[5:], strict=False))

    def halving(laggards, accuracy):
        def factor(brief, symbol):
            day, end = brief.day, ends.get(brief.day, days[-1])
            lags = returns.from_open(symbol, day, end) < returns.benchmark_from_open(day, end)
            right = random.Random(f"{seed} {day} {symbol}").random() < accuracy
            return 0.5 if (lags == right) == laggards else 1

        return scaling(factor)

    return {
        "weights 5% lower": scaling(lambda *_: 0.95),
        "weights 10% lower": scaling(lambda *_: 0.9),
        "halves laggards, 70% right": halving(True, 0.7),
        "halves laggards, all right": halving(True, 1),
        "halves winners (harmful)": halving(False, 1),
        "opens nothing (harmful)": scaling(lambda brief, s: 0.8 * bool(brief.portfolio.weight(s))),
    }


def runs(recording, days, minds, arm):
    """The daily figures of three independent replays of one arm, and the trial that held them."""
    trial = run_trial(recording, days, arm, arm, minds, roles=[MANAGER])
    return trial, [{n: getattr(p, which) for n, p in trial.series.items()} for which in ARMS]


def drawn(template, without, with_it, luck):
    """Each day starts from the record, so a new trial can take each day from any of the replays."""
    picks = [luck.sample(without, 3) for _ in template.days]
    if with_it is not without:
        picks = [[*pick[:2], luck.choice(with_it)] for pick in picks]

    def paired(name):
        arms = (tuple(pick[arm][name][at] for at, pick in enumerate(picks)) for arm in range(3))
        return Paired(*arms, template.series[name].horizon)

    return replace(template, series={name: paired(name) for name in template.series})


def as_known_at(trial, point):
    """The first days of a long trial, without the outcomes that would not have matured."""

    def cut(name, paired):
        known = len(point.days) - (
            paired.horizon if METRICS[name].kind is MetricKind.OUTCOME else 0
        )
        return replace(paired, **{arm: getattr(paired, arm)[:known] for arm in ARMS})

    series = {name: cut(name, paired) for name, paired in trial.series.items()}
    return replace(trial, days=point.days, series=series)


def fates(trial, promise):
    days, withheld = trial.days, schedule.WITHHELD_DAYS
    split = HoldoutSplit(date.min, date.min, date.min, days[0], days[withheld - 1])

    @cache
    def judged(point):
        return judgement(as_known_at(trial, point), promise, point, MARGIN, "")

    looks = [
        schedule.candidate_review_point(split, days[: withheld + n], 1)
        for n in schedule.CHECKPOINTS
    ]
    found = {}
    for promotion in (Promotion.BEHAVIOUR, Promotion.OUTCOME):
        standings = (standing_after(judged(point), promotion) for point in looks)
        found[promotion] = next(s for s in standings if s is not Standing.WAITING) is Standing.READY
    checks = (
        judged(schedule.probation_review_point(date.min, days[:size]))
        for size in schedule.PROBATION
    )
    return found | {"reverted": any(check.harmful for check in checks)}


def worth(without, with_it):
    """What the learning really does to the five-day return, over every replay in the pools."""
    before, after = (np.array([run[OUTCOME] for run in pool], float) for pool in (without, with_it))
    return np.nanmean(after) - np.nanmean(before)


def report(name, effect, results):
    def rate(key):
        count = sum(result[key] for result in results)
        interval = binomtest(count, len(results)).proportion_ci()
        return f"{count:4} ({interval.low:5.1%} to {interval.high:6.1%})"

    columns = map(rate, (Promotion.BEHAVIOUR, Promotion.OUTCOME, "reverted"))
    print(f"{name:28}{effect * 1e4:+7.1f} bp{len(results):6}  " + "  ".join(columns), flush=True)


def main() -> None:
    configure_logs(logging.ERROR)
    luck, plain, taught = random.Random(0), model_arm(), model_arm(MANAGER, LESSON)
    with TemporaryDirectory() as folder, record(Path(folder), LAST).journal() as journal:
        recording = Recording(journal)
        days, without = recording.days(), []
        for seed in range(8):
            template, three = runs(recording, days, NoisyMinds(seed, NOISE), plain)
            without += three
        headings = ("promoted on behaviour", "promoted on outcome", "reverted on probation")
        print(
            f"{'learning':28}{'worth':>10}{'runs':>6}  " + "  ".join(f"{h:>23}" for h in headings)
        )
        promises = cycle(Effect(measure=m, direction=d) for m, d in product(MORNING, Direction))
        trials = (drawn(template, without, without, luck) for _ in range(INERT))
        report("inert", 0, inert := [fates(trial, next(promises)) for trial in trials])
        for name in planted(recording, days, 0):
            with_it = []
            for seed in range(8, 11):
                minds = NoisyMinds(seed, NOISE, **{MANAGER: planted(recording, days, seed)[name]})
                with_it += runs(recording, days, minds, taught)[1]
            trials = (drawn(template, without, with_it, luck) for _ in range(PLANTED))
            report(name, worth(without, with_it), [fates(trial, LESS) for trial in trials])
    for fate, word in (Promotion.BEHAVIOUR, "promoted"), ("reverted", "reverted"):
        if sum(result[fate] for result in inert) > 0.05 * INERT:
            raise SystemExit(f"More than 5% of the inert learnings were {word}.")


if __name__ == "__main__":
    main()
