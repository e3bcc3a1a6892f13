"""Holds the five strongest names of the last six months.

steward simulate --data DIR --desk momentum.py:propose
"""

from steward import Inputs, Target


def propose(inputs: Inputs) -> list[Target]:
    close = inputs.close.tail(126).loc[:, inputs.symbols.leverage == 1]
    gain = (close.iloc[-1] / close.iloc[0] - 1).dropna()
    keep = gain.nlargest(10).index
    sell = [symbol for symbol in inputs.holdings if symbol in gain and symbol not in keep]
    room = 5 - len(inputs.holdings) + len(sell)
    buy = gain[gain > 0].drop(list(inputs.holdings), errors="ignore").nlargest(max(room, 0))
    return [Target(symbol, 0) for symbol in sell] + [
        Target(symbol, 0.1, thesis=f"Up {up:.0%} in six months.") for symbol, up in buy.items()
    ]
