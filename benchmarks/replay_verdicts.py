"""How often replay cries wolf, and how often it finds a planted change.

    python -m benchmarks.replay_verdicts [TRIALS]

The engine, the core and the statistics are the real ones. The model is the tests' stand-in: a
manager that follows the rules, forgets one target in ten and is unsure of its weights.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from steward.replay.experiment.verdict import judge
from steward.replay.recording import Recording
from tests.support.replaying import IDLE, MANAGER, NoisyMinds, model_arm, record, run_trial


def smaller_by(share):
    def manager(prompt, brief, report):
        scale = 1 - share * (IDLE in prompt)
        targets = [t.model_copy(update={"weight": t.weight * scale}) for t in report.targets]
        return report.model_copy(update={"targets": targets})

    return manager


def row(recording, days, share, trials):
    baseline = model_arm()
    candidate = model_arm(MANAGER, IDLE) if share else baseline
    found, alarms, started = Counter(), 0, time.process_time()
    for seed in range(trials):
        minds = NoisyMinds(seed, portfolio_manager=smaller_by(share))
        verdict = judge(run_trial(recording, days, baseline, candidate, minds, roles=[MANAGER]))
        found[verdict.behaviour] += 1
        alarms += verdict.behaviour == "changed" or verdict.outcomes in ("better", "worse")
    each = (time.process_time() - started) / trials / len(days) * 1000
    change = f"weights {share:.0%} smaller" if share else "none"
    shares = (alarms / trials, found["inert"] / trials)
    print(f"| {change} | {len(days)} | {trials} | {shares[0]:.1%} | {shares[1]:.1%} | {each:.1f} |")


def main(trials):
    with tempfile.TemporaryDirectory() as folder, record(Path(folder)).journal() as journal:
        recording = Recording(journal)
        days = recording.days()
        print("| Planted change | Days | Trials | Called different | Called inert | CPU ms a day |")
        print("|---|--:|--:|--:|--:|--:|")
        row(recording, days[:14], 0, trials)
        row(recording, days, 0, trials)
        for chosen, share in ((days[:14], 0.3), (days[:14], 0.1), (days, 0.1)):
            row(recording, chosen, share, max(1, trials // 20))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
