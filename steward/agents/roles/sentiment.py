"""The sentiment analyst, who reads the crowd."""

from dataclasses import dataclass
from datetime import date

from steward.agents.inputs import Evidence
from steward.agents.role import Role, Tier
from steward.agents.roles.view import ChecklistItem, View, check, off_subject, view_from
from steward.agents.tone import tone

_MOST_POSTS = 40
# Three neutral posts are added to the count, so that one voice is not a crowd.
_PRIOR_POSTS = 3


@dataclass(frozen=True, slots=True)
class Crowd:
    posts: tuple[str, ...]
    """Newest first, each wording once."""
    posts_from_new_accounts_left_out: int
    market_put_call_ratio: float | None
    market_fear_and_greed: float | None

    @property
    def tone(self) -> float | None:
        """From -1 to 1, by a count of words."""
        return sum(map(tone, self.posts)) / (len(self.posts) + _PRIOR_POSTS) if self.posts else None


@dataclass(frozen=True, slots=True)
class SentimentBrief:
    day: date
    symbol: str
    name: str
    crowd: Crowd


def crowd(evidence: Evidence, symbol: str, min_account_age_days: int) -> Crowd:
    """A post whose account's age is unknown is kept, since feeds do not state it."""
    posts = sorted((p for p in evidence.posts if symbol in p.symbols), key=lambda p: p.known_at)
    kept = [
        post.text
        for post in reversed(posts)
        if post.account_age_days is None or post.account_age_days >= min_account_age_days
    ]
    put_call, greed = evidence.reading("PUT_CALL"), evidence.reading("FEAR_GREED")
    return Crowd(
        tuple(dict.fromkeys(kept))[:_MOST_POSTS],
        len(posts) - len(kept),
        put_call.value if put_call else None,
        greed.value if greed else None,
    )


def sentiment_brief(evidence: Evidence, symbol: str, min_account_age_days: int) -> SentimentBrief:
    name = evidence.instruments[symbol].name
    return SentimentBrief(evidence.day, symbol, name, crowd(evidence, symbol, min_account_age_days))


def _follow_the_crowd(brief: SentimentBrief) -> View:
    """The tone of the posts, and each market-wide gauge that is supplied at half strength."""
    heard = brief.crowd
    gauges = (
        check("The put/call ratio", heard.market_put_call_ratio, 0.7, 1.0, ".2f"),
        check("Fear and greed", heard.market_fear_and_greed, 55, 45, ".0f"),
    )
    posts = ChecklistItem(
        heard.tone, f"The tone of {len(heard.posts)} posts is {heard.tone or 0:+.2f}."
    )
    halved = [ChecklistItem(each.lean / 2, each.fact) for each in gauges if each.lean is not None]
    return view_from(brief.symbol, [posts, *halved])


def _skip_reason(brief: SentimentBrief) -> str | None:
    heard = brief.crowd
    if heard.posts or (heard.market_put_call_ratio, heard.market_fear_and_greed) != (None, None):
        return None
    return "only posts from new accounts" if heard.posts_from_new_accounts_left_out else "no posts"


SENTIMENT = Role(
    "sentiment",
    SentimentBrief,
    View,
    rule=_follow_the_crowd,
    tier=Tier.MIDDLE,
    skip_reason=_skip_reason,
    validate=off_subject,
)
