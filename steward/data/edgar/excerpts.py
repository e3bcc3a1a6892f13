"""What an analyst is sent of a filing: its results, its outlook and the risks that changed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from steward.data.edgar.formats import (
    ANNUAL_REPORT_EXHIBIT,
    RELEASE_EXHIBIT,
    Submission,
    UnreadableFiling,
    exhibits,
    main_document,
)
from steward.data.edgar.html_text import FilingLine, text_lines
from steward.data.edgar.passages import (
    FIGURE,
    FilingPassage,
    best_passages,
    outlook_passages,
    outlook_score,
    results_score,
    risk_score,
    sentences,
    split_passages,
)
from steward.data.edgar.sections import DISCUSSION, RISKS, FilingSections
from steward.errors import SourceDown
from steward.market.evidence import EXTRACT_CHARS, OUTLOOK, RELEASE_FORM, Excerpt

STATEMENT = "Income statement"
RELEASE = "Earnings release"
UNSECTIONED = "Passages from the whole report, in which no discussion was found"
NEW_RISKS = "Risk Factors: sentences that earlier reports lacked"
SHARES = {DISCUSSION: 0.6, OUTLOOK: 0.13, RISKS: 0.15, STATEMENT: 0.12}
"""Of an extract's characters. The discussion also gets what the others leave."""
EXTRACTS_KEPT = 256
"""By a source, in memory: a desk asks for each company's latest one every day."""


def read_excerpts(
    content: bytes,
    form: str = "10-Q",
    chars: int = EXTRACT_CHARS,
    earlier: Iterable[Callable[[], bytes]] = (),
) -> list[Excerpt]:
    """`content` is a document or a complete submission. Parts that are not found are left out.

    `earlier` fetches the reports to compare risk factors with, if they are too long to send whole.
    """
    room = {title: int(share * chars) for title, share in SHARES.items()}
    if form == RELEASE_FORM:
        sections = _release(content)
        title, passages, risks = RELEASE, _if_any_figure(sections.outside_risks), {}
    else:
        sections = _report(content)
        title, passages = DISCUSSION, split_passages(sections.discussion)
        if not passages:
            title, passages = UNSECTIONED, _if_any_figure(sections.outside_risks)
        risks = _risks(sections.risks, earlier, room[RISKS])
    statement = "\n".join(line.text for line in sections.income_statement)
    if len(statement) > 2 * room[STATEMENT]:
        statement = ""  # Cut short it would lack its last lines, which matter most.
    outlook = outlook_passages(passages)
    sent = {passage.text for passage in outlook}
    results = [
        passage
        for passage in passages
        if passage.text not in sent
        and not (passage.is_table and passage.text.partition("\n")[2][:200] in statement)
    ]
    if title == UNSECTIONED:
        results = [passage for passage in results if results_score(passage) > 0]
    others = {
        OUTLOOK: best_passages(outlook, outlook_score, room[OUTLOOK]),
        **risks,
        STATEMENT: statement,
    }
    left = chars - sum(map(len, others.values()))
    texts = {title: best_passages(results, results_score, left), **others}
    return [Excerpt(title, text) for title, text in texts.items() if text]


def has_discussion(content: bytes) -> bool:
    return bool(_report(content).discussion)


def reports_to_compare(listed: Sequence[Submission], report: Submission) -> list[Submission]:
    """The report before this one, and the last 10-K. `listed` is oldest first."""
    before = [each for each in listed if each.is_report and each.known_at < report.known_at]
    annual = [each for each in before if each.form == "10-K"]
    return sorted({*before[-1:], *annual[-1:]})


def _report(content: bytes) -> FilingSections:
    """A report's sections, from exhibit 13 where a 10-K only points to its annual report."""
    sections = FilingSections(text_lines(main_document(content)))
    if not sections.discussion and (attached := exhibits(content, ANNUAL_REPORT_EXHIBIT)):
        annual = FilingSections(text_lines(attached[0]))
        annual.risks = max(sections.risks, annual.risks, key=len)
        return annual
    return sections


def _release(content: bytes) -> FilingSections:
    """Exhibit 99.1, or the 8-K itself where the results are in its body."""
    document = next(iter(exhibits(content, RELEASE_EXHIBIT)), main_document(content))
    return FilingSections(text_lines(document))


def _if_any_figure(lines: Sequence[FilingLine]) -> list[FilingPassage]:
    """The passages, or none if they hold no result or outlook, as on a cover or error page."""
    passages = split_passages(lines)
    says_something = (
        outlook_passages([passage]) or (FIGURE.search(passage.text) and results_score(passage))
        for passage in passages
    )
    return passages if any(says_something) else []


def _risks(
    lines: Sequence[FilingLine], earlier: Iterable[Callable[[], bytes]], chars: int
) -> dict[str, str]:
    # An event deep in a long paragraph is worth sending without the paragraph's start.
    passages = [replace(passage, opening=None) for passage in split_passages(lines)]
    known: set[str] = set()
    for fetch in earlier if sum(len(passage.text) for passage in passages) > chars else ():
        # The comparison only refines the choice, so a missing old report must not lose this one.
        with suppress(SourceDown, UnreadableFiling):
            old = split_passages(_report(fetch()).risks)
            known.update(_wording(each) for passage in old for each in sentences(passage.text))
    if not known:
        return {RISKS: best_passages(passages, risk_score, chars)}
    text = best_passages(list(_new_sentences(passages, known)), risk_score, chars)
    return {NEW_RISKS: text or "None."}


def _new_sentences(passages: Iterable[FilingPassage], known: set[str]) -> Iterator[FilingPassage]:
    for passage in passages:
        if new := [each for each in sentences(passage.text) if _wording(each) not in known]:
            yield replace(passage, text=" ".join(new), headings=passage.headings[-1:])


def _wording(sentence: str) -> str:
    """The sentence without years and punctuation, whose change does not make it new."""
    return re.sub(r"\b20\d\d\b|\W", "", sentence.lower())
