"""Measures what a generated data folder predicts, from its files alone."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from steward.market.calendar import Calendar

GOOD_NEWS = "beats|tops|raises|upgrade|wins|buyback|approve|record"
BAD_NEWS = "misses|falls short|cuts|lowers|downgrade|probe|lawsuit|recalls|warns|loses|resigns"
GOOD_POSTS = "strong|[Bb]ullish|undervalued|beat|breakout|moon|soar|rally"
BAD_POSTS = "weak|Bearish|overvalued|miss|downside"


@dataclass(frozen=True)
class Estimate:
    mean: float
    t: float

    @classmethod
    def of(cls, samples):
        samples = np.asarray(samples)
        return cls(samples.mean(), samples.mean() / samples.std(ddof=1) * np.sqrt(len(samples)))


def tone(texts, good, bad):
    return texts.str.contains(good).astype(int) - texts.str.contains(bad).astype(int)


class Study:
    """Returns are taken from the first open after the evidence, less the average stock's."""

    def __init__(self, market, first):
        self.folder, self.symbols = market.folder, list(market.symbols)
        bars = {s: pd.read_csv(self.folder / "bars" / f"{s}.csv") for s in self.symbols}
        self.open = pd.DataFrame({symbol: table.open for symbol, table in bars.items()})
        self.close = pd.DataFrame({symbol: table.close for symbol, table in bars.items()})
        self.days = list(market.regimes)
        self.start = int(np.searchsorted(self.days, first))
        sessions = Calendar().sessions(self.days[0], self.days[-1])
        self.opens = pd.DatetimeIndex([session.open for session in sessions])

    def momentum(self, skip=0):
        """The yearly return of the top third by 126-session return, less the bottom third's."""
        ranks = self.close.pct_change(126).shift(1 + skip).rank(axis=1, pct=True)
        returns = self.close.pct_change()
        spread = returns[ranks > 2 / 3].mean(axis=1) - returns[ranks <= 1 / 3].mean(axis=1)
        return Estimate.of(252 * spread[self.start :])

    def headlines(self, sessions=10):
        news = pd.read_csv(self.folder / "news" / "headlines.csv").dropna(subset="symbol")
        news["day"] = news.published_utc.str[:10]
        news = news.drop_duplicates(["day", "symbol", "headline"])
        signs = tone(news.headline, GOOD_NEWS, BAD_NEWS)
        return self._after(zip(news.published_utc, news.symbol, signs, strict=True), sessions)

    def guidance(self):
        def sign(text):
            return bool(re.search("raising|raised", text)) - bool(re.search("lowering|cut ", text))

        return self._after(((at, s, sign(text)) for at, s, text in self._documents("10-")), 20)

    def revenue_growth(self):
        """Quarters that grew by over 10% on the year, against those that did not grow."""
        events = []
        for symbol in self.symbols:
            revenues = self._facts(symbol, "us-gaap", "Revenues", "USD")
            days = (pd.to_datetime(revenues.end) - pd.to_datetime(revenues.start)).dt.days
            accepted = self._index(symbol).set_index("accession").accepted_utc
            for accession, rows in revenues[days < 100].groupby("accn"):
                growth = rows.val.iloc[-1] / rows.val.iloc[0] - 1
                events.append((accepted[accession], symbol, int(growth > 0.1) - int(growth < 0)))
        return self._after(events, 20)

    def posts(self):
        posts = pd.read_csv(self.folder / "social" / "posts.csv")
        posts["sign"] = tone(posts.text, GOOD_POSTS, BAD_POSTS)
        # One verdict a fortnight, so that the returns after them do not overlap.
        posts["end"] = pd.to_datetime(posts.published_utc).dt.ceil("14D")
        mood = posts.groupby(["end", "symbol"]).sign.sum()
        return self._after(((*key, np.sign(total)) for key, total in mood.items()), 10)

    def insiders(self):
        forms = self._documents("4")
        return self._after(((at, s, 1 if "Code>P<" in xml else -1) for at, s, xml in forms), 10)

    def ownership(self):
        held = pd.read_csv(self.folder / "ownership.csv")
        signs = np.sign(held.groupby("symbol").shares.diff().fillna(0))
        return self._after(zip(held.filed + "T23:59Z", held.symbol, signs, strict=True), 20)

    def valuation(self):
        """The cheaper half at the start against the dearer half, over 126 sessions."""
        ratios = self.price_to_earnings()
        eve = self.opens[self.start - 1] + pd.Timedelta(hours=12)
        signs = np.sign(ratios.median() - ratios)
        return self._after(((eve, symbol, sign) for symbol, sign in signs.items()), 126)

    def price_to_earnings(self):
        """At the start, on the last annual report."""
        ratios = {}
        for symbol in self.symbols:
            eps = self._facts(symbol, "us-gaap", "EarningsPerShareDiluted", "USD/shares")
            known = eps[(eps.form == "10-K") & (eps.filed < str(self.days[self.start]))]
            ratios[symbol] = self.close[symbol][self.start - 1] / known.val.iloc[-1]
        return pd.Series(ratios)

    def _after(self, events, sessions):
        """The mean return in the direction of events, each a moment, a symbol and a sign."""
        returns = self.close.shift(1 - sessions) / self.open - 1
        excess = returns.sub(returns.mean(axis=1), axis=0).to_numpy()
        table = pd.DataFrame(events, columns=["moment", "symbol", "sign"])
        rows = self.opens.searchsorted(pd.to_datetime(table.moment, utc=True), side="right")
        columns = self.close.columns.get_indexer(table.symbol)
        signs = table.sign.to_numpy()
        usable = (rows >= self.start) & (rows + sessions <= len(excess)) & (signs != 0)
        return Estimate.of(signs[usable] * excess[rows[usable], columns[usable]])

    def _index(self, symbol):
        return pd.read_csv(self.folder / "filings" / symbol / "index.csv", dtype=str)

    def _documents(self, form):
        for symbol in self.symbols:
            for row in self._index(symbol).itertuples():
                if row.form.startswith(form):
                    path = self.folder / "filings" / symbol / row.document
                    yield row.accepted_utc, symbol, path.read_text()

    def _facts(self, symbol, taxonomy, concept, unit):
        facts = json.loads((self.folder / "filings" / symbol / "companyfacts.json").read_text())
        return pd.DataFrame(facts["facts"][taxonomy][concept]["units"][unit])
