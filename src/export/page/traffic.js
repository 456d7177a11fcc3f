// The messages between ranks, as a heat map. Above MAX_CELLS ranks, a cell holds several ranks.

const MAX_CELLS = 128, TRAFFIC_FIELDS = 4;

function formatBytes(bytes) {
  const names = ["B", "KiB", "MiB", "GiB", "TiB"];
  const unit = Math.min(Math.floor(Math.log2(bytes || 1) / 10), names.length - 1);
  return (unit ? (bytes / 1024 ** unit).toFixed(1) : bytes) + " " + names[unit];
}

function showTraffic() {
  const { ranks, traffic } = profile;
  const ranksPerCell = Math.ceil(ranks / MAX_CELLS), side = Math.ceil(ranks / ranksPerCell);
  const messages = new Float64Array(side * side), bytes = new Float64Array(side * side);
  for (let offset = 0; offset < traffic.length; offset += TRAFFIC_FIELDS) {
    const cell = Math.floor(traffic[offset] / ranksPerCell) * side + Math.floor(traffic[offset + 1] / ranksPerCell);
    messages[cell] += traffic[offset + 2];
    bytes[cell] += traffic[offset + 3];
  }
  const maxBytes = bytes.reduce((a, b) => Math.max(a, b));
  const label = index => {
    const first = index * ranksPerCell, last = Math.min(first + ranksPerCell, ranks) - 1;
    return first === last ? `${first}` : `${first}–${last}`;
  };
  const tick = index => createElement("span", {}, index % Math.ceil(side / 16) ? "" : `${index * ranksPerCell}`);
  const grid = byId("traffic");
  grid.style.setProperty("--side", side);
  grid.append(createElement("span", {}), ...Array.from({ length: side }, (_, column) => tick(column)));
  for (let row = 0; row < side; row++) {
    grid.append(tick(row));
    for (let column = 0, cell = row * side; column < side; column++, cell++) {
      const title = `${label(row)} → ${label(column)}: ${formatBytes(bytes[cell])} in ${formatCount(messages[cell])} messages`;
      const square = createElement("div", { title }, side <= 8 && messages[cell] ? formatBytes(bytes[cell]) : "");
      if (messages[cell]) square.style.background = `rgb(240 100 20 / ${0.12 + 0.88 * bytes[cell] / (maxBytes || 1)})`;
      grid.append(square);
    }
  }
  byId("traffic-scale").textContent = `Rows send, columns receive; the strongest is ${formatBytes(maxBytes)}`;
  byId("traffic-card").hidden = false;
}

if (profile.traffic.length) showTraffic();
