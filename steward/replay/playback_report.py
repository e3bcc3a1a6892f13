"""Describes an exact playback as blocks."""

from collections.abc import Iterator

from steward.render.blocks import Block, Emphasis, Heading, TextLine
from steward.replay.playback import Playback

_MISMATCHES_SHOWN = 20


def blocks(played: Playback) -> Iterator[Block]:
    yield Heading(f"Exact playback, {played.first} to {played.last}: {played.days} days")
    yield TextLine(
        f"{played.decisions:,} decisions and {played.calls:,} calls, of which {played.failures:,} "
        "had failed. No model was called."
    )
    if not played.days_changed:
        yield TextLine("Every one was reproduced.", Emphasis.GOOD)
        return
    yield TextLine(f"{played.days_changed} of the days came out differently:", Emphasis.BAD)
    for each in played.mismatches[:_MISMATCHES_SHOWN]:
        yield TextLine(f"  {each.date} {each.step}: {each.detail}")
    if unexplained := len({each.date for each in played.mismatches if not each.corrections}):
        yield TextLine(
            f"On {unexplained} of them, either the code or the record has changed since."
        )
    if corrected := played.days_changed - unexplained:
        yield TextLine(f"On {corrected} of them, corrected rules account for every difference.")
    yield TextLine("--json lists every difference.")
