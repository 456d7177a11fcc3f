// Sortable tables of functions.

const PAGE_SIZE = 200;

const computeMeanCost = row => row.calls ? Math.floor(row.total / row.calls) : 0;
const createShareColumn = (title, key) => ({
  title, value: row => row[key], kind: "share",
  text: row => isUntimed(row.accuracy) ? "" : formatPercent(row[key], rootCost),
});
const createNameColumn = title => ({ title, value: row => row.name, text: row => row.name, kind: "name" });

const COLUMNS = {
  calls: { title: "Calls", value: row => row.calls, text: row => formatCalls(row.calls, row.accuracy) },
  self: { title: "Self", value: row => row.self, text: row => formatCost(row.self, row.accuracy) },
  selfShare: createShareColumn("Self %", "self"),
  total: { title: "Total", value: row => row.total, text: row => formatCost(row.total, row.accuracy) },
  totalShare: createShareColumn("Total %", "total"),
  mean: {
    title: "Mean", value: computeMeanCost,
    text: row => row.calls && !isUntimed(row.accuracy) ? formatCost(computeMeanCost(row), row.accuracy, "~ ") : "",
  },
  object: { title: "Object", value: row => row.object, text: row => row.object, kind: "object" },
};

class Table {
  constructor(container, columns, sorted, onSelect) {
    Object.assign(this, { container, columns, sorted, onSelect, ascending: false });
  }

  show(rows) {
    this.rows = rows;
    this.limit = PAGE_SIZE;
    this.draw();
  }

  sortBy(column) {
    const isText = column.kind === "name" || column.kind === "object";
    this.ascending = column === this.sorted ? !this.ascending : isText;
    this.sorted = column;
    this.draw();
  }

  createHeading(column) {
    const button = createElement("button", { onclick: () => this.sortBy(column) }, column.title);
    const heading = createElement("th", { className: column.kind ?? "" }, button);
    if (column === this.sorted) heading.setAttribute("aria-sort", this.ascending ? "ascending" : "descending");
    return heading;
  }

  createRow(row) {
    const cells = this.columns.map(column => {
      const cell = createElement("td", { className: column.kind ?? "" }, column.text(row));
      if (column.kind === "share") cell.style.setProperty("--share", formatPercent(column.value(row), rootCost));
      if (column.kind === "name") cell.title = row.name;
      return cell;
    });
    const onclick = () => this.onSelect(functions[row.id]);
    const onkeydown = event => { if (event.key === "Enter") onclick(); };
    return createElement("tr", { functionId: row.id, tabIndex: 0, onclick, onkeydown }, ...cells);
  }

  highlightSelected() {
    for (const line of this.container.querySelectorAll("tbody tr"))
      line.classList.toggle("chosen", line.functionId === state.selected?.id);
  }

  draw() {
    const value = this.sorted.value, direction = this.ascending ? 1 : -1;
    this.rows.sort((a, b) => direction * ((value(a) > value(b)) - (value(a) < value(b))) || b.calls - a.calls);
    this.container.replaceChildren(createElement("table", {},
      createElement("thead", {}, createElement("tr", {}, ...this.columns.map(column => this.createHeading(column)))),
      createElement("tbody", {}, ...this.rows.slice(0, this.limit).map(row => this.createRow(row)))));
    const onclick = () => { this.limit += 5 * PAGE_SIZE; this.draw(); };
    if (this.rows.length > this.limit)
      this.container.append(createElement("button", { className: "more", onclick },
        `Show more (${formatCount(this.rows.length - this.limit)} left)`));
    if (!this.rows.length) this.container.append(createElement("p", {}, "None"));
    this.highlightSelected();
  }
}
