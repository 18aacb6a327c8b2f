// The summary, slow calls, memory and how the run was recorded; and the start of the page.
/* global data, COUNT, TIME, BYTES, ENDINGS, byId, make, quantity, percent, position, columnTitle,
   shareCell, makeTable, choices, functionOf, functionLink, chunks, sourceText, costIndex,
   showTable, showFunction, showFlameGraph, showTimeline */
"use strict";

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [dark] */
  const apply = (dark) => {
    document.documentElement.classList.toggle("dark", dark);
    document.dispatchEvent(new Event("theme"));
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply());
  apply(system.matches);
}

function showSummary() {
  const { run } = data;
  const title = [run.label, run.target].filter(Boolean).join(": ");
  byId("title").textContent = title;
  document.title = `${title} - btprof`;
  /** @param {string} name */
  const total = (name) => data.costs[costIndex(name)]?.total;
  /** @type {[string, number, number][]} */
  const tiles = [
    ["Recorded", run.duration, TIME], ["Calls", run.calls, COUNT],
    ["Traced time", total("time"), TIME], ["Samples", run.samples, COUNT],
    ["Waiting", total("wait"), TIME], ["Allocated", total("alloc_space"), BYTES],
    ["Peak resident", run.residentPeak, BYTES]];
  byId("tiles").append(...[...tiles.filter(([, value]) => value), ["Lost events", run.lost, COUNT]]
    .map(([name, value, unit]) => make("div.tile", `${name}`, make("b", quantity(+value, +unit)))));
  byId("warning").textContent = "Events were lost, so some figures are too low: see Recording.";
  byId("warning").hidden = !run.lost;
}

/** @param {SlowCall} call */
function slowCallTables(call) {
  const TITLES = { total_ns: "Traced calls", self_cpu_ns: "Sampled in" };
  /** @param {number[]} frame */
  const frameText = ([name, file, line]) =>
    [make("span.name", data.texts[name]), " ", make("span.muted", position(file, line))];
  /** @param {string} name @param {number} time */
  const timeCell = (name, time) =>
    shareCell({ name, unit: TIME, sampled: +(name === "self_cpu_ns") }, time, call.duration);

  const stack = makeTable([make("th.wide", "Called from")],
    chunks(call.stack, 3).map((frame) => [make("td.wide", ...frameText(frame))]));
  const inside = Object.entries(call.inside ?? {}).filter(([, rows]) => rows.length)
    .map(([name, rows]) => makeTable(
      [make("th.wide", TITLES[name]), make("th", "Calls"), make("th", columnTitle(name))],
      chunks(rows, 3).map(([id, time, calls]) => [make("td.wide", functionLink(id)),
        make("td", calls ? quantity(calls, COUNT) : ""), timeCell(name, time)])));
  const waits = (call.waits ?? []).map(({ time, stack: frames }) => [timeCell("wait_ns", time),
    make("td.wide",
      ...chunks(frames, 3).flatMap((frame) => [" ← ", ...frameText(frame)]).slice(1))]);
  return [make("div.panels", ...[stack, ...inside].map((table) => make("div.scroll", table))),
    waits.length ? makeTable([make("th", "Wait"), make("th.wide", "Waited in")], waits) : ""];
}

/** @param {SlowCall} call @param {(start: number, end: number) => void} zoomTimeline */
function explainSlowCall(call, zoomTimeline) {
  const locate = make("a", "Show in the timeline");
  locate.addEventListener("click", () => {
    zoomTimeline(call.start - call.duration / 4, call.start + call.duration * 1.5);
    byId("timeline").scrollIntoView();
  });
  const values = call.values.flatMap((value) => [make("code", value), " · "]);
  const split = Object.entries(call.split ?? {})
    .map(([name, time]) => `${columnTitle(name)} ${quantity(time, TIME)} · `);
  return [make("p", ...values, ...split, locate), ...slowCallTables(call)];
}

/** @param {(start: number, end: number) => void} zoomTimeline */
function showSlowCalls(zoomTimeline) {
  const { threshold, count, calls } = data.slow;
  byId("slow-status").textContent =
    `${quantity(count, COUNT)} took ${quantity(threshold, TIME)} or more` +
    (calls.length < count ? `; ${calls.length} are shown` : "");
  byId("slow-calls").append(...calls.map((call, index) => {
    const details = make("details", make("summary", make("b", quantity(call.duration, TIME)),
      make("span.name", functionOf(call.id).name),
      make("span.muted", `at ${(call.start / 1e9).toFixed(6)} s on ${call.thread}`),
      make("span.flag", ENDINGS[call.exit])), ...explainSlowCall(call, zoomTimeline));
    details.toggleAttribute("open", index === 0);
    return details;
  }));
}

/** @param {Cost[]} costs */
function showMemory(costs) {
  const LINE_LIMIT = 100;
  const COUNTS = { alloc_space: "alloc_objects", inuse_space: "inuse_objects" };
  choices(byId("memory-costs"), costs, (cost) => {
    const [bytes, count] = [costIndex(cost.name), costIndex(COUNTS[cost.name])];
    const lines = data.allocations.filter((line) => line[3][bytes])
      .sort((a, b) => b[3][bytes] - a[3][bytes]);
    const rows = lines.slice(0, LINE_LIMIT).map(([id, file, line, own]) => [
      shareCell(cost, own[bytes], cost.total), make("td.muted", percent(own[bytes], cost.total)),
      ...count < 0 ? [] : [make("td", quantity(own[count], COUNT))],
      make("td.wide", functionLink(id), " ", make("span.muted", position(file, line)), " ",
        make("code", sourceText(file, line)?.trim() ?? ""))]);
    byId("memory-lines").replaceChildren(makeTable([make("th", "Size"), make("th", "Share"),
      ...count < 0 ? [] : [make("th", "Blocks")], make("th.wide", "Allocated at")], rows));
    byId("memory-status").textContent = `${quantity(cost.total, BYTES)} in all` +
      (lines.length > LINE_LIMIT ? `; the largest ${LINE_LIMIT} of ${lines.length} lines` : "");
  });
}

function showRecording() {
  const { run } = data;
  const facts = [
    ["Target", run.target], ["Label", run.label], ["Command", run.invocation],
    ["Started", new Date(run.startMs).toUTCString()],
    ["Machine", [run.host, run.kernel].filter(Boolean).join(", ")],
    ["Sampling", run.frequency ? `${run.frequency} Hz; figures marked ~ are estimates` : "off"],
    ["Lost events", quantity(run.lost, COUNT)],
    ["Resident memory", run.residentPeak &&
      `mean ${quantity(run.residentMean, BYTES)}, peak ${quantity(run.residentPeak, BYTES)}`],
    ...run.notes.map((note) => ["Note", note]), ["Written by", `btprof ${run.version}`]];
  for (const [name, value] of facts.filter(([, known]) => known)) {
    byId("facts").append(make("dt", `${name}`), make("dd", `${value}`));
  }
}

function showReport() {
  const heapCosts = data.costs.filter(({ unit, frames }) => unit === BYTES && frames);
  byId("slow").hidden = !data.slow;
  byId("memory").hidden = !heapCosts.length;
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const link = make("a", section.querySelector("h2").textContent);
    link.setAttribute("href", `#${section.id}`);
    byId("contents").append(link);
  }
  followTheme();
  showSummary();
  showFunction();
  showTable();
  showFlameGraph();
  const zoomTimeline = showTimeline();
  if (data.slow) showSlowCalls(zoomTimeline);
  if (heapCosts.length) showMemory(heapCosts);
  showRecording();
}

showReport();
