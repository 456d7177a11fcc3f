// Builds the page and handles user input.

const listed = functions.filter(row => row.calls || row.total || row.self || row.accuracy.skipped);

const functionTable = new Table(byId("functions"),
  [createNameColumn("Function"), COLUMNS.calls, COLUMNS.self, COLUMNS.selfShare, COLUMNS.total, COLUMNS.totalShare,
   COLUMNS.mean, COLUMNS.object], COLUMNS.self, selectFunction);
const [callerTable, calleeTable] = ["Callers", "Callees"].map(title =>
  new Table(byId(title.toLowerCase()), [createNameColumn(title), COLUMNS.calls, COLUMNS.total, COLUMNS.totalShare],
    COLUMNS.total, selectFunction));

function showRun() {
  document.title = profile.command + " – livegrind";
  byId("command").textContent = byId("command").title = profile.command;
  const values = {
    ["Traced " + profile.metric]: formatAmount(rootCost),
    "Calls": formatCount(getFrameCalls(0)),
    "Functions": formatCount(listed.length),
    "Threads": formatCount(profile.threads),
    "Overhead, of a core": "~" + formatPercent(profile.overheadNs, profile.durationNs),
    "Losses": profile.warnings ? "some" : "none",
  };
  for (const [name, text] of Object.entries(values))
    byId("figures").append(createElement("div", {}, createElement("dt", {}, name), createElement("dd", {}, text)));
  profile.remarks.forEach((remark, index) =>
    byId(index < profile.warnings ? "warnings" : "notes").append(createElement("li", {}, remark)));
  const start = new Date(profile.startMs).toLocaleString();
  byId("notes").append(createElement("li", {}, `Recorded: process ${profile.pid}, ${start}`));
}

function selectFunction(subject) {
  state.selected = subject;
  byId("subject").textContent = subject.name;
  const source = subject.file && `${subject.file.split("/").at(-1)}:${subject.line}`;
  byId("place").textContent = [subject.object, source, subject.accuracy.name, subject.remark].filter(Boolean).join(" · ");
  byId("place").title = subject.file;
  callerTable.show(findNeighbours(subject, true));
  calleeTable.show(findNeighbours(subject, false));
  functionTable.highlightSelected();
  drawFlame();
}

function zoom(frame) {
  state.zoom = frame;
  if (frame) selectFunction(getFrameFunction(frame));
  else drawFlame();
}

function search() {
  const query = byId("search").value.toLowerCase();
  state.matches = query ? functions.map(row => row.name.toLowerCase().includes(query)) : null;
  const rows = listed.filter(row => !query || state.matches[row.id]);
  functionTable.show(rows);
  byId("function-count").textContent = (query ? formatCount(rows.length) + " of " : "") + formatCount(listed.length);
  byId("matched").textContent = query ? formatPercent(sumMatchedCost(), rootCost) + ` of the ${profile.metric} matches` : "";
  drawFlame();
}

function handleKey(event) {
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape" && byId("search").value) {
    byId("search").value = "";
    search();
  } else if (event.key === "Escape") {
    zoom(0);
  }
}

byId("flame").onclick = event => { if (event.target.frame !== undefined) zoom(event.target.frame); };
byId("unzoom").onclick = () => zoom(0);
byId("search").oninput = search;
addEventListener("mousemove", showTooltip);
addEventListener("keydown", handleKey);
addEventListener("resize", drawFlame);

showRun();
search();
selectFunction(functions[functionTable.rows[0]?.id ?? 0]);
