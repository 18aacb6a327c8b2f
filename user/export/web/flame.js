// Zoom, search and the switch between graphs in an SVG flame graph.
"use strict";

(() => {
  /**
   * @typedef {object} Frame
   * @property {Element} element
   * @property {number} left percent of the whole graph
   * @property {number} width
   * @property {number} top
   */

  // Positions are written with five decimals.
  const ROUNDING = 1e-4;
  const LEAST_LABEL_PIXELS = 22;

  const details = document.getElementById("details");
  const search = document.getElementById("search");
  const tabs = [...document.querySelectorAll(".tab")];
  const views = [...document.querySelectorAll(".view")];
  /** @type {Frame[][]} each view's frames, a parent before its children */
  const graphs = views.map((view) => [...view.children].map((element) => ({
    element,
    left: parseFloat(element.getAttribute("x")),
    width: parseFloat(element.getAttribute("width")),
    top: parseFloat(element.getAttribute("y")),
  })));
  let frames = graphs[0];
  let sought = "";

  /** @param {Frame} outer @param {Frame} inner */
  const spans = (outer, inner) => inner.left >= outer.left - ROUNDING &&
    inner.left + inner.width <= outer.left + outer.width + ROUNDING;

  /** @param {Frame} focus */
  function zoom(focus) {
    const scale = 100 / focus.width;
    const pixels = window.innerWidth / focus.width;
    for (const frame of frames) {
      const above = frame.top < focus.top;
      const shown = above ? spans(frame, focus) : spans(focus, frame);
      const { classList } = frame.element;
      classList.toggle("hidden", !shown);
      classList.toggle("above", above);
      classList.toggle("narrow", frame.width * pixels < LEAST_LABEL_PIXELS);
      if (shown) {
        frame.element.setAttribute("x", `${above ? 0 : (frame.left - focus.left) * scale}%`);
        frame.element.setAttribute("width", `${above ? 100 : frame.width * scale}%`);
      }
    }
  }

  function highlight() {
    let matched = 0;
    let countedTo = 0;
    for (const { element, left, width } of frames) {
      const name = element.querySelector("text").textContent.toLowerCase();
      const matches = sought !== "" && name.includes(sought.toLowerCase());
      element.classList.toggle("match", matches);
      if (matches && left >= countedTo - ROUNDING) {
        matched += width;
        countedTo = left + width;
      }
    }
    search.textContent = sought ? `Search: ${sought} (${matched.toFixed(1)}%)` : "Search";
  }

  function ask() {
    sought = window.prompt("Highlight the functions whose name contains", sought) ?? sought;
    highlight();
  }

  /** @param {number} chosen */
  function choose(chosen) {
    views.forEach((view, index) => {
      view.setAttribute("display", index === chosen ? "inline" : "none");
      tabs[index].classList.toggle("chosen", index === chosen);
    });
    frames = graphs[chosen];
    zoom(frames[0]);
    highlight();
  }

  for (const frame of graphs.flat()) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseover", () => {
      details.textContent = frame.element.querySelector("title").textContent.replace("\n", ": ");
    });
  }
  tabs.forEach((tab, index) => tab.addEventListener("click", () => choose(index)));
  search.addEventListener("click", ask);
  window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      zoom(frames[0]);
    } else if (event.key === "/") {
      event.preventDefault();
      ask();
    }
  });
  document.documentElement.setAttribute("width", "100%");
  details.textContent = "Click a frame to zoom in, and the top row to zoom out.";
  choose(0);
})();
