"""How often the demo's first learning changes orders in replay, on seeds other than its own.

Run from the checkout: python -m benchmarks.demo_learning
"""

import logging
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from steward.evolution.proposals import read_proposals
from steward.logs import configure_logs
from steward.operations.demo import QUARTER, demo_home, run_demo

SEEDS = range(11, 17)


def days_changed(seed: int) -> int:
    with TemporaryDirectory() as folder:
        demo = replace(QUARTER, seed=seed)
        home = demo_home(Path(folder), demo)
        run_demo(home, demo, lambda done, total: None)
        with home.journal() as journal:
            proposals = read_proposals(journal)
    if not proposals:
        print(f"{seed}: nothing is proposed", flush=True)
        return 0
    first = proposals[0]
    gist = next((row.judgement.gist for row in first.rows if row.judgement), "")
    print(f"{seed}: {first.proposal.text} {first.standing}: {gist}", flush=True)
    found = re.search(r"changed the orders on (\d+)", gist)
    return int(found[1]) if found else 0


if __name__ == "__main__":
    configure_logs(logging.ERROR)
    days = [days_changed(seed) for seed in SEEDS]
    print(f"It changed orders on {sum(map(bool, days))} of {len(days)} seeds; days: {sorted(days)}")
