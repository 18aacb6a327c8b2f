// The report's data, and what its views share. Names only ever reach the page as text nodes.
/* exported data, COUNT, TIME, BYTES, ENDINGS, functionOf, byId, make, quantity, costText, percent,
   position, columnTitle, shareCell, makeTable, choices, functionLink, select, view, chunks,
   sourceText, themed, frameColour, prepareCanvas, drawFrame, withTooltip, onRedraw, costIndex */
"use strict";

/**
 * Times are ns, counted from the start of the run. `file` and `object` index ReportData.texts.
 *
 * @typedef {object} ReportData
 * @property {Run} run
 * @property {Cost[]} costs the order of every array of costs
 * @property {Measure[]} columns the order of Row.values
 * @property {Row[]} functions
 * @property {[number, number, number, number, number, number[]][]} edges
 *   caller, callee, file, line, calls, costs
 * @property {[number, number, number, number, number[], number[]][]} lines
 *   function, file, line, hits, own costs, costs with callees
 * @property {[number, number, number, number[]][]} allocations function, file, line, costs
 * @property {[number, number, string][]} source file, line, text
 * @property {Track[]} tracks
 * @property {number} timelineFloor shorter calls were left out
 * @property {number} activityBin
 * @property {number[]} resident time and bytes, by turns
 * @property {{threshold: number, count: number, calls: SlowCall[]}} [slow]
 * @property {string[]} texts
 *
 * @typedef {Record<"version" | "label" | "target" | "invocation" | "host" | "kernel", string> &
 *   Record<"startMs" | "duration" | "frequency" | "calls" | "samples" | "lost" |
 *   "residentMean" | "residentPeak", number> & {notes: string[]}} Run
 * @typedef {{name: string, unit: number, sampled: number}} Measure
 * @typedef {Measure & {title: string, total: number, frames?: number[]}} Cost
 *   frames has depth, function, total, self and calls of each frame, parents first
 *
 * @typedef {object} Row
 * @property {number} id
 * @property {string} name
 * @property {number} [object]
 * @property {number} [file]
 * @property {number} [line]
 * @property {number} kind
 * @property {number} [traced]
 * @property {number} [listed] it matched --lines
 * @property {string} [note]
 * @property {(number | null)[]} [values]
 * @property {number[]} [histogram] upper bound and count of each bar
 *
 * @typedef {object} Track
 * @property {string} name
 * @property {number[]} calls start, end, duration, function, depth and ending of each
 * @property {number[]} activity samples in each bin
 *
 * @typedef {object} SlowCall
 * @property {number} id
 * @property {string} thread
 * @property {number} start
 * @property {number} duration
 * @property {number} exit
 * @property {string[]} values
 * @property {number[]} stack name (in texts), file and line of each caller
 * @property {Record<string, number>} [split]
 * @property {{time: number, stack: number[]}[]} [waits]
 * @property {Record<string, number[]>} [inside] by column: function, value and calls of each row
 */

/** @type {ReportData} */
const data = JSON.parse(document.getElementById("data").textContent);

const [COUNT, TIME, BYTES] = [0, 1, 2];
const MARKER = 4;
const ENDINGS = ["", "unwound", "end not seen", "unfinished"];

/** What the reader has chosen. A change is announced by a "select" or "search" event. */
const view = { selected: 0, sought: "" };

const rowsById = new Map(data.functions.map((row) => [row.id, row]));
const sourceLines = new Map(data.source.map(([file, line, text]) => [`${file}:${line}`, text]));

/** @param {number} id @returns {Row} */
const functionOf = (id) => rowsById.get(id) ?? { id: 0, name: "[all]", kind: MARKER };
/** @param {number} file @param {number} line */
const sourceText = (file, line) => sourceLines.get(`${file}:${line}`);
/** @param {string} name */
const costIndex = (name) => data.costs.findIndex((cost) => cost.name === name);
/** @param {string} id */
const byId = (id) => document.getElementById(id);

/** @param {number} id */
function select(id) {
  view.selected = id;
  document.dispatchEvent(new Event("select"));
}

/** @param {number[]} flat @param {number} size */
function chunks(flat, size) {
  return Array.from({ length: flat.length / size }, (_, i) => flat.slice(i * size, (i + 1) * size));
}

/**
 * @param {string} tag a tag, with any classes after dots
 * @param {...(Node | string)} children
 */
function make(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/** @param {number} value @param {number} unit */
function quantity(value, unit) {
  if (unit === COUNT) return value.toLocaleString("en-US");
  const [step, names] = unit === TIME ? [1000, ["ns", "µs", "ms", "s"]]
    : [1024, ["B", "KiB", "MiB", "GiB", "TiB"]];
  let index = 0;
  for (; value >= 999.5 && index + 1 < names.length; index++) value /= step;
  const decimals = index === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${names[index]}`;
}

/** An estimate gets a tilde. @param {Measure} measure @param {number} value */
const costText = (measure, value) =>
  (measure.sampled && measure.unit === TIME ? "~" : "") + quantity(value, measure.unit);
/** @param {number} part @param {number} whole */
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
/** @param {number} file @param {number} line */
const position = (file, line) => data.texts[file].split("/").pop() + (line ? `:${line}` : "");

/** @param {string} name as in the CSV */
function columnTitle(name) {
  const words = name.replace(/_ns$/, "").replace(/_/g, " ").replace("cpu", "CPU");
  return words === "io" ? "I/O" : words.replace(/^(?!p\d)./, (first) => first.toUpperCase());
}

/** A cell with a bar behind its text. @param {Measure} measure @param {number} value
 * @param {number} whole */
function shareCell(measure, value, whole) {
  const cell = make("td.share", value ? costText(measure, value) : "");
  cell.style.setProperty("--share", percent(value, whole));
  return cell;
}

/** @param {HTMLElement[]} headings @param {HTMLElement[][]} rows */
function makeTable(headings, rows) {
  return make("table", make("thead", make("tr", ...headings)),
    make("tbody", ...rows.map((cells) => make("tr", ...cells))));
}

/** @param {number} id */
function functionLink(id) {
  const link = make(id ? "a.name" : "span.name", functionOf(id).name);
  link.title = functionOf(id).name;
  if (id) {
    link.addEventListener("click", () => {
      select(id);
      byId("function").scrollIntoView({ block: "nearest" });
    });
  }
  return link;
}

/**
 * A row of buttons, the first of them pressed.
 * @param {HTMLElement} parent @param {Cost[]} costs @param {(cost: Cost) => void} choose
 */
function choices(parent, costs, choose) {
  const buttons = costs.map((cost) => make("button", cost.title));
  buttons.forEach((button, index) => button.addEventListener("click", () => {
    for (const other of buttons) other.classList.toggle("chosen", other === button);
    choose(costs[index]);
  }));
  parent.append(...buttons);
  buttons[0].click();
}

/** @param {string} name */
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Returns the colour of each function in the present theme. */
function frameColour() {
  const [saturation, lightness] = [+themed("frame-saturation"), +themed("frame-lightness")];
  const match = themed("match");
  const firstHues = [8, 195, 140, 70];
  /** @type {Map<number, string>} */
  const known = new Map();
  /** @param {Row} row */
  const colourOf = ({ name, kind }) => {
    if (view.sought && name.toLowerCase().includes(view.sought)) return match;
    if (kind === MARKER) return `hsl(220,8%,${lightness + 6}%)`;
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65521, 7);
    return `hsl(${firstHues[kind] + hash % 38},${saturation}%,${lightness - 3 + hash % 7}%)`;
  };
  return (/** @type {number} */ id) =>
    known.get(id) ?? known.set(id, colourOf(functionOf(id))).get(id);
}

/** Sizes and clears a canvas, to be drawn in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
  // Browsers refuse a canvas much taller than this.
  const scale = Math.min(devicePixelRatio, 16000 / height);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  pen.font = '11px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace';
  return pen;
}

/**
 * A labelled box.
 * @param {CanvasRenderingContext2D} pen @param {number} id
 * @param {{x: number, y: number, width: number, fill: string, ink: string}} box
 */
function drawFrame(pen, id, { x, y, width, fill, ink }) {
  const height = 17;
  pen.fillStyle = fill;
  pen.fillRect(x, y, width > 3 ? width - 1 : Math.max(width, 0.5), height);
  pen.fillStyle = ink;
  if (id && id === view.selected) pen.fillRect(x, y + height - 2, Math.max(width - 1, 0.5), 2);
  const room = Math.floor((width - 8) / 6.7);
  const { name } = functionOf(id);
  if (room >= 3) {
    pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + 12.5);
  }
}

/** @param {HTMLElement} element @param {(event: MouseEvent) => string | undefined} describe */
function withTooltip(element, describe) {
  const tooltip = byId("tooltip");
  element.addEventListener("mouseleave", () => { tooltip.hidden = true; });
  element.addEventListener("mousemove", (event) => {
    tooltip.textContent = describe(event) ?? "";
    tooltip.hidden = !tooltip.textContent;
    const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
    const top = Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4);
    Object.assign(tooltip.style, { left: `${Math.max(left, 0)}px`, top: `${top}px` });
  });
}

/** @param {HTMLCanvasElement} canvas @param {() => void} draw */
function onRedraw(canvas, draw) {
  for (const name of ["select", "search", "theme"]) document.addEventListener(name, draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
}
