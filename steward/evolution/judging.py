"""From one replay to its two verdicts, and from those to where a learning stands.

Promotion needs every condition at once, so each is tested at the checkpoint's whole share of alpha.
Only the measure that was promised in advance can show a learning effective.

Any one sign of harm condemns, so those tests must share it. A loss has one tail, which is half. The
other half is split between the controls and a move against the promise.
"""

from steward.agents import learning
from steward.core.grades import HEADLINE_HORIZON
from steward.evolution import controls
from steward.evolution.schedule import Look
from steward.evolution.settings import Promotion
from steward.memory.learnings import Estimate, Finding, Judgement, Standing
from steward.replay.experiment.metrics import excess_return
from steward.replay.experiment.trial import Trial
from steward.replay.experiment.verdict import Effect, judge, sound

MIN_DAYS = 15
RULES_NOTE = "rules do not read prompts, so replay finds no effect"
_OUTCOME = excess_return(HEADLINE_HORIZON)


def judgement(
    trial: Trial, promise: learning.Effect | None, look: Look, harm_margin: float, prompts_hash: str
) -> Judgement:
    """The trial's candidate is the prompt with the learning, on probation too."""
    promised = _effect(trial, promise.measure, look) if promise else None
    result = _effect(trial, _OUTCOME, look)
    harm_alpha = look.alpha / (controls.TESTS + 1)
    upsets = list(controls.disturbances(trial, promise, harm_alpha))
    notes = [upset.what for upset in upsets]
    behaviour = outcomes = Finding.INCONCLUSIVE
    harmless = False
    if not trial.asked:
        notes.append("that agent was not asked on any of these days")
    elif not trial.model_calls and not trial.days_changed:
        behaviour, outcomes, harmless = Finding.INERT, Finding.INERT, True
        notes.append(RULES_NOTE)
    elif not sound(trial):
        notes.append(f"{trial.failed_calls} of {trial.model_calls} calls failed")
    else:
        if promise and promised and promised.comparison.days >= MIN_DAYS:
            behaviour = _behaviour(promised, promise.direction, harm_alpha)
            notes += ["it does the opposite of its promise"] if behaviour is Finding.HARMFUL else []
        if result and result.comparison.days >= MIN_DAYS:
            outcomes, low = _outcomes(result, harm_margin), result.comparison.low
            harmless = outcomes is not Finding.HARMFUL and low is not None and low > -harm_margin
    return Judgement(
        probation=look.probation,
        checkpoint=look.number,
        checkpoints=look.of,
        first=trial.days[0],
        last=trial.days[-1],
        days=len(trial.days),
        alpha=look.alpha,
        prompts_hash=prompts_hash,
        behaviour=Finding.HARMFUL if any(upset.certain for upset in upsets) else behaviour,
        outcomes=outcomes,
        promised=_estimate(promised),
        excess_return=_estimate(result),
        controls_undisturbed=not upsets,
        harm_ruled_out=harmless,
        harm_margin=harm_margin,
        model_calls=trial.model_calls,
        notes=tuple(notes),
    )


def has_earned(found: Judgement, promotion: Promotion) -> bool:
    """`manual` and `off` go by the default's bar, and then promote nothing themselves."""
    if found.harmful or not found.controls_undisturbed:
        return False
    if promotion is Promotion.OUTCOME:
        return found.outcomes is Finding.EFFECTIVE
    return found.behaviour is Finding.EFFECTIVE and found.harm_ruled_out


def standing_after(found: Judgement, promotion: Promotion) -> Standing:
    """One that is harmful on probation stays there until git shows it reverted."""
    last = found.checkpoint == found.checkpoints
    if found.probation:
        return Standing.ACTIVE if last and not found.harmful else Standing.PROBATION
    if has_earned(found, promotion):
        return Standing.WITHHELD if promotion is Promotion.OFF else Standing.READY
    deciding = found.outcomes if promotion is Promotion.OUTCOME else found.behaviour
    settled = last or found.harmful or deciding is Finding.INERT
    return Standing.WITHHELD if settled else Standing.WAITING


def grounds(found: Judgement, promotion: Promotion) -> tuple[str, bool]:
    """The reason for `standing_after`, and whether it leaves the operator something to decide."""
    standing = standing_after(found, promotion)
    if standing is Standing.ACTIVE:
        if found.harm_ruled_out and found.controls_undisturbed:
            return f"it passed probation; {found.gist}", False
        doubt = "probation ended with harm neither shown nor ruled out"
        return f"{doubt}, and it stays in force until it is reverted; {found.gist}", True
    if standing is Standing.WITHHELD and has_earned(found, promotion):
        return f"{found.gist}; promotion is off", False
    return found.gist, standing is Standing.READY and promotion is Promotion.MANUAL


def _effect(trial: Trial, metric: str, look: Look) -> Effect | None:
    return judge(trial, alpha=look.alpha, metrics=[metric]).effect(metric)


def _behaviour(effect: Effect, direction: learning.Direction, harm_alpha: float) -> Finding:
    moved = effect.candidate - effect.baseline
    if effect.significant and abs(moved) > abs(effect.noise.effect or 0):
        if (moved > 0) == (direction is learning.Direction.UP):
            return Finding.EFFECTIVE
        if effect.adjusted_p is not None and effect.adjusted_p <= harm_alpha:
            return Finding.HARMFUL
    return Finding.INERT if effect.negligible else Finding.INCONCLUSIVE


def _outcomes(effect: Effect, margin: float) -> Finding:
    if effect.significant:
        return Finding.EFFECTIVE if effect.candidate > effect.baseline else Finding.HARMFUL
    low, high = effect.comparison.low, effect.comparison.high
    # Half the margin, so that a gain as large as the harm that is feared is not written off.
    bounded = low is not None and high is not None and max(-low, high) <= margin / 2
    return Finding.INERT if bounded else Finding.INCONCLUSIVE


def _estimate(effect: Effect | None) -> Estimate | None:
    if effect is None:
        return None
    seen, moved = effect.comparison, effect.candidate - effect.baseline
    interval = seen.low, seen.high, seen.p_value
    return Estimate(
        effect.metric, seen.days, effect.baseline, moved, *interval, effect.noise.effect
    )
