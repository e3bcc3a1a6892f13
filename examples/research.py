"""From recording to verdict, as cells of a notebook. It needs no key.

python research.py DIR, where DIR holds prices: `steward demo` writes steward-demo/generated-market
"""

# %% Record two weeks of the standard desk.
import sys
from pathlib import Path

from momentum import propose

from steward.research import Lab

data, first, last = Path(sys.argv[1]), "2025-03-03", "2025-03-14"
lab = Lab("research-home")
print(lab.simulate(data, first, last)["end_equity"])

# %% Check that the record plays back exactly.
assert lab.playback().days_changed == 0

# %% Give the same mornings, with the same holdings, to a function of your own.
result = lab.experiment(desk=propose).run()
print(result.differences.head())
print(result)

# %% Let both desks keep their own books, beside the market and simple rules.
comparison = lab.compare(data, first, last, desks=["standard", propose], seeds=1, noise=0).run()
print(comparison.standings.query("kind in ['desk', 'market']")[["name", "return_10bp", "exposure"]])
print(comparison)
lab.close()
