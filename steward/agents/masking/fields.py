"""All that a model may be sent under a mask. A record or a field that is not here is refused.

Enums, flags and dates are known by their type. Numbers and text are known by their field's name.
"""

from enum import Enum, auto


class Treatment(Enum):
    KEPT = auto()
    """Ratios, counts, scores, and words that come from code's own short lists."""
    SYMBOL = auto()
    PRICE = auto()
    """Of the symbol that its record is about."""
    TEXT = auto()
    COMPANY = auto()
    """A company's name."""
    DATED = auto()
    """Code's phrase that begins with a date, and also says how far off that is."""
    WITHHELD = auto()
    """Left out of the clear arm too."""


_NAMES = {
    Treatment.KEPT: """
        after_risk_manager after_rules after_sizer age_days analyst atr_fraction benchmark_gap
        benchmark_return benchmark_return_21d benchmark_return_today confidence conviction
        days_since disagreement earlier_ratings earnings_blackout_days equity_at_risk excess_return
        fraction full_position_weight gain gain_atr gap gap_atr hit_rate intended invested
        invested_after label left_out leverage macd_histogram max_name_weight max_net_exposure
        max_sector_weight max_weight max_weight_at_technical_stop mean_return minutes_to_close
        money_flow money_flow_21d morning_rating not_heard portfolio_return
        posts_from_new_accounts_left_out rating ratings realised return_126d
        return_126d_over_benchmark return_1d return_21d return_5d return_63d return_today
        reward_to_risk risk_per_position round rsi14 samples scale score sector
        sector_weights_after sectors sessions_ago size speaker stop_atr stop_distance_atr
        stopped_out_sessions_ago subject symbol_return total_equity_at_risk verdict volume_ratio
        volume_ratio_5d vs_sma200 vs_sma50 vs_year_high weight weight_after weight_before weight_now
    """,
    Treatment.SYMBOL: "symbol symbols uncharted_symbols",
    Treatment.PRICE: """
        atr14 close first_stop high_20d low_20d price price_now price_target stop weekly_closes
    """,
    Treatment.TEXT: """
        argument debate_summary first_fact invalidation lessons reason second_fact summary text
        thesis third_fact would_change_my_mind Contradiction.detail
    """,
    Treatment.COMPANY: "name",
    Treatment.DATED: "next_report",
    # An adjustment's detail gives prices and share counts in words. Volume tells a company's size.
    Treatment.WITHHELD: """
        Adjustment.detail annual_statements changes_in_force curve_10y_less_2y earlier_regimes
        earnings headlines headlines_cut insiders institutional_shares_change latest_filing
        ManagerBrief.macro ManagerBrief.news market_fear_and_greed market_put_call_ratio mean_volume
        Memory.news narrative posts ratios readings regimes RiskBrief.macro signals valuation vix
    """,
}
_TREATMENTS = {name: treatment for treatment, names in _NAMES.items() for name in names.split()}

_RECORDS = """
    Adjustment Advice Allocation AnalystInputs AnalystReport AnalystVote Approval Argument
    Assessment BenchmarkReturns Calibration Change Cluster ContrarianBrief Contradiction Crowd
    DebateScore DebateTurn EveningBrief EveningReport ExposureGap FacilitatorBrief FlowBrief
    FundamentalBrief GeneralistBrief GeneralistReport HoldingHistory HoldingReturn
    HoldingUnderReview Indicators Instruction MacroBrief ManagerBrief ManagerReport Mandate Mark
    Memory Mover NamedSymbol NewsBrief PlannedTrade Portfolio PortfolioPosition Proposal Remark
    ResearcherBrief ReviewBrief ReviewReport RiskArgument RiskBrief RiskReport SentimentBrief
    ShortlistedSymbol SizingBrief StopOut Summary SymbolBrief SymbolToday TechnicalBrief
    TechnicalInputs TechnicalReport Thesis TieBreak TieBrief TradeGrade TradeResult TraderBrief View
"""
RECORDS = frozenset(_RECORDS.split())


def treatment_of(record: type, field: str) -> Treatment | None:
    return _TREATMENTS.get(f"{record.__name__}.{field}") or _TREATMENTS.get(field)
