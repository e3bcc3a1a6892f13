"""Classifies a headline by its English wording, so that facts can be ranked above commentary."""

import re
from enum import Enum, auto
from functools import lru_cache


class HeadlineKind(Enum):
    RESULTS = auto()
    """Earnings and guidance, as reported."""
    EVENT = auto()
    """A deal, a court or regulator, financing, jobs, leadership or economic policy."""
    OTHER = auto()
    RATING = auto()
    """A broker's rating or price target."""
    PRICE_MOVE = auto()
    COMMENTARY = auto()
    """Opinion, previews, lists of stocks and law firms' advertisements."""


def _any_of(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{phrases})(?!\w)")


_PERIOD = r"q[1-4]|quarter(?:ly)?|full.year|annual|fiscal"
_FIGURES = r"earnings|eps|profits?|revenues?|sales|results|loss|income|deliveries"
_FORECASTS = r"estimates?|expectations|forecasts?|views|consensus"
_ADVICE = _any_of(
    r"(?:stocks?|etfs?) to (?:buy|sell|watch|own|hold|avoid)|(?:best|top) (?:\S+ ){0,3}stocks?"
    r"|\d+ (?:\S+ ){0,4}(?:stocks|etfs|reasons)|should (?:you|investors)|time to (?:buy|sell)"
    r"|(?:a|to) buy (?:now|right now|today)|prediction|millionaires?|billionaire|cramer"
    r"|how to|opinion|podcast|options|shareholder alert|investor alert|class action|law firm"
)
_PREVIEW = _any_of(
    r"preview|what to (?:expect|watch|know)|(?:set|expected|poised|likely) to"
    r" (?:report|beat|post|announce)|to report|on deck"
)
_UPCOMING = _any_of(r"ahead of|before earnings|await\w*")
_RATING = _any_of(
    r"(?:up|down)grade[sd]?|price targets?|pt|(?:over|under)weight|outperform|ratings?"
)
_RESULTS = _any_of(
    rf"(?:beats?|tops?|topped|miss(?:es|ed)?|exceeds?|surpass(?:es)?) (?:\S+ ){{0,4}}"
    rf"(?:{_FIGURES}|{_FORECASTS})|(?:reports?|posts?|announces|delivers) (?:\S+ ){{0,4}}"
    rf"(?:{_FIGURES})|(?:{_PERIOD}) (?:\S+ )?results|(?:{_FIGURES}) (?:beats?|tops?|miss\w*|rises?"
    r"|rose|jumps?|surges?|soars?|climbs?|grows?|falls?|fell|drops?|plunges?|slumps?|declines?)"
    r"|guidance|profit warning|(?:raises|lifts|cuts|lowers|withdraws) (?:\S+ ){0,3}"
    r"(?:outlook|forecast)"
)
_EVENT = _any_of(
    r"acquires?|acquisition|merge[rs]?|takeover|buyout|deal|stake|contract|partnership|invests?"
    r"|buys|sells|divests?"
    r"|spin.?off|sue[sd]?|lawsuit|court|judge|jury|settle[sd]?|settlement|fine[sd]|probe|fraud"
    r"|investigation|antitrust|regulators?|fda|ftc|doj|sec|approv(?:es|al)|ban(?:s|ned)?|recalls?"
    r"|outage|breach|hack(?:ed)?|crash|strike|bankruptcy|default|layoffs?|lay(?:s|ing)? off|jobs?"
    r"|resigns?|steps? down|ousted|new (?:ceo|cfo)|buyback|offering|bond sale|stock split"
    r"|(?:raises|cuts|suspends) (?:\S+ )?dividend|fed|inflation|gdp|rate (?:cut|hike)s?|tariffs?"
    r"|sanctions|export (?:curbs|controls)|shutdown"
    r"|(?:after|following) (?:\S+ ){0,3}(?:earnings|results)"
)
_OPINION = re.compile(r"\?|^(?:why|how|what|this|these)\b|\b(?:vs|here.s|could|i|my|you)\b")
_PRICE_MOVE = _any_of(
    r"(?:stocks?|shares?|futures|dow|nasdaq) (?:\S+ )?(?:rises?|gains?|jumps?|rall\w+|surges?"
    r"|soars?|climbs?|falls?|drops?|slips?|slides?|sinks?|dips?|up|down|\w+performs)"
    r"|market (?:cap|value|today)|record high|all.time high|\d+.point"
)
_LARGE_SUM = re.compile(r"[$€£]\d[\d.,]* ?(?:billion|million|bn?|m)\b")

# The first that matches decides: a preview of results is a preview, and a price move that names
# its cause counts as that cause.
_KINDS = (
    (_PREVIEW, HeadlineKind.COMMENTARY),
    (_RESULTS, HeadlineKind.RESULTS),
    (_ADVICE, HeadlineKind.COMMENTARY),
    (_RATING, HeadlineKind.RATING),
    (_OPINION, HeadlineKind.COMMENTARY),
    (_EVENT, HeadlineKind.EVENT),
    (_UPCOMING, HeadlineKind.COMMENTARY),
    (_PRICE_MOVE, HeadlineKind.PRICE_MOVE),
    (_LARGE_SUM, HeadlineKind.EVENT),
)


@lru_cache(maxsize=4096)  # Each review, and each shadow, reads the same headlines again.
def headline_kind(text: str) -> HeadlineKind:
    lower = text.lower()
    return next((kind for pattern, kind in _KINDS if pattern.search(lower)), HeadlineKind.OTHER)
