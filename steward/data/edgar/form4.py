"""Insiders' open-market trades, from Form 4."""

import re
from datetime import date, datetime

from lxml import etree

from steward.core.prices import positive
from steward.data.edgar.formats import UnreadableFiling
from steward.data.headlines import clean
from steward.market.evidence import InsiderTrade

_DIRECTIONS = {"P": 1, "S": -1}
_PLAN = re.compile(r"10b5.?1", re.IGNORECASE)
_MAX_ROLE_CHARS = 80


class Form4:
    def __init__(self, document: bytes) -> None:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
        try:
            self._root = etree.fromstring(document.strip(), parser)
        except etree.XMLSyntaxError:
            raise UnreadableFiling("is not well-formed XML") from None
        if self._root.tag != "ownershipDocument":
            raise UnreadableFiling("is not a Form 4")

    def concerns(self, cik: str) -> bool:
        """Whether it is about that company's stock, and not another's that the company owns."""
        return _text(self._root, "issuer/issuerCik").lstrip("0") == cik.lstrip("0")

    def trades(self, symbol: str, known_at: datetime) -> list[InsiderTrade]:
        """Purchases and sales. One without a date, a size or a price is left out."""
        # The tick box dates from 2023. Before it, a plan was disclosed in a footnote.
        ticked, role = _is_set(self._root, "aff10b5One"), self._role()
        notes = self._root.iterfind("footnotes/footnote")
        plans = {note.get("id") for note in notes if _PLAN.search(note.text or "")}
        trades = []
        for row in self._root.iterfind("nonDerivativeTable/nonDerivativeTransaction"):
            direction = _DIRECTIONS.get(_text(row, "transactionCoding/transactionCode"))
            try:
                day = date.fromisoformat(_text(row, "transactionDate/value")[:10])
                shares = _amount(row, "transactionShares")
                price = _amount(row, "transactionPricePerShare")
            except ValueError:
                continue
            planned = ticked or any(note.get("id") in plans for note in row.iter("footnoteId"))
            if direction and shares and price:
                trades.append(
                    InsiderTrade(symbol, known_at, day, direction * shares, price, role, planned)
                )
        return trades

    def _role(self) -> str:
        relationship = "reportingOwner/reportingOwnerRelationship/"
        title = clean(_text(self._root, relationship + "officerTitle"), _MAX_ROLE_CHARS)
        flags = {"isOfficer": "Officer", "isDirector": "Director", "isTenPercentOwner": "10% owner"}
        held = (role for flag, role in flags.items() if _is_set(self._root, relationship + flag))
        return title or next(held, "")


def _text(element: etree._Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _is_set(element: etree._Element, path: str) -> bool:
    return _text(element, path).lower() in ("1", "true")


def _amount(row: etree._Element, name: str) -> float | None:
    return positive(float(_text(row, f"transactionAmounts/{name}/value")))
