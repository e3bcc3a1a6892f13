"""What can be predicted in the generated market, and how strongly."""

from dataclasses import asdict, dataclass

from steward.errors import InputError

TREND_HALF_LIFE_SESSIONS = 189
NEWS_DRIFT_SESSIONS = 10
EARNINGS_DRIFT_SESSIONS = 20


@dataclass(frozen=True, slots=True)
class Effects:
    """Strengths as fractions. Zero removes one effect and leaves every random draw as it was.

    The defaults are far stronger than anything in a real market, so that each can be recovered
    from one year of 24 stocks.
    """

    momentum: float = 0.40
    """The standard deviation across stocks of a slowly changing trend, in return per year."""
    news_drift: float = 0.02
    """The return over the 10 sessions after a good headline, and the loss after a bad one."""
    earnings_drift: float = 0.06
    """The return over the 20 sessions after a good report, and the loss after a bad one."""

    def __post_init__(self) -> None:
        for name, strength in asdict(self).items():
            if not 0 <= strength <= 1:
                raise InputError(
                    f"The effect {name} is {strength}. Give a fraction from 0 to 1 (0.02 is 2%)."
                )
