"""The settings of a whole trading day: what decisions depend on, the broker and the sources."""

from steward.broker.alpaca import AlpacaSettings
from steward.broker.conditions import SimulationSettings
from steward.data.live import SourceSettings
from steward.day.settings import DaySettings


class TraderSettings(DaySettings):
    simulation: SimulationSettings = SimulationSettings()
    sources: SourceSettings = SourceSettings()
    alpaca: AlpacaSettings = AlpacaSettings()
