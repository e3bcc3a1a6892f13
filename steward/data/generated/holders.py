"""Insiders' trades and institutions' holdings. Both are drawn at random and predict nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from steward.data.generated.companies import GeneratedCompany
from steward.data.generated.draws import choices
from steward.data.generated.economy import Economy
from steward.data.generated.events import month_end
from steward.data.generated.prices import GeneratedPrices
from steward.market.calendar import Session

OWNERSHIP_HEADER = "symbol,period,filed,shares"

_MEAN_SESSIONS_BETWEEN_TRADES = 35
_SESSIONS_TO_FILE = 2
_DAYS_TO_FILE_13F = 45
_TITLES = ("Chief Executive Officer", "Chief Financial Officer", "General Counsel", "Director")

_FORM_4 = """\
<?xml version="1.0"?>
<ownershipDocument>
  <schemaVersion>X0508</schemaVersion>
  <documentType>4</documentType>
  <periodOfReport>{day}</periodOfReport>
  <issuer>
    <issuerCik>{company.cik}</issuerCik>
    <issuerName>{company.name}</issuerName>
    <issuerTradingSymbol>{company.symbol}</issuerTradingSymbol>
  </issuer>
  <reportingOwner>
    <reportingOwnerId>
      <rptOwnerCik>{owner}</rptOwnerCik>
      <rptOwnerName>Generated {title}</rptOwnerName>
    </reportingOwnerId>
    <reportingOwnerRelationship>
      <isDirector>{director:d}</isDirector>
      <isOfficer>{officer:d}</isOfficer>
      <isTenPercentOwner>0</isTenPercentOwner>
      <isOther>0</isOther>
      <officerTitle>{officer_title}</officerTitle>
    </reportingOwnerRelationship>
  </reportingOwner>
  <aff10b5One>{planned:d}</aff10b5One>
  <nonDerivativeTable>
    <nonDerivativeTransaction>
      <securityTitle><value>Common Stock</value></securityTitle>
      <transactionDate><value>{day}</value></transactionDate>
      <transactionCoding>
        <transactionFormType>4</transactionFormType>
        <transactionCode>{code}</transactionCode>
        <equitySwapInvolved>0</equitySwapInvolved>
      </transactionCoding>
      <transactionAmounts>
        <transactionShares><value>{shares}</value></transactionShares>
        <transactionPricePerShare><value>{price:.4f}</value></transactionPricePerShare>
        <transactionAcquiredDisposedCode><value>{way}</value></transactionAcquiredDisposedCode>
      </transactionAmounts>
      <postTransactionAmounts>
        <sharesOwnedFollowingTransaction><value>{held}</value></sharesOwnedFollowingTransaction>
      </postTransactionAmounts>
      <ownershipNature>
        <directOrIndirectOwnership><value>D</value></directOrIndirectOwnership>
      </ownershipNature>
    </nonDerivativeTransaction>
  </nonDerivativeTable>
</ownershipDocument>
"""


@dataclass(frozen=True, slots=True)
class InsiderForm:
    filed: date
    accepted: datetime
    xml: str


def insider_forms(
    economy: Economy, company: GeneratedCompany, prices: GeneratedPrices
) -> Iterator[InsiderForm]:
    rng = choices(economy.seed, "insiders", company.symbol)
    held = {title: rng.randrange(100_000, 900_000) for title in _TITLES}
    for at, filing in enumerate(economy.sessions[_SESSIONS_TO_FILE:]):
        if rng.random() >= 1 / _MEAN_SESSIONS_BETWEEN_TRADES:
            continue
        title, buys = rng.choice(_TITLES), rng.random() < 0.35
        shares = round(held[title] * rng.uniform(0.005, 0.05))
        held[title] += shares if buys else -shares
        director = title == "Director"
        xml = _FORM_4.format(
            company=company,
            day=economy.sessions[at].day,
            owner=9_800_000_000 + company.cik % 10**6 * len(_TITLES) + _TITLES.index(title),
            title=title,
            director=director,
            officer=not director,
            officer_title="" if director else title,
            planned=not buys and rng.random() < 0.5,
            code="P" if buys else "S",
            way="A" if buys else "D",
            shares=shares,
            price=(prices.open[at] + prices.close[at]) / 2,
            held=held[title],
        )
        yield InsiderForm(filing.day, filing.close + timedelta(minutes=rng.randint(5, 80)), xml)


def ownership_rows(
    seed: int, company: GeneratedCompany, sessions: list[Session]
) -> Iterator[tuple[str, date, date, int]]:
    rng = choices(seed, "ownership", company.symbol)
    usual = share = rng.uniform(0.5, 0.8)
    period = month_end(sessions[0].day, -sessions[0].day.month % 3 - 3)
    while (filed := period + timedelta(_DAYS_TO_FILE_13F)) <= sessions[-1].day:
        share += 0.2 * (usual - share) + rng.uniform(-0.03, 0.03)
        yield company.symbol, period, filed, round(share * company.shares)
        period = month_end(period, 3)
