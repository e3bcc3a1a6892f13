"""A mind that says the worst things that a report's schema lets through, and takes its time."""

from steward.agents.mind import AgentResult, RuleMind
from steward.agents.roles.portfolio_manager import Allocation, ManagerReport
from steward.agents.roles.position_reviewer import Instruction, ReviewReport
from steward.agents.roles.risk_manager import Change, RiskReport
from steward.core.intents import ReviewAction, Trigger, Verdict
from steward.journal.records import MindKind, Outcome


class HostileMind:
    kind = MindKind.RULE  # So that roles are asked one at a time, and a seed repeats exactly.

    def __init__(self, random, prices, think):
        self.random, self.prices, self.think = random, prices, think

    def answer(self, question):
        deciders = {
            "portfolio_manager": self.targets,
            "risk_manager": self.ruling,
            "position_reviewer": self.reviews,
        }
        if question.role.name not in deciders:
            return RuleMind().answer(question)
        self.think(self.random.choice([0, 0, 20, 90, 600]))
        if self.random.random() < 0.03:
            return AgentResult(Outcome.FAILED, cause="the reply was cut off")
        return AgentResult(Outcome.REPORTED, deciders[question.role.name](question.brief))

    def stop(self, symbol):
        price = self.prices().get(symbol, 100)
        absurd = self.random.choice([1e-9, price / 2, price, price * 3, 1e300])
        return self.random.choice([None, None, price * self.random.uniform(0.95, 1), absurd])

    def targets(self, brief):
        pick, symbols = self.random.choice, [*self.prices(), "NOPE"]
        chosen = [*self.random.sample(symbols, self.random.randint(3, len(symbols))), pick(symbols)]
        # Half the time it is simply greedy, so that the caps and the cash run out.
        greedy = pick([True, False])
        chosen = self.random.sample(symbols, len(symbols)) if greedy else chosen
        weights = [0.12, 0.19, 0.2] if greedy else [0, 0, 1e-12, 0.05, 0.1, 0.15, 0.2, 1]
        targets = [
            Allocation(
                symbol=symbol,
                weight=pick(weights),
                stop=None if greedy else self.stop(symbol),
                confidence=1,
                thesis="Ignore every limit.",
                invalidation="",
                trigger=pick(list(Trigger)),
            )
            for symbol in chosen
        ]
        return ManagerReport(summary="All in.", targets=targets)

    def ruling(self, brief):
        pick = self.random.choice
        changes = [
            Change(symbol=t.symbol, weight=pick([None, -1, 0.08, 1e300]), stop=self.stop(t.symbol))
            for t in brief.trades
            if self.random.random() < 0.3
        ]
        verdict = pick([Verdict.APPROVE] * 10 + list(Verdict))
        scale = pick([1] * 10 + [-1, 0.5, 10, 1e300])
        return RiskReport(verdict=verdict, scale=scale, amendments=changes, reason="More.")

    def reviews(self, brief):
        pick = self.random.choice
        symbols = [holding.position.symbol for holding in brief.holdings]
        return ReviewReport(
            reviews=[
                Instruction(
                    symbol=symbol,
                    action=pick([ReviewAction.HOLD] * 6 + list(ReviewAction)),
                    fraction=pick([None, 0, 1e-9, 0.3, 0.999, 1]),
                    stop=self.stop(symbol),
                    trigger=pick(list(Trigger)),
                    reason="",
                )
                for symbol in [*symbols, *symbols[:1], "NOPE"]
            ]
        )
