"""One company's filings: the index, the reports and the company facts, and who holds its shares.

Insiders' trades and institutions' holdings are drawn at random and predict nothing.
"""

import json
import random
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

from steward.data.generated.draws import choices
from steward.data.generated.economy import Economy, GeneratedCompany
from steward.data.generated.events import CompanyEvents, Tone, month_end
from steward.data.generated.prices import GeneratedPrices
from steward.data.generated.statements import Statement, accession, company_facts, invent_statements
from steward.data.generated.tables import stamp, write_table, write_text
from steward.market.calendar import Session

# A filing compares its year to date with the one before, which reaches back seven quarters.
_COMPARATIVE_QUARTERS = 7

_DISCUSSION = (
    "Management's Discussion and Analysis of Financial Condition and Results of Operations"
)
_MARKET_RISK = "Quantitative and Qualitative Disclosures About Market Risk"
_DEMAND = {
    Tone.GOOD: "Demand for our {product} was strong, and results exceeded our expectations.",
    Tone.NEUTRAL: "Demand for our {product} was steady, and results were in line with our plan.",
    Tone.BAD: "Demand for our {product} was weak, and results fell short of our expectations.",
}
_GUIDANCE = {
    Tone.GOOD: (
        "We are raising our guidance for revenue and earnings.",
        "Given the strength of orders, we raised our outlook for the coming year.",
    ),
    Tone.NEUTRAL: (
        "We are reaffirming our guidance for revenue and earnings.",
        "Our outlook for the coming year is unchanged.",
    ),
    Tone.BAD: (
        "We are lowering our guidance for revenue and earnings.",
        "Given the slowdown in orders, we cut our outlook for the coming year.",
    ),
}
_RISKS = (
    "A few customers account for much of our revenue, and any of them could buy elsewhere.",
    "We rely on a small number of suppliers for the parts in our {product}.",
    "Competitors with greater resources could force us to reduce our prices.",
    "Higher interest rates would add to the cost of refinancing our debt.",
    "A breach of our computer systems could interrupt operations and expose customer data.",
    "New regulation of {product} could add to our costs or delay sales.",
    "We may be unable to hire and keep the skilled staff that our plans require.",
)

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


def write_filings(
    folder: Path, economy: Economy, events: CompanyEvents, prices: GeneratedPrices
) -> None:
    company, reports = events.company, events.reports
    rng = choices(economy.seed, "filings", company.symbol)
    statements = invent_statements(economy, events)
    index, accessions = [], {}
    for at in range(_COMPARATIVE_QUARTERS, len(statements)):
        report = reports[at]
        accessions[at] = accession(company, report.filed, at)
        name = f"{report.form.lower()}-{report.period_end}.html"
        write_text(folder / name, _document(rng, company, statements[: at + 1]))
        index.append((accessions[at], report.form, stamp(report.accepted), name))
    forms = _insider_forms(economy, company, prices)
    for serial, (filed, accepted, xml) in enumerate(forms, len(statements)):
        name = f"form4-{filed}.xml"
        write_text(folder / name, xml)
        index.append((accession(company, filed, serial), "4", stamp(accepted), name))
    index.sort(key=lambda row: row[2])
    write_table(folder / "index.csv", "accession,form,accepted_utc,document", index)
    facts = company_facts(company, statements, accessions)
    write_text(folder / "companyfacts.json", json.dumps(facts, separators=(",", ":")))


def _document(rng: random.Random, company: GeneratedCompany, statements: list[Statement]) -> str:
    report = statements[-1].report
    discussion = _discussion(rng, company, statements)
    risks = [risk.format(product=company.sector.product) for risk in rng.sample(_RISKS, 5)]
    market_risk = ["Our exposure to interest rates and currencies has not changed materially."]
    if report.form == "10-K":
        items = {
            "Item 1. Business": [f"We supply {company.sector.product} and related services."],
            "Item 1A. Risk Factors": risks,
            "Item 1B. Unresolved Staff Comments": ["None."],
            f"Item 7. {_DISCUSSION}": discussion,
            f"Item 7A. {_MARKET_RISK}": market_risk,
        }
    else:
        items = {
            f"Item 2. {_DISCUSSION}": discussion,
            f"Item 3. {_MARKET_RISK}": market_risk,
            "Item 1A. Risk Factors": risks,
            "Item 2. Unregistered Sales of Equity Securities and Use of Proceeds": ["None."],
        }
    title = f"{company.name}: Form {report.form} for the period ended {report.period_end}"
    lines = [f"<!DOCTYPE html>\n<html><head><title>{title}</title></head><body>"]
    lines += [f"<h1>{title}</h1>", "<p>This filing is generated. The company does not exist.</p>"]
    for heading, paragraphs in items.items():
        lines += [f"<h2>{heading}</h2>", *(f"<p>{text}</p>" for text in paragraphs)]
    return "\n".join([*lines, "</body></html>\n"])


def _discussion(
    rng: random.Random, company: GeneratedCompany, statements: list[Statement]
) -> list[str]:
    now, before = statements[-1], statements[-5]
    tone = now.report.tone
    return [
        f"Revenue for the quarter {_change(now.revenue, before.revenue)} a year earlier. "
        + _DEMAND[tone].format(product=company.sector.product),
        f"Operating income {_change(now.operating_income, before.operating_income)}. "
        f"Net income {_change(now.net_income, before.net_income)}, and diluted earnings per "
        f"share were ${now.net_income / company.shares:.2f}.",
        f"Operations provided {_millions(now.operating_cash_flow)} of cash in the quarter, and we "
        f"spent {_millions(now.capital_spending)} on property and equipment. We ended it with "
        f"{_millions(now.cash)} of cash and {_millions(now.debt)} of long-term debt.",
        rng.choice(_GUIDANCE[tone]),
    ]


def _change(now: int, before: int) -> str:
    verb = "increased" if now >= before else "decreased"
    return f"{verb} {abs(now / before - 1):.1%} to {_millions(now)} from {_millions(before)}"


def _millions(dollars: int) -> str:
    return f"${dollars / 1e6:,.1f} million"


def _insider_forms(
    economy: Economy, company: GeneratedCompany, prices: GeneratedPrices
) -> Iterator[tuple[date, datetime, str]]:
    """Each Form 4's day of filing, time of acceptance and XML."""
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
        yield filing.day, filing.close + timedelta(minutes=rng.randint(5, 80)), xml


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
