"""`.ci/installs` runs the examples from a wheel, on rules. Here a model answers."""

import runpy

from tests.support.environment import CHECKOUT
from tests.support.model_server import ModelServer
from tests.support.user_desks import MONDAY, weights


def test_the_manual_shows_the_example_desk_as_it_is():
    code = (CHECKOUT / "examples" / "momentum.py").read_text().split('"""\n\n')[-1]
    assert code in (CHECKOUT / "docs" / "own-desk.md").read_text()


def test_the_example_model_desk_buys_what_the_model_picks(lab, prices, monkeypatch):
    def script(request):
        pick = {"symbol": "SPY", "weight": 0.07, "reason": "Steady."}
        return {"summary": "One.", "picks": [pick]} if request.role == "Picks" else None

    propose = runpy.run_path(CHECKOUT / "examples" / "picker.py")["propose"]
    with ModelServer(script) as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        summary = lab.simulate(prices, MONDAY, MONDAY, mind="model", desk=propose)
    assert (weights(MONDAY), summary["fills"], summary["failures"]) == ({"SPY": 0.07}, 1, 0)
