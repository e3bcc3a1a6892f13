"""Turns another system's ratings, with columns date, symbol and rating, into a file of targets.

python ratings_to_targets.py ratings.csv targets.csv
"""

import sys

import pandas as pd

WEIGHTS = {"Buy": 0.08, "Overweight": 0.05, "Underweight": 0, "Sell": 0}  # Hold gets no row.

ratings = pd.read_csv(sys.argv[1])
ratings["weight"] = ratings.rating.map(WEIGHTS)
ratings.groupby(["date", "symbol"]).weight.mean().dropna().to_csv(sys.argv[2])
