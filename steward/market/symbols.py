"""The one spelling of a symbol."""

import re
import unicodedata

OTHER_CLASS = {"GOOG": "GOOGL", "GOOGL": "GOOG", "BRK-A": "BRK-B", "BRK-B": "BRK-A"}
"""News of one share class is news of the other."""

_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]{0,23}")
_US_EXCHANGE = re.compile(r"^(NASDAQ|NYSE|NYSEARCA|AMEX|BATS): ?")


def normal_symbol(text: str) -> str:
    """Upper case, a hyphen before a share class (BRK-B), a dot before a market (0700.HK)."""
    symbol = unicodedata.normalize("NFKC", text).strip().upper().rstrip(".")
    symbol = _US_EXCHANGE.sub("", symbol).removeprefix("$").removesuffix(".US")
    if code := re.fullmatch(r"(\d{1,6})\.(HK|SH)", symbol):
        return f"{int(code[1]):04}.HK" if code[2] == "HK" else f"{code[1]}.SS"
    # Other single letters after a dot are markets: VOD.L, 7203.T.
    return re.sub(r"^([A-Z]+)(?:[./ ]([ABC])|/([A-Z]))$", r"\1-\2\3", symbol)


def is_symbol(text: str) -> bool:
    return _SYMBOL.fullmatch(text) is not None
