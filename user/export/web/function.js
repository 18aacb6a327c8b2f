// The selected function: its latency histogram, callers, callees and source lines.
/* global data, COUNT, TIME, byId, make, quantity, percent, position, shareCell, makeTable,
   functionOf, functionLink, view, chunks, sourceText, withTooltip, costIndex */
/* exported showFunction */
"use strict";

function showFunction() {
  const ROW_LIMIT = 300;
  const TITLES = { time: "Time", cpu: "CPU", wait: "Wait", alloc_space: "Allocated",
    freed_space: "Freed" };

  /**
   * Those of the named costs that some row has.
   * @param {string[]} names @param {number[][]} rows
   */
  const present = (names, rows) =>
    names.map(costIndex).filter((cost) => rows.some((costs) => costs[cost]));
  /** @param {number[][]} rows @param {number} cost */
  const sum = (rows, cost) => rows.reduce((total, costs) => total + costs[cost], 0);
  /** @param {number} cost */
  const costHeading = (cost) => make("th", TITLES[data.costs[cost].name]);

  /** @param {Row} row */
  function histogram(row) {
    const bars = chunks(row.histogram, 2);
    /** @param {string} name */
    const figure = (name) => row.values[data.columns.findIndex((column) => column.name === name)];
    const counts = bars.map(([, count]) => count);
    const [tallest, all] = [Math.max(...counts), counts.reduce((a, b) => a + b)];
    const bounds = [figure("min_ns"), ...bars.map(([bound]) => bound)]
      .map((bound) => quantity(bound, TIME));
    const chart = make("div.histogram", ...counts.map((count, index) => {
      const bar = make("i");
      bar.style.height = count ? `max(2px, ${percent(count, tallest)})` : "0";
      const slot = make("div", bar);
      withTooltip(slot, () => `${bounds[index]} to ${bounds[index + 1]}\n` +
        `${quantity(count, COUNT)} calls (${percent(count, all)})`);
      return slot;
    }));
    const middle = bars.length > 3 && bars.length % 2 === 0 ? bounds[bars.length / 2] : "";
    const marks = ["p50", "p90", "p99"]
      .map((name) => `${name} ${quantity(figure(`${name}_ns`), TIME)}`);
    return make("div", make("h3", marks.join(" · ")), chart, make("div.axis",
      make("span", bounds[0]), make("span", middle), make("span", bounds[bars.length])));
  }

  /** @param {string} title @param {number} id @param {0 | 1} own the edges' end that is id */
  function neighbours(title, id, own) {
    const edges = data.edges.filter((edge) => edge[own] === id);
    const allCosts = edges.map((edge) => edge[5]);
    const costs = present(["time", "cpu", "wait", "alloc_space"], allCosts);
    const wholes = costs.map((cost) => sum(allCosts, cost));
    const counted = edges.some((edge) => edge[4]);
    edges.sort((a, b) => costs.reduce((order, cost) => order || b[5][cost] - a[5][cost], 0));
    const rows = edges.slice(0, ROW_LIMIT).map(([caller, callee, file, line, calls, values]) => [
      make("td.wide", functionLink(own ? caller : callee), " ",
        make("span.muted", position(file, line))),
      ...counted ? [make("td", calls ? quantity(calls, COUNT) : "")] : [],
      ...costs.map((cost, index) => shareCell(data.costs[cost], values[cost], wholes[index]))]);
    const cut = edges.length > ROW_LIMIT ? `: ${ROW_LIMIT} of ${edges.length}` : "";
    const headings = [make("th.wide", title + cut),
      ...counted ? [make("th", "Calls")] : [], ...costs.map(costHeading)];
    const panel = make("div.scroll", makeTable(headings, rows),
      rows.length ? "" : make("p.empty", "None"));
    panel.style.flexBasis = `${120 + 75 * headings.length}px`;
    return panel;
  }

  /**
   * The function's lines that have costs, and those between them whose text is known.
   * @param {Row} row
   */
  function linesOf(row) {
    const lines = data.lines.filter(([id, , line]) => id === row.id && line)
      .map(([, file, line, hits, , costs]) => ({ file, line, hits, costs }));
    const own = new Set(lines.filter(({ file }) => file === row.file).map(({ line }) => line));
    const last = [...own].reduce((a, b) => Math.max(a, b), 0);
    const nothing = data.costs.map(() => 0);
    for (const [file, line] of row.listed ? data.source : []) {
      if (file === row.file && line >= row.line && line <= last && !own.has(line)) {
        lines.push({ file, line, hits: 0, costs: nothing });
      }
    }
    return lines.sort((a, b) => +(a.file !== row.file) - +(b.file !== row.file) ||
      a.file - b.file || a.line - b.line);
  }

  /** @param {Row} row */
  function source(row) {
    const lines = linesOf(row);
    const allCosts = lines.map(({ costs }) => costs);
    const costs = present(["cpu", "wait", "alloc_space", "freed_space"], allCosts);
    const wholes = costs.map((cost) => sum(allCosts, cost));
    const counted = lines.some(({ hits }) => hits);
    if (!costs.length && !counted) return "";
    const rows = lines
      .filter((line) => row.listed || line.hits || costs.some((cost) => line.costs[cost]))
      .map(({ file, line, hits, costs: values }) => [
        ...costs.flatMap((cost, index) => [shareCell(data.costs[cost], values[cost], wholes[index]),
          make("td.muted", values[cost] ? percent(values[cost], wholes[index]) : "")]),
        ...counted ? [make("td", hits ? quantity(hits, COUNT) : "")] : [],
        make("td.muted", file === row.file ? `${line}` : position(file, line)),
        make("td.wide", make("code", sourceText(file, line) ?? ""))]);
    const headings = [...costs.flatMap((cost) => [costHeading(cost), make("th", "Share")]),
      ...counted ? [make("th", "Hits")] : [], make("th", "Line"),
      make("th.wide", "Source (costs include callees)")];
    return make("div.scroll.source", makeTable(headings, rows));
  }

  document.addEventListener("select", () => {
    const row = functionOf(view.selected);
    const place = make("span.muted", [position(row.file, row.line), position(row.object, 0),
      row.traced ? "traced" : "not traced"].filter(Boolean).join(" · "));
    place.title = `${data.texts[row.file]}\n${data.texts[row.object]}`.trim();
    byId("function").replaceChildren(
      make("div.bar", make("span.name", row.name), place, make("span.flag", row.note)),
      make("div.panels", row.histogram.length ? histogram(row) : "",
        neighbours("Callers", row.id, 1), neighbours("Callees", row.id, 0)),
      source(row));
  });
}
