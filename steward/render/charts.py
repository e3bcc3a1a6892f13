"""Charts in the house style.

Backgrounds are transparent and the inks are mid-tones, so one figure reads on a light page and on
a dark one. Figures have no title: the page gives one, in text that can wrap on a phone.
Plotly is slow to import, so that waits for the first chart.
"""

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Values = Iterable[float | None]

_COLOURS = ("#2f7fd1", "#d9772b", "#85888f", "#2a9d78", "#a569c9", "#d1566b", "#a8921f", "#3aa3b8")
_DASHES = ("solid", "solid", "dot", "dash", "dashdot")
_INK = "#797d85"
_GRID = "rgba(128, 128, 128, 0.2)"
_CLEAR = "rgba(0, 0, 0, 0)"
_SHORT = timedelta(days=14)


def lines(
    days: Sequence[date], series: Mapping[str, Values], number: str = ",.0f", log: bool = False
) -> "Figure":
    """Series over days, the one that matters first. `number` is a d3 format."""
    figure, x = _figure(height=320, legend=len(series) > 1), [str(day) for day in days]
    for at, (name, values) in enumerate(series.items()):
        figure.add_scatter(
            x=x,
            y=_numbers(values),
            name=_text(name),
            mode="lines" if len(x) > 1 else "markers",
            line={"width": 1.8 if at == 0 else 1.2, "dash": _DASHES[at % len(_DASHES)]},
            zorder=-at,
        )
    figure.update_layout(hovermode="x unified")
    figure.update_xaxes(type="date", showgrid=False)
    if days and days[-1] - days[0] < _SHORT:
        # Plotly would mark the hours between the days, or the milliseconds around a single one.
        ticks = x[:: math.ceil(len(x) / 4)]
        figure.update_xaxes(tickvals=ticks, tickformat="%b %-d", hoverformat="%b %-d, %Y")
    figure.update_yaxes(type="log" if log else "linear", tickformat=number, hoverformat=number)
    drawn = [value for trace in figure.data for value in trace.y if value]
    if log and drawn and max(drawn) > 5 * min(drawn):
        # Labels at 1, 2 and 5. Plotly would label every digit, one on top of another.
        figure.update_yaxes(dtick="D2")
    return figure


def drawdown(days: Sequence[date], series: Mapping[str, Values]) -> "Figure":
    """Drawdowns, given as positive fractions, hanging from zero."""
    figure = lines(days, series, ".1~%")
    figure.update_layout(height=260)
    figure.update_yaxes(autorange="reversed", rangemode="tozero")
    if series:
        figure.data[0].update(fill="tozeroy", fillcolor="rgba(47, 127, 209, 0.15)")
    return figure


def bars(labels: Sequence[str], series: Mapping[str, Values], number: str = ".1%") -> "Figure":
    """Horizontal bars, so that long labels stay level."""
    figure = _figure(60 + len(labels) * (10 + 19 * len(series)), legend=len(series) > 1)
    for name, values in series.items():
        figure.add_bar(
            y=[_text(label) for label in labels],
            x=_numbers(values),
            name=_text(name),
            orientation="h",
            texttemplate=f"%{{x:{number}}}",
            marker_line_width=0,
            cliponaxis=False,
        )
    figure.update_xaxes(tickformat=number, hoverformat=number, nticks=6)
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False)
    return figure


def waterfall(
    start: str, value: float, steps: Mapping[str, float], end: str, number: str = ".1%"
) -> "Figure":
    """A value, the steps that change it, and where it ends. Each label carries its figure."""
    amounts = [(start, value), *steps.items(), (end, value + sum(steps.values()))]
    labels = [f"{_text(name)}  {amount:+z{number}}" for name, amount in amounts]
    figure = _figure(50 + 26 * len(labels), legend=False)
    figure.add_waterfall(
        y=labels,
        x=_numbers(amount for _, amount in amounts),
        measure=["absolute", *["relative"] * len(steps), "total"],
        orientation="h",
        hoverinfo="skip",
        increasing_marker_color=_COLOURS[3],
        decreasing_marker_color=_COLOURS[5],
        totals_marker_color=_COLOURS[0],
        connector_line={"color": _INK, "width": 1},
    )
    figure.update_xaxes(tickformat=".1~%", nticks=6)
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False)
    return figure


def _figure(height: int, legend: bool) -> "Figure":
    from plotly.graph_objects import Figure

    # Fixed axes leave a finger on the chart free to scroll the page.
    axis = {
        "gridcolor": _GRID,
        "zerolinecolor": _GRID,
        "automargin": True,
        "fixedrange": True,
        "ticklabelstandoff": 6,
    }
    return Figure(
        layout={
            "template": "none",
            "height": height,
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "paper_bgcolor": _CLEAR,
            "plot_bgcolor": _CLEAR,
            "colorway": _COLOURS,
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
            "hoverlabel": {"bgcolor": "#26282d", "font": {"color": "#f2f2f2"}},
            "showlegend": legend,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "xaxis": axis,
            "yaxis": axis,
        }
    )


def _text(text: str) -> str:
    """Plotly reads tags in labels, links included."""
    return html.escape(text, quote=False)


def _numbers(values: Values) -> list[float | None]:
    return [None if v is None or not math.isfinite(v) else float(f"{v:.8g}") for v in values]
