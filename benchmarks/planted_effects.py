"""How well one year of 24 generated stocks reveals each effect, over 20 seeds.

Run from the checkout: python -m benchmarks.planted_effects
"""

from collections import defaultdict
from datetime import date
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from steward.data.generated.market import write_market
from steward.data.generated.prices import PlantedEffects
from tests.support.planted import Study

FIRST, LAST = date(2025, 1, 2), date(2025, 12, 31)
SEEDS = range(20)
SETTINGS = {"default": PlantedEffects(), "zero": PlantedEffects(0, 0, 0)}
SIGNALS = (
    "momentum", "headlines", "guidance", "revenue_growth",
    "posts", "insiders", "ownership", "valuation",
)  # fmt: skip


def main() -> None:
    found = defaultdict(list)
    with TemporaryDirectory() as folder:
        for setting, effects in SETTINGS.items():
            for seed in SEEDS:
                market = write_market(
                    Path(folder), seed=seed, first=FIRST, last=LAST, effects=effects
                )
                study = Study(market, FIRST)
                for signal in SIGNALS:
                    found[signal, setting].append(getattr(study, signal)())
    print(f"{'signal':16}{'effects':9}{'mean':>8}{'mean t':>8}  seeds with |t| > 2")
    for (signal, setting), estimates in found.items():
        size, t = mean(e.mean for e in estimates), mean(e.t for e in estimates)
        significant = sum(abs(e.t) > 2 for e in estimates)
        print(f"{signal:16}{setting:9}{size:8.2%}{t:8.1f}  {significant} of {len(estimates)}")


if __name__ == "__main__":
    main()
