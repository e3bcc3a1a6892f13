// A figure arrives as JSON in an attribute, where nothing in it can be taken for markup or script.
for (const chart of document.querySelectorAll("[data-figure]")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  chart.style.height = `${layout.height}px`;
  layout.font.family = getComputedStyle(chart).fontFamily;
  // Any larger, and on a phone each entry of the legend takes a line of its own.
  if (chart.clientWidth < 500) layout.legend.font = { size: 11 };
  Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
}
