"""Splits a section into passages, scores them by what they say, and fits the best into a budget."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from steward.data.edgar.html_text import FilingLine

GAP = "[\u2026]"
"""Stands where passages were left out."""

_LONGEST_PASSAGE = 800
_LONGEST_TABLE = 2_000
_LONGEST_SUBHEADING = 90
_LONGEST_PASSIVE = 260
_HEADINGS_SHOWN = 4
_TABLE_SHARE = 0.3


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.I)


FIGURE = re.compile(r"\$ ?\(?\d|\d\)? ?(?:%|percent|basis points|[mb]illion)")
POINTER = _words(
    r"incorporated (?:\w+ ){0,5}by reference|reference is made|refer to|^see|can be found"
    r"|(?:appears?|included|contained|set forth|presented|provided|found) (?:\w+ ){0,3}"
    r"(?:pages?|exhibit|annual report|financial section)"
    r"|(?:attached|furnished) (?:\w+ ){0,3}exhibit"
)
_BOILERPLATE = _words(
    r"forward.looking (?:statements?|information)|safe harbor|in conjunction with"
    r"|all rights reserved"
    r"|webcast|conference call|investor relations|www|trademarks?|undue reliance|no obligation"
    r"|differ materially|substitute for|investors (?:may find|with)|useful to investors"
    r"|accounting standards? update|ASU|FASB|https?|we define|is defined as"
)
_BOILERPLATE_HEADING = re.compile(
    r"about |.*(?:critical accounting|accounting (?:pronouncements|standards|guidance)"
    r"|definitions?\b|forward.looking|safe harbor|available information)",
    re.I,
)
_MEASURE = _words(
    r"revenues?|sales|earnings|(?:net|operating) (?:income|loss|profit)|profit|margins?|per share"
    r"|EPS|cash flows?|operating activities|orders|backlog|bookings|demand|volumes?|comparable"
    r"|capital (?:expenditures?|spending)|growth|loss(?:es)?|costs?|expenses"
)
_TOTAL_SALES = r"(?:total|consolidated) (?:net )?(?:revenues?|sales)"
_SUMS_TO_SALES = re.compile(rf"\n{_TOTAL_SALES}\b.*\Z", re.I)
_HEADLINE_MEASURE = _words(
    rf"{_TOTAL_SALES}|net (?:income|earnings|loss|sales)"
    r"|per (?:diluted |common )?share|EPS|gross (?:margin|profit)|operating activities"
    r"|free cash flows?|comparable (?:store )?(?:net )?sales|^\W?revenues?|earnings were"
)
_CHANGE = _words(
    r"(?:in|de)creas\w+|declin\w+|grew|rose|fell|up|down|higher|lower|compared|versus|improved"
)
_CAUSE = _words(r"due (?:\w+ )?to|driven|because|result of|reflect\w+|offset|primarily|mainly")
_EVENT = _words(
    r"impairments?|restructuring|charges?|write.(?:downs?|offs?)|tariffs?|export|licen[sc]es?"
    r"|recalls?|strikes?|acquisition of|spin.off|settlement|investigations?|subpoenas?|shortages?"
    r"|sanctions|lawsuits?|downgrad\w+|dividend"
)
_ALARM = _words(
    r"going concern|material weakness(?:es)?|restate(?:d|ment)|covenant (?:breach|waiver)"
)
_UNITS = _words(r"(?:tables?|amounts) (?:\w+ ){0,6}in (?:thousands|[mb]illions)")
_YEAR_TO_DATE = _words(r"(?:six|nine) months|year.to.date|YTD|first half|(?:26|39).week")
_QUARTER = _words(r"quarter(?:ly)?|three months|Q[1-4]|13.week")
_PERIOD = re.compile(f"{_YEAR_TO_DATE.pattern}|{_QUARTER.pattern}", re.I)
_OUTLOOK_HEADING = _words(r"(?<!accounting )(?:outlook|guidance)|financial targets|expectations")
_CREDIT_OUTLOOK = _words(r"stable|negative|positive|ratings?")
_GUIDANCE = _words(
    r"(?:rais|lower|cut|reaffirm|affirm|reiterat|maintain|updat|narrow|withdr[ae]w|suspend)\w* "
    r"(?:[\w-]+ ){0,6}(?:guidance|outlook|forecast)|(?:our|its|year) (?:\w+ )?(?:outlook|guidance)"
)
_EXPECTATION = _words(
    r"(?:we|it|company|corporation|management) (?:\w+ ){0,2}(?:expect|anticipate|forecast|plan)s?"
    r"|on track to"
)
_PASSIVE_EXPECTATION = _words(r"(?:is|are) (?:\w+ )?(?:expected|projected|anticipated) to")
_PERIOD_AHEAD = _words(r"20\d\d|next|remainder|second half|full.year|quarter|coming")
_HAPPENED = _words(
    r"(?:in|on|since|during) (?:\w+ ){0,4}(?:\d\d?, )?20\d\d|recently|ha(?:s|ve) (?:\w+ )?"
    r"(?:experienced|incurred|received|begun|imposed|announced|resulted)"
)
_NO_CHANGE = _words(r"no material changes?|unchanged")
_SENTENCE_END = re.compile(r"(?<=[a-z0-9%)\u201d]\.)(?<!Inc\.)(?<!vs\.)(?<!No\.) (?=[A-Z\u201c])")
_ROW_OF_FIGURES = re.compile(r"[\d%\u2014] ?\)?$|^\$?\(?\d[\d,]+\)? ")
_RUN_IN_HEADING = re.compile(
    r"([A-Z][A-Z\d &,()/-]{1,80}[A-Z)](?: [\u2013\u2014-] [^.]{1,50})?)\. (?=[A-Z])"
)
# Such a sentence says which period the paragraphs after it are about.
_PERIOD_LEAD = re.compile(r"For the \w+ months ended (?:[^.]|\.\d){0,200}[.:]")


@dataclass(frozen=True, slots=True)
class FilingPassage:
    """A few sentences of one paragraph, or a table."""

    position: int
    text: str
    headings: tuple[tuple[int, str], ...]
    """The last few subheadings above it, with their positions."""
    is_table: bool = False
    in_outlook: bool = False
    opening: "FilingPassage | None" = None
    """The start of its paragraph, or the paragraph before that says which period is meant."""

    @property
    def heading(self) -> str:
        return self.headings[-1][1] if self.headings else ""


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def split_passages(lines: Iterable[FilingLine]) -> list[FilingPassage]:
    """Splits lines into passages, without legal boilerplate and pointers to other pages."""
    found: list[FilingPassage] = []
    headings: tuple[tuple[int, str], ...] = ()
    in_outlook = in_boilerplate = False
    lead: FilingPassage | None = None
    for at, (text, is_table) in enumerate(_blocks(lines)):
        if not is_table and _is_subheading(text):
            # "Outlook" may have a subheading of its own, such as "Fourth quarter".
            still = in_outlook and (headings[-1][0] == at - 1 or text[-1] in "0123456789:")
            if in_outlook and not still:
                headings = tuple(each for each in headings if not _OUTLOOK_HEADING.search(each[1]))
            named = _OUTLOOK_HEADING.search(text) and not _CREDIT_OUTLOOK.search(text)
            if in_boilerplate := not named and bool(_BOILERPLATE_HEADING.match(text)):
                in_outlook = False
            else:
                in_outlook, headings = still or bool(named), _with_heading(headings, (at, text))
            lead = None
            continue
        # Results do sometimes follow the disclaimer with no heading of their own.
        if in_boilerplate and not (is_table or FIGURE.search(text) or _ALARM.search(text)):
            continue
        opening = lead if lead and not is_table and not _PERIOD.search(text) else None
        for part in [shorten(text, _LONGEST_TABLE)] if is_table else _sentence_groups(text):
            found.append(FilingPassage(len(found), part, headings, is_table, in_outlook, opening))
            opening = opening or found[-1]
        if _PERIOD_LEAD.match(text) or is_table:
            lead = None if is_table else opening
    return found


def best_passages(
    passages: Sequence[FilingPassage], score: Callable[[FilingPassage], float], chars: int
) -> str:
    """All of them if they fit, and else the best that do, in their own order."""
    if len(whole := _joined(passages)) <= chars:
        return whole
    chosen: list[FilingPassage] = []
    seen: set[str] = set()
    shown: set[tuple[int, str]] = set()
    room, table_room = chars, chars * _TABLE_SHARE
    for passage in sorted(passages, key=score, reverse=True):
        if passage.opening and passage.opening.text not in seen:
            continue
        headings = set(passage.headings) - shown
        size = sum(len(line) + 1 for line in (GAP, *_heading_lines(headings), passage.text))
        fits = size <= (min(room, table_room) if passage.is_table else room)
        if fits and passage.text not in seen:
            chosen.append(passage)
            seen.add(passage.text)
            shown |= headings
            room, table_room = room - size, table_room - size * passage.is_table
    if not chosen:
        return shorten(whole, chars)
    return _joined(sorted(chosen, key=lambda passage: passage.position))


def results_score(passage: FilingPassage) -> float:
    """High for a figure, its change and the cause, for the whole company and the latest quarter."""
    text = passage.text
    if _ALARM.search(text) or (not passage.is_table and _UNITS.search(text)):
        return 20
    if passage.is_table:
        points = 2.0 * _count(_HEADLINE_MEASURE, text, 3) + _count(_MEASURE, text, 3)
        points += 5 * ("operating activities" in text.lower())
        points += 10 * bool(_SUMS_TO_SALES.search(text))
        points *= 0.5 if re.search("reconcil", text + passage.heading, re.I) else 1
    else:
        figures, events = _count(FIGURE, text, 3), _count(_EVENT, text, 2)
        explained = 2 * bool(_CHANGE.search(text)) + 2 * bool(_CAUSE.search(text))
        points = 1.5 * events + (figures if events else 0) / 2
        if _MEASURE.search(text):
            points += figures + explained + 3 * bool(_HEADLINE_MEASURE.search(text))
    about = " ".join([*(heading for _, heading in passage.headings[-2:]), text])
    period = _PERIOD.findall(about)
    if period and _YEAR_TO_DATE.fullmatch(period[-1]) and not _QUARTER.search(text):
        points *= 1 if "operating activities" in text.lower() else 0.3
    # Companies put their summary first.
    points *= 1 + 5 / (10 + passage.position)
    # Without the start of its paragraph, a figure could pass for another period's or segment's.
    return min(points, results_score(passage.opening)) if passage.opening else points


def outlook_passages(passages: Iterable[FilingPassage]) -> list[FilingPassage]:
    """What stands under a heading such as "Outlook", and statements of what is expected."""
    found = []
    for passage in passages:
        if passage.in_outlook:
            found.append(replace(passage, opening=None))
        elif not passage.is_table:
            said = sentences(passage.text)
            if ahead := [at for at, sentence in enumerate(said) if _looks_ahead(sentence)]:
                # The sentence before says what "this" or "these costs" are.
                text = " ".join(said[max(0, ahead[0] - 1) : ahead[-1] + 1])
                found.append(FilingPassage(passage.position, text, passage.headings[-1:]))
    return found


def outlook_score(passage: FilingPassage) -> float:
    text = passage.text
    stated = 6 * passage.in_outlook + 6 * bool(_GUIDANCE.search(text))
    return 1 + stated + _count(_MEASURE, text, 3) + _count(FIGURE, text, 2)


def risk_score(passage: FilingPassage) -> float:
    """High for what has happened, with a date or a sum. What merely could is always there."""
    text = passage.text
    alarm = _ALARM.search(text) and _HAPPENED.search(text)
    facts = 2 * _count(_HAPPENED, text, 2) + 2 * _count(FIGURE, text, 2) + _count(_EVENT, text, 2)
    return (
        0.1 + facts + 10 * bool(alarm) + 10 * bool(passage.position == 0 and says_unchanged(text))
    )


def says_unchanged(text: str) -> bool:
    return bool(_NO_CHANGE.search(text))


def shorten(text: str, chars: int) -> str:
    """Cut at the end of a line, or failing that of a word, so that no figure loses digits."""
    if len(text) <= chars:
        return text
    head = text[: max(0, chars - len(GAP) - 1)]
    kept = head.rpartition("\n")[0] or head.rpartition(" ")[0]
    return f"{kept}\n{GAP}"


def _looks_ahead(sentence: str) -> bool:
    if _GUIDANCE.search(sentence):
        return True
    dated = FIGURE.search(sentence) and _PERIOD_AHEAD.search(sentence)
    # A long passive sentence with no figure is a definition or a disclaimer.
    passive = _PASSIVE_EXPECTATION.search(sentence) and (dated or len(sentence) <= _LONGEST_PASSIVE)
    return bool((passive or _EXPECTATION.search(sentence)) and (dated or _MEASURE.search(sentence)))


def _count(pattern: re.Pattern[str], text: str, most: int) -> int:
    return min(most, len(pattern.findall(text)))


def _blocks(lines: Iterable[FilingLine]) -> Iterator[tuple[str, bool]]:
    """Paragraphs, and tables of figures with the line that introduces them."""
    held = ""
    for table, group in groupby(lines, key=lambda line: line.table):
        texts = [line.text for line in group]
        figures = sum(bool(_ROW_OF_FIGURES.search(text)) for text in texts) if table else 0
        if len(texts) > 1 and 4 * figures >= len(texts):
            # The introduction often holds the table's unit.
            *before, last = sentences(held)
            if last.endswith(":") or "following table" in last:
                held, texts = " ".join(before), [last, *texts]
            yield from [(held, False)] if held else []
            yield "\n".join(texts), True
            held = ""
            continue
        for text in texts:
            unfinished = len(held) > _LONGEST_SUBHEADING and held[-1] not in ".:;"
            if unfinished and len(held) < _LONGEST_TABLE and _runs_on(held, text):
                held = f"{held} {text}"  # A page break fell inside the sentence.
                continue
            yield from [(held, False)] if held else []
            if run_in := _RUN_IN_HEADING.match(text):
                yield run_in[1], False
            held = text[run_in.end() :] if run_in else text
    yield from [(held, False)] if held else []


def _runs_on(text: str, following: str) -> bool:
    broken_off = text.endswith((" the", " of", " and", " to", " in", " our"))
    return following[0].islower() or (broken_off and following[0].isalnum())


def _is_subheading(text: str) -> bool:
    short = len(text) <= _LONGEST_SUBHEADING and not FIGURE.search(text)
    if short and (text[0].isalnum() or text[0] == "(") and text[-1] not in ".,;":
        return not _GUIDANCE.search(text) or text.istitle()
    return False


def _with_heading(
    headings: tuple[tuple[int, str], ...], new: tuple[int, str]
) -> tuple[tuple[int, str], ...]:
    """A heading in capitals, such as a segment's name, outlasts the lesser ones under it."""
    if new[1].isupper():
        return (*(each for each in headings if each[0] == new[0] - 1), new)
    major = [each for each in headings if each[1].isupper()][-1:]
    return tuple(sorted({*major, *headings[1 - _HEADINGS_SHOWN :], new}))


def _sentence_groups(paragraph: str) -> Iterator[str]:
    group, left = "", len(paragraph)
    for sentence in sentences(paragraph):
        is_tail, left = left < _LONGEST_PASSAGE // 3, left - len(sentence) - 1
        noise = _BOILERPLATE.search(sentence) or POINTER.search(sentence)
        if noise and not (FIGURE.search(sentence) or says_unchanged(sentence)):
            continue
        if group and not is_tail and len(group) + len(sentence) > _LONGEST_PASSAGE:
            yield group
            group = ""
        group = f"{group} {shorten(sentence, _LONGEST_TABLE)}".lstrip()
    if group:
        yield group


def _heading_lines(headings: Iterable[tuple[int, str]]) -> Iterator[str]:
    """A heading whose own text was cut is marked so, or it would seem to head the next one's."""
    previous = None
    for at, text in sorted(headings):
        if previous is not None and at > previous + 1:
            yield GAP
        yield text
        previous = at


def _joined(passages: Iterable[FilingPassage]) -> str:
    lines: list[str] = []
    last_heading, last_passage = -1, None
    for passage in passages:
        if last_passage is not None and passage.position > last_passage + 1:
            lines.append(GAP)
        lines += _heading_lines(each for each in passage.headings if each[0] > last_heading)
        lines.append(passage.text)
        last_heading = passage.headings[-1][0] if passage.headings else last_heading
        last_passage = passage.position
    return "\n".join(lines)
