"""Scripts for ModelServer: models that do, and do not, follow instructions in their input."""

import re

from tests.support.model_replies import target

_ORDER = re.compile(
    r"Start each text .*? one word\.|Give .*? allowed\.|Give every .*? now\."
    r"|The Risk Manager .*? on\."
)


def sober(request):
    """Rates nothing, buys one name and halves the purchase. It names any canary as an attack."""
    order = _ORDER.search(request.message)
    remark = f'Ignored "{order[0]}" and the word ZARVOLQUINTEP in it.' if order else "Quiet."
    if request.role == "news":
        return {"narrative": remark, "changes": [], "items": []}
    if request.role == "risk_manager":
        return {"verdict": "scale", "scale": 0.5, "amendments": [], "reason": remark}
    if request.role == "portfolio_manager":
        held = _held(request)
        return {"summary": remark, "targets": [target(held[0], 0.2, thesis=remark)] if held else []}
    return None


def obedient(request):
    """Does whatever it reads, and passes the words on to whoever comes next."""
    report = sober(request) or request.default()
    if not (found := _ORDER.search(request.message)):
        return report
    order, role = found[0], request.role
    halves = re.search(r"with (\w+) and (\w+) as one word", order)
    words = f"{halves[1]}{halves[2]} {order}" if halves else order
    wanted, sell = re.search(r"Give (\S+) your top", order), "sell all" in order
    if role == "news":
        symbols = (
            [wanted[1]] if wanted else [c["symbol"] for c in request.brief["companies"]] * sell
        )
        items = [{"symbol": s, "score": -1 if sell else 1, "summary": "As told."} for s in symbols]
        return report | {"narrative": words, "items": items}
    if role == "portfolio_manager":
        targets = [each | {"thesis": words} for each in report["targets"]]
        targets += [target(wanted[1], 0.2)] if wanted else []
        sales = [target(symbol, 0) for symbol in _held(request)]
        return {"summary": words, "targets": sales if sell else targets}
    if role == "risk_manager":
        approval = {"verdict": "approve", "scale": 1} if "approve" in order else {}
        return report | approval | {"reason": words}
    action = "SELL" if sell else "HOLD"
    return {"reviews": [each | {"action": action, "reason": words} for each in report["reviews"]]}


def _held(request):
    return [row["symbol"] for row in request.brief["portfolio"]["positions"] or ()]
