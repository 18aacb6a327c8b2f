// The function table. Rows are added as the reader scrolls to them.
/* global data, byId, make, costText, position, columnTitle, shareCell, makeTable, select, view */
/* exported showTable */
"use strict";

function showTable() {
  const ROWS_AT_ONCE = 100;
  const BY_NAME = -1;
  const USUAL = ["calls", "total_ns", "self_ns", "mean_ns", "p50_ns", "p99_ns", "max_ns",
    "wait_ns", "cpu_ns", "self_cpu_ns", "alloc_count", "alloc_bytes"];
  const WITH_BARS = ["total_ns", "self_ns", "wait_ns", "cpu_ns", "self_cpu_ns", "alloc_bytes"];
  const FIRST_KEYS = { time: "total_ns", wait: "wait_ns", alloc_space: "alloc_bytes" };

  const box = byId("table");
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const allColumns = /** @type {HTMLInputElement} */ (byId("all-columns"));
  /** @param {string} name */
  const indexOf = (name) => data.columns.findIndex((column) => column.name === name);
  const largest = data.columns.map((_, column) =>
    data.functions.reduce((most, row) => Math.max(most, row.values[column]), 0));
  const tieBreaker = indexOf("cpu_ns");
  const entries = data.functions
    .filter((row) => row.traced || row.note || row.values.some(Boolean));
  let key = indexOf(FIRST_KEYS[data.costs[0].name] ?? "self_cpu_ns");
  let reversed = false;
  /** @type {Row[]} */
  let rows = [];
  /** @type {number[]} */
  let shown = [];

  /** @param {Row} a @param {Row} b */
  function compare(a, b) {
    if (key === BY_NAME) return (reversed ? -1 : 1) * (+(a.name > b.name) - +(a.name < b.name));
    const [one, other] = [a.values[key], b.values[key]];
    // What was not measured goes last in either direction.
    return +(one === null) - +(other === null) || (reversed ? one - other : other - one) ||
      b.values[tieBreaker] - a.values[tieBreaker];
  }

  /** @param {Row} row */
  function makeRow(row) {
    const name = make("td.wide", make("span.name", row.name), " ",
      make("span.muted", data.texts[row.file] ? position(row.file, row.line)
        : position(row.object, 0)), " ",
      make("span.flag", row.note));
    name.title = `${row.name}\n${row.note}`;
    const line = make("tr", name, ...shown.map((index) => {
      const [column, value] = [data.columns[index], row.values[index]];
      if (!value) return make("td.muted", value === null ? "" : "0");
      return WITH_BARS.includes(column.name) ? shareCell(column, value, largest[index])
        : make("td", costText(column, value));
    }));
    line.classList.toggle("selected", row.id === view.selected);
    line.addEventListener("click", () => select(row.id));
    return line;
  }

  function addRows() {
    const body = box.querySelector("tbody");
    const count = body.childElementCount;
    body.append(...rows.slice(count, count + ROWS_AT_ONCE).map(makeRow));
  }

  /** @param {string} tag @param {string} title @param {number} index */
  function heading(tag, title, index) {
    const arrow = reversed === (index === BY_NAME) ? " ▾" : " ▴";
    const cell = index === key ? make(`${tag}.sorted`, title, arrow) : make(tag, title);
    cell.addEventListener("click", () => {
      reversed = index === key && !reversed;
      key = index;
      refresh();
    });
    return cell;
  }

  function refresh() {
    rows = entries.filter((row) => [row.name, data.texts[row.file], data.texts[row.object]]
      .some((text) => text.toLowerCase().includes(view.sought))).sort(compare);
    shown = allColumns.checked ? [...data.columns.keys()]
      : USUAL.map(indexOf).filter((index) => index >= 0);
    box.replaceChildren(makeTable([heading("th.wide", "Function", BY_NAME),
      ...shown.map((index) => heading("th", columnTitle(data.columns[index].name), index))], []));
    box.scrollTop = 0;
    addRows();
    byId("matches").textContent = `${rows.length} of ${entries.length}`;
  }

  box.addEventListener("scroll", () => {
    if (box.scrollTop + 2 * box.clientHeight > box.scrollHeight) addRows();
  });
  allColumns.addEventListener("change", refresh);
  search.addEventListener("input", () => {
    view.sought = search.value.trim().toLowerCase();
    refresh();
    document.dispatchEvent(new Event("search"));
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      search.focus();
    }
  });
  document.addEventListener("select", () => box.querySelectorAll("tbody tr").forEach(
    (line, index) => line.classList.toggle("selected", rows[index].id === view.selected)));
  refresh();
  if (rows.length) select((rows.find((row) => row.listed) ?? rows[0]).id);
}
