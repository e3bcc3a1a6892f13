"""Each correction, on a decision as 1.0.0 made it beside the one that is made now."""

import pytest

from steward.core.decision import Decision, WeightsByStage
from steward.core.intents import Target
from steward.core.plan import Adjustment, Plan, Stage, Trade
from steward.core.reasons import Reason
from steward.replay.corrections import CORRECTIONS, corrections_behind
from tests.support.books import book

BOOK = book({"AAA": 100})
KEEP, EXIT, NEW = Target("AAA", 0.0999), Target("AAA", 0), Target("INV", 0.05)
BUY = Trade("INV", 0, 49, 100)


def decided(target, trade=None, reason=None, detail=""):
    said = (Adjustment(target.symbol, Stage.SIZER, reason, 0, 0, detail),) if reason else ()
    plan = Plan((trade,) if trade else (), said)
    after = plan.weights(BOOK)
    books = WeightsByStage(BOOK.weights(), BOOK.weights(), after, after, after)
    return Decision(plan, books, (target,) if target else ())


CASES = [
    (decided(KEEP, Trade("AAA", 100, 99, 100)), decided(KEEP, None, Reason.SMALL_CHANGE)),
    (decided(KEEP), decided(None)),
    (decided(KEEP, Trade("AAA", 100, 50, 100), Reason.RISK_BUDGET), decided(KEEP)),
    (decided(EXIT, Trade("AAA", 100, 0, 100)), decided(EXIT, None, Reason.NO_TRIGGER)),
    (decided(NEW, None, Reason.SMALL_CHANGE), decided(NEW, None, Reason.ONE_SHARE)),
    (decided(NEW, None, Reason.NET_EXPOSURE), decided(NEW, BUY)),
    (decided(NEW, None, Reason.RISK_AMENDED, "stop 96.00 -> 97.00"), decided(NEW)),
    (
        decided(Target("INV", 0.05, thesis="Aligned.", confidence=0.7)),
        decided(Target("INV", 0.05, thesis="Aligned. Abstained: value.", confidence=0.52)),
    ),
]


@pytest.mark.parametrize(("correction", "inputs"), list(zip(CORRECTIONS, CASES, strict=True)))
def test_a_correction_explains_its_own_difference_and_not_the_reverse(correction, inputs):
    then, now = inputs
    assert corrections_behind(then, now, BOOK, "1.0.0") == (correction,)
    assert corrections_behind(now, then, BOOK, "1.0.0") == ()
