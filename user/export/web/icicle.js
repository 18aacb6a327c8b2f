// The flame graph, drawn from the top down.
/* global data, COUNT, byId, quantity, costText, percent, functionOf, select, view, chunks, choices,
   themed, frameColour, prepareCanvas, drawFrame, withTooltip, onRedraw */
/* exported showFlameGraph */
"use strict";

/**
 * @typedef {object} FlameFrame
 * @property {number} depth
 * @property {number} id
 * @property {number} total
 * @property {number} self
 * @property {number} calls
 * @property {FlameFrame | undefined} parent
 * @property {FlameFrame[]} children
 */

function showFlameGraph() {
  const ROW = 18;
  const LEAST_PIXELS = 0.3;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  /** @type {Cost} */
  let cost;
  /** @type {FlameFrame} */
  let focus;
  /** @type {{frame: FlameFrame, x: number, width: number}[]} */
  let boxes = [];

  /** @param {number[]} flat */
  function buildTree(flat) {
    /** @type {FlameFrame[]} */
    const path = [];
    for (const [depth, id, total, self, calls] of chunks(flat, 5)) {
      path[depth] = { depth, id, total, self, calls, parent: path[depth - 1], children: [] };
      path[depth - 1]?.children.push(path[depth]);
    }
    return path[0];
  }

  /** @param {FlameFrame} frame @param {number} x @param {number} width */
  function place(frame, x, width) {
    boxes.push({ frame, x, width });
    for (const child of frame.children.sort((a, b) => b.total - a.total)) {
      const part = width * child.total / frame.total;
      if (part < LEAST_PIXELS) break;
      place(child, x, part);
      x += part;
    }
  }

  /** @param {FlameFrame} frame @returns {number} */
  const matched = (frame) => functionOf(frame.id).name.toLowerCase().includes(view.sought)
    ? frame.total : frame.children.reduce((sum, child) => sum + matched(child), 0);

  function draw() {
    boxes = [];
    for (let frame = focus.parent; frame; frame = frame.parent) {
      boxes.push({ frame, x: 0, width: canvas.clientWidth });
    }
    place(focus, 0, canvas.clientWidth);
    const depth = boxes.reduce((deepest, { frame }) => Math.max(deepest, frame.depth), 0);
    const pen = prepareCanvas(canvas, (depth + 1) * ROW);
    const [colour, ink] = [frameColour(), themed("frame-text")];
    for (const { frame, x, width } of boxes) {
      pen.globalAlpha = frame.depth < focus.depth ? 0.5 : 1;
      drawFrame(pen, frame.id, { x, y: frame.depth * ROW, width, fill: colour(frame.id), ink });
    }
    byId("flame-status").textContent = [
      `${functionOf(focus.id).name}: ${costText(cost, focus.total)}`,
      view.sought && `${percent(matched(focus), focus.total)} matches the search`,
      focus.depth ? "click the top row to zoom out" : "click to zoom"].filter(Boolean).join(" · ");
  }

  /** @param {MouseEvent} event */
  const frameAt = ({ offsetX, offsetY }) => boxes.find(({ frame, x, width }) =>
    frame.depth === Math.floor(offsetY / ROW) && offsetX >= x && offsetX < x + width)?.frame;

  withTooltip(canvas, (event) => {
    const frame = frameAt(event);
    canvas.style.cursor = frame ? "pointer" : "";
    return frame && `${functionOf(frame.id).name}\n${costText(cost, frame.total)} ` +
      `(${percent(frame.total, cost.total)}), self ${costText(cost, frame.self)}` +
      (frame.calls ? `, ${quantity(frame.calls, COUNT)} calls` : "");
  });
  canvas.addEventListener("click", (event) => {
    const frame = frameAt(event);
    if (!frame) return;
    focus = frame;
    // The panel above changes height with its function, and the graph must stay under the pointer.
    const top = canvas.getBoundingClientRect().top;
    if (frame.id) select(frame.id);
    else draw();
    scrollBy(0, canvas.getBoundingClientRect().top - top);
  });
  choices(byId("flame-costs"), data.costs.filter(({ frames }) => frames), (chosen) => {
    cost = chosen;
    focus = buildTree(chosen.frames);
    draw();
  });
  onRedraw(canvas, draw);
}
