"""Tells a bank that a headline quotes as an analyst from one that the headline is about."""

import re

# Listed firms whose analysts, economists or credit ratings the press quotes.
BROKERS = frozenset({
    "BAC", "BCS", "BMO", "C", "DB", "EVR", "GS", "HSBC", "JEF", "JPM", "KEY", "MCO", "MFG", "MS",
    "NMR", "OPY", "PIPR", "RJF", "RY", "SCHW", "SF", "SPGI", "TD", "TFC", "UBS", "WFC",
})  # fmt: skip

BANK = "\0"
"""Stands for the bank's name in the text that `is_quoted` is given."""

_NAME = rf"{BANK}(?: (?:sachs|chase|group|& co|inc)\b\.?,?)*(?:['\u2019]s?)?"
_WORDS = r"(?:\S+ )"
_SUBJECT = re.compile(
    rf"{_NAME} \((?:\w+: ?)?[a-z]{{1,4}}\)"
    rf"|{_NAME} (?:stock|shares?|earnings|profits?|revenue|results|q[1-4]|quarterly|dividend"
    r"|price target|(?:is )?(?:up|down)graded (?:to|at|by|on|as)|says it|warns it)\b"
    rf"|\b(?:(?:up|down)grades|(?:target|pt|rating|coverage) (?:on|of|for)) {BANK}",
    re.IGNORECASE,
)
_ANALYST = re.compile(
    rf"\b(?:says?|said|warns|according to|per) {BANK}"
    rf"|(?:: | [-\u2013\u2014] ){_NAME}(?: \w+)?$"
    rf"|{_NAME},? {_WORDS}{{0,2}}(?:says?|said|sees?|warns?|warning|expects?|predicts?|thinks?"
    r"|believes?|likes?|recommends?|calls|flags|touts|bullish|bearish|analysts?|strategists?|economists?"
    r"|research|survey)\b"
    rf"|{_NAME} {_WORDS}{{0,8}}(?:forecasts?|odds|conference|stocks|picks?)\b"
    r"|\b(?:(?:up|down)grade[sd]?|price targets?|pt|(?:over|under)weight|(?:out|under)perform"
    r"|ratings?|reiterate[sd]|initiate[sd]|maintain(?:s|ed)|conviction list|top pick)\b"
    rf"|\btarget\b.* (?:at|by) {BANK}|{BANK}.* target\b",
    re.IGNORECASE,
)
_OWN_BUSINESS = re.compile(
    r"\b(?:its own|net interest|(?:trading|banking) (?:revenue|fees|loss(?:es)?)|provisions?"
    r"|loan losses|expenses|bonus(?:es)?|employees|staff|bankers|job cuts|stress test|buybacks?)\b",
    re.IGNORECASE,
)
# As in "Goldman's Smith on Acme" and "Acme is a favourite at Goldman".
_ATTRIBUTION = re.compile(rf"{BANK}(?: Sachs)?['\u2019]s? [A-Z][a-z]+|\b[Aa]t {BANK}(?: Sachs)?$")


def is_quoted(text: str, names_others: bool) -> bool:
    """`names_others`: the headline also mentions a company that is no broker."""
    if _SUBJECT.search(text) or (not names_others and _OWN_BUSINESS.search(text)):
        return False
    return bool(_ANALYST.search(text) or (names_others and _ATTRIBUTION.search(text)))
