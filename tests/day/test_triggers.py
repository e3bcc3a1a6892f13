import pytest

from steward.core.intents import Trigger
from steward.day.triggers import confirmed_triggers
from steward.journal.records import Opinion


def confirmed(role, score):
    return confirmed_triggers("AAA", None, None, None, [(role, Opinion("AAA", score, ""))])


@pytest.mark.parametrize(
    ("role", "trigger"),
    [
        ("news", Trigger.BAD_NEWS),
        ("earnings", Trigger.BAD_EARNINGS),
        ("technical", Trigger.DOWNGRADE),
    ],
)
def test_a_score_confirms_a_trigger_only_if_it_takes_a_side(role, trigger):
    assert (confirmed(role, -0.19), confirmed(role, -0.2)) == ((), (trigger,))


@pytest.mark.parametrize("role", ["generalist", "fund_manager"])
def test_the_role_that_sells_cannot_confirm_its_own_sale(role):
    assert confirmed(role, -1) == ()
