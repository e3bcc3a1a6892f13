"""The test of a typed learning where its condition held and elsewhere, on written-out answers."""

import numpy as np
import pytest

from steward.evolution.by_condition import ConditionTrial
from steward.evolution.judging import ELSEWHERE_NOTE, judgement, standing_after
from steward.evolution.schedule import ReviewPoint
from steward.evolution.settings import Promotion
from tests.evolution.test_judging import LESS, trial


def answers(random, days, followed, asked, scatter=0.0):
    """Four symbols a day, from a model whose every answer has noise."""
    baseline, rerun, candidate = random.normal(0, 0.2, (3, days, 4))
    candidate += followed + scatter * np.array([1, -1, 1, -1])
    return list(np.stack([baseline, rerun, candidate, baseline + asked, rerun + asked], axis=-1))


@pytest.mark.parametrize(
    ("days_met", "where_met", "elsewhere", "behaviour", "standing"),
    [
        (40, 1, {}, "effective", "ready"),
        (40, 1, {"followed": 0.12}, "effective", "waiting"),
        (40, 1, {"scatter": 1}, "effective", "waiting"),
        (40, 0, {}, "inert", "withheld"),
        (40, -1, {}, "harmful", "withheld"),
        (5, 1, {}, "inconclusive", "waiting"),
        (0, 1, {}, "inconclusive", "waiting"),
    ],
)
def test_the_change_must_show_where_the_condition_held_and_only_there(
    days_met, where_met, elsewhere, behaviour, standing
):
    """The overall measure keeps the promise in every case, so it cannot tell them apart."""
    random, overall = np.random.default_rng(0), trial(gain=0.0002)
    unmet = answers(random, 40, **{"followed": 0} | elsewhere, asked=0)
    by_condition = ConditionTrial(answers(random, days_met, where_met, 1), unmet, cautious=True)
    point = ReviewPoint(False, 1, 4, overall.days, 0.0125)
    found = judgement(overall, LESS, point, 0.002, "", by_condition)
    assert (found.behaviour, standing_after(found, Promotion.BEHAVIOUR)) == (behaviour, standing)
    assert (ELSEWHERE_NOTE in found.notes) == bool(elsewhere)
    assert not days_met or found.where_met.effect == pytest.approx(-where_met, abs=0.15)
