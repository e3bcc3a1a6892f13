"""Fictional companies. Names and tickers are the same for every seed; their traits are not."""

from dataclasses import dataclass

from steward.data.generated.draws import choices

MAX_STOCKS = 5000


@dataclass(frozen=True, slots=True)
class Sector:
    name: str
    trade: str
    """The last word of a company's name. Its initial ends the ticker, so no two share one."""
    product: str
    beta: float


SECTORS = (
    Sector("Information Technology", "Computing", "storage controllers", 1.25),
    Sector("Health Care", "Biolabs", "infusion pumps", 0.85),
    Sector("Financials", "Trust", "payment terminals", 1.10),
    Sector("Industrials", "Machinery", "hydraulic lifts", 1.05),
    Sector("Consumer Discretionary", "Outfitters", "camping stoves", 1.15),
    Sector("Energy", "Drilling", "wellhead valves", 1.00),
    Sector("Consumer Staples", "Groceries", "frozen meals", 0.80),
    Sector("Communication Services", "Networks", "home routers", 1.05),
    Sector("Utilities", "Power", "smart meters", 0.75),
)

# Heads differ in their first three letters and tails in their first, which makes tickers unique.
_HEADS = (
    "Zorb", "Quib", "Vump", "Blix", "Drog", "Frun", "Glim", "Jarn", "Klep", "Morz",
    "Nulb", "Plon", "Rux", "Skel", "Thog", "Wizz", "Yarb", "Crux", "Ulm", "Hob",
    "Brum", "Dwin", "Elb", "Fizz", "Gorp", "Huff", "Ixt", "Jub", "Kraz", "Lunk",
    "Mung", "Nib", "Oom", "Pomf", "Ralz", "Snor", "Twib", "Vex", "Womb", "Zim",
)  # fmt: skip
_TAILS = (
    "wick", "berry", "alot", "dale", "ington", "fold", "gate", "hollow", "ovia", "kettle",
    "ling", "mere", "nook", "ery", "puddle", "ridge", "stone", "thorpe", "umber", "vale",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class GeneratedCompany:
    symbol: str
    name: str
    cik: int
    sector: Sector
    beta: float
    volatility: float
    """Of its own daily return in calm times."""
    price: float
    """The last close of the warm-up."""
    shares: int
    price_to_earnings: float
    """On that same day."""
    year_end_month: int


def invent_companies(seed: int, count: int) -> list[GeneratedCompany]:
    return [_company(seed, number) for number in range(count)]


def _company(seed: int, number: int) -> GeneratedCompany:
    lap, place = divmod(number, len(_HEADS))
    head, tail = _HEADS[place], _TAILS[(place + lap) % len(_TAILS)]
    sector = SECTORS[number % len(SECTORS)]
    symbol = (head[:3] + tail[0] + sector.trade[0]).upper()
    rng = choices(seed, "company", symbol)
    return GeneratedCompany(
        symbol=symbol,
        name=f"{head}{tail} {sector.trade}",
        cik=9_900_000_001 + number,  # far above any that the SEC has issued
        sector=sector,
        beta=sector.beta + rng.uniform(-0.1, 0.1),
        volatility=rng.uniform(0.008, 0.014),
        price=25 * 10 ** rng.random(),
        shares=round(150e6 * 8 ** rng.random()),
        price_to_earnings=7 * 9 ** rng.random(),
        year_end_month=rng.choice((12, 12, 12, 12, 6, 9, 1, 10, 5, 8)),
    )
