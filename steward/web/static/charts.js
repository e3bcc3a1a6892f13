// A figure arrives as JSON in an attribute, where nothing in it can be taken for markup or script.
for (const chart of document.querySelectorAll("[data-figure]")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  chart.style.height = `${layout.height}px`;
  layout.font.family = getComputedStyle(chart).fontFamily;
  Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
}
