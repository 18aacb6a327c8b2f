// Resident memory, then each thread's CPU use and longest calls, on one time axis.
/* global data, TIME, BYTES, ENDINGS, byId, quantity, functionOf, select, chunks, themed,
   frameColour, prepareCanvas, drawFrame, withTooltip, onRedraw */
/* exported showTimeline */
"use strict";

/** Returns a function that zooms to a span of time. */
function showTimeline() {
  const [ROW, AXIS, MEMORY, CPU, GAP, GUTTER] = [18, 22, 44, 14, 8, 190];
  const TRACK_LIMIT = 60;
  const DEPTH_LIMIT = 24;
  const LEAST_SPAN = 100;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
  const search = /** @type {HTMLInputElement} */ (byId("thread-search"));
  const resident = chunks(data.resident, 2);
  const samplesInBusyBin = data.activityBin * data.run.frequency / 1e9;
  const allTracks = data.tracks.map(({ name, calls: flat, activity }) => {
    const calls = chunks(flat, 6).filter((call) => call[4] < DEPTH_LIMIT).map(
      ([start, end, duration, id, depth, exit]) => ({ start, end, duration, id, depth, exit }));
    const rows = calls.reduce((most, { depth }) => Math.max(most, depth + 1), 0);
    const weight = calls.reduce((sum, { duration }) => sum + duration, 0) +
      activity.reduce((sum, count) => sum + count * data.activityBin / samplesInBusyBin, 0);
    const callsTop = activity.length ? CPU + 2 : 0;
    return { name, calls, activity, weight, callsTop, height: callsTop + rows * ROW, top: 0 };
  }).sort((a, b) => b.weight - a.weight);
  let tracks = allTracks;
  let [from, to] = [0, Math.max(data.run.duration, LEAST_SPAN)];
  /** @type {{from: number, to: number} | undefined} pixels */
  let drag;

  /** @param {number} time */
  const xOf = (time) => GUTTER + (canvas.clientWidth - GUTTER) * (time - from) / (to - from);
  /** @param {number} x */
  const timeOf = (x) => from + (to - from) * (x - GUTTER) / (canvas.clientWidth - GUTTER);

  /** @param {CanvasRenderingContext2D} pen @param {number} height */
  function drawAxis(pen, height) {
    const rough = (to - from) * 130 / Math.max(canvas.clientWidth - GUTTER, 130);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const [size, unit] = to >= 1e9 ? [1e9, "s"] : to >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
    const decimals = Math.max(0, Math.ceil(Math.log10(size / step)));
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      pen.fillStyle = themed("line");
      pen.fillRect(Math.round(xOf(time)), 0, 1, height);
      pen.fillStyle = themed("muted");
      pen.fillText(`${(time / size).toFixed(decimals)} ${unit}`, xOf(time) + 4, 11);
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  function drawMemory(pen) {
    const bottom = AXIS + MEMORY;
    /** @param {number} bytes */
    const yOf = (bytes) => bottom - (MEMORY - 2) * bytes / Math.max(data.run.residentPeak, 1);
    pen.beginPath();
    for (const [time, bytes] of resident) pen.lineTo(xOf(time), yOf(bytes));
    pen.lineTo(xOf(data.run.duration), yOf(resident[resident.length - 1][1]));
    pen.strokeStyle = pen.fillStyle = themed("memory");
    pen.stroke();
    pen.lineTo(xOf(data.run.duration), bottom);
    pen.lineTo(xOf(resident[0][0]), bottom);
    pen.globalAlpha = 0.18;
    pen.fill();
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen */
  function drawTracks(pen) {
    const [colour, ink, muted] = [frameColour(), themed("frame-text"), themed("muted")];
    for (const { activity, calls, top, callsTop } of tracks) {
      pen.fillStyle = muted;
      pen.globalAlpha = 0.5;
      activity.forEach((count, bin) => {
        const [left, right] = [bin, bin + 1]
          .map((edge) => Math.round(xOf(edge * data.activityBin)));
        pen.fillRect(left, top + CPU, right - left, -CPU * Math.min(count / samplesInBusyBin, 1));
      });
      pen.globalAlpha = 1;
      const lastColumns = new Array(DEPTH_LIMIT).fill(-1);
      for (const { start, end, id, depth } of calls) {
        if (end < from || start > to) continue;
        const x = xOf(Math.max(start, from));
        const width = xOf(Math.min(end, to)) - x;
        // Thousands of calls can fall in one column of pixels, and one of them is enough.
        if (width < 1 && Math.floor(x) === lastColumns[depth]) continue;
        lastColumns[depth] = Math.floor(x);
        drawFrame(pen, id, { x, y: top + callsTop + depth * ROW, width, fill: colour(id), ink });
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} height */
  function drawLabels(pen, height) {
    pen.clearRect(0, 0, GUTTER, height);
    pen.fillStyle = themed("text");
    for (const { name, top } of tracks) pen.fillText(name, 0, top + 11, GUTTER - 10);
    if (!resident.length) return;
    pen.fillText("Resident memory", 0, AXIS + 11);
    pen.fillStyle = themed("muted");
    pen.fillText(`peak ${quantity(data.run.residentPeak, BYTES)}`, 0, AXIS + 26);
  }

  function draw() {
    const sought = search.value.trim().toLowerCase();
    const found = allTracks.filter(({ name }) => name.toLowerCase().includes(sought));
    tracks = found.slice(0, TRACK_LIMIT);
    let height = AXIS + (resident.length ? MEMORY + GAP : 0);
    for (const track of tracks) {
      track.top = height;
      height += track.height + GAP;
    }
    const pen = prepareCanvas(canvas, height);
    drawAxis(pen, height);
    if (resident.length) drawMemory(pen);
    drawTracks(pen);
    if (drag) {
      pen.fillStyle = "#8885";
      pen.fillRect(drag.from, 0, drag.to - drag.from, height);
    }
    drawLabels(pen, height);
    byId("timeline-status").textContent = [
      `${quantity(to - from, TIME)} shown`,
      found.length > TRACK_LIMIT && `the ${TRACK_LIMIT} busiest of ${found.length} threads`,
      data.timelineFloor && `calls under ${quantity(data.timelineFloor, TIME)} are left out`,
      tracks.some(({ activity }) => activity.length) && "grey is sampled CPU use",
      "drag to zoom, Shift+wheel to pan"].filter(Boolean).join(" · ");
  }

  /** @param {number} start @param {number} end */
  function zoom(start, end) {
    const span = Math.max(Math.min(end - start, data.run.duration), LEAST_SPAN);
    from = Math.max(0, Math.min(start, data.run.duration - span));
    to = from + span;
    draw();
  }

  /** @param {MouseEvent} event */
  function callAt({ offsetX, offsetY }) {
    const track = tracks.find(({ top, height }) => offsetY >= top && offsetY < top + height);
    const row = Math.floor((offsetY - track?.top - track?.callsTop) / ROW);
    return offsetX < GUTTER ? undefined : track?.calls.find(({ start, end, depth }) =>
      depth === row && start <= timeOf(offsetX + 1) && end >= timeOf(offsetX - 1));
  }

  withTooltip(canvas, (event) => {
    const call = callAt(event);
    if (call) {
      return `${functionOf(call.id).name}\n${quantity(call.duration, TIME)} ` +
        `at ${(call.start / 1e9).toFixed(6)} s ${ENDINGS[call.exit]}`;
    }
    const point = resident.filter(([time]) => time <= timeOf(event.offsetX)).pop();
    return point && event.offsetY < AXIS + MEMORY ? `${quantity(point[1], BYTES)} resident` : "";
  });
  canvas.addEventListener("pointerdown", ({ offsetX, pointerId }) => {
    drag = { from: offsetX, to: offsetX };
    canvas.setPointerCapture(pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX }) => {
    if (!drag) return;
    drag.to = offsetX;
    draw();
  });
  canvas.addEventListener("pointercancel", () => { drag = undefined; });
  canvas.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const [left, right] = [Math.min(drag.from, drag.to), Math.max(drag.from, drag.to)];
    drag = undefined;
    if (right - left > 4) zoom(timeOf(left), timeOf(right));
    else if (callAt(event)) select(callAt(event).id);
  });
  canvas.addEventListener("wheel", (event) => {
    const [centre, delta] = [timeOf(event.offsetX), event.deltaX + event.deltaY];
    const [factor, shift] = [1.003 ** delta, timeOf(delta) - timeOf(0)];
    if (event.ctrlKey) zoom(centre - (centre - from) * factor, centre + (to - centre) * factor);
    else if (event.shiftKey) zoom(from + shift, to + shift);
    else return;
    event.preventDefault();
  }, { passive: false });
  search.addEventListener("input", draw);
  byId("timeline-reset").addEventListener("click", () => zoom(0, data.run.duration));
  onRedraw(canvas, draw);
  draw();
  return zoom;
}
