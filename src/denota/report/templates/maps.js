const MARK = { showarrow: false, yshift: 12, bgcolor: "#ffffffd9", borderpad: 1, font: { size: 11, weight: 700 } };

for (const map of document.querySelectorAll(".map")) {
  const panels = JSON.parse(map.querySelector("script").textContent);
  const plots = map.querySelectorAll(".panel");
  panels.forEach(({ data, annotations }, index) => {
    Plotly.newPlot(
      plots[index],
      data.map((trace) => ({ type: "scatter", mode: "markers", hoverinfo: "text", ...trace })),
      {
        annotations: annotations.map((mark) => ({ ...MARK, ...mark })),
        xaxis: { visible: false },
        yaxis: { visible: false },
        margin: { l: 4, r: 4, t: 4, b: 4 },
        font: { family: "system-ui, sans-serif", color: "#1b1f24" },
        hoverlabel: { bgcolor: "white", align: "left" },
        showlegend: false,
      },
      { responsive: true, displayModeBar: false, showTips: false },
    );
  });

  const buttons = map.querySelectorAll(".legend button");
  for (const button of buttons) {
    button.onclick = () => {
      const alone = button.ariaPressed !== "true";
      for (const other of buttons) other.ariaPressed = String(alone && other === button);
      for (const plot of plots) {
        Plotly.restyle(plot, { opacity: plot.data.map((trace) => (alone && trace.meta !== button.value ? 0.1 : 1)) });
      }
    };
  }
}
