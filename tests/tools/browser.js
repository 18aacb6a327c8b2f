// Uses a page in headless Chromium and prints what it saw as JSON, for the tests to judge.
// Usage: node browser.js CHROMIUM SCENARIO TARGET [ARGUMENT...]
"use strict";

const path = require("path");
const { pathToFileURL } = require("url");
const { chromium } = require("playwright-core");

const texts = (page, selector) => page.locator(selector).allTextContents();
const colours = (page, selector) => page.locator(selector).evaluate((canvas) => {
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(pixels.data.buffer)).size;
});
const cells = (page, selector) => page.locator(selector).evaluateAll(
  (rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent.trim())));

const scenarios = {
  async report(page, file, sought) {
    await page.goto(pathToFileURL(file).href);
    const seen = {
      title: await page.textContent("h1"),
      sections: await texts(page, "section:not([hidden]) h2"),
      names: await texts(page, "#table tbody .name"),
      matches: await page.textContent("#matches"),
      headings: await texts(page, "#table th"),
      slow: await texts(page, "#slow details"),
      memory: await cells(page, "#memory-lines tbody tr"),
      facts: await page.textContent("#facts"),
      flameColours: await colours(page, "#flame-canvas"),
      timelineColours: await colours(page, "#timeline-canvas"),
    };
    await page.click("#table th >> nth=1");
    seen.sorted = await cells(page, "#table tbody tr");
    await page.locator("#table").evaluate((box) => box.scrollTo(0, box.scrollHeight));
    await page.evaluate(() => new Promise(requestAnimationFrame).then(
      () => new Promise(requestAnimationFrame)));
    seen.rowsAfterScrolling = await page.locator("#table tbody tr").count();
    if (sought) {
      await page.fill("#search", sought);
      seen.found = await texts(page, "#table tbody .name");
      await page.click("#table tbody tr");
      seen.callers = await cells(page, "#function .panels .scroll >> nth=0 >> tbody tr");
      seen.callees = await cells(page, "#function .panels .scroll >> nth=1 >> tbody tr");
      seen.source = await cells(page, "#function .source tbody tr");
      seen.bars = await page.locator(".histogram i").count();

      await page.click("#flame-canvas", { position: { x: 3, y: 27 } });
      seen.flameStatus = await page.textContent("#flame-status");
      seen.spans = [await page.textContent("#timeline-status")];
      await page.dragAndDrop("#timeline-canvas", "#timeline-canvas",
        { sourcePosition: { x: 400, y: 10 }, targetPosition: { x: 500, y: 10 } });
      seen.spans.push(await page.textContent("#timeline-status"));
    }
    for (const button of await page.locator(".choices button").all()) await button.click();
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    seen.light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html.dark");
    seen.dark = await background();
    return seen;
  },

  async flame(page, file, sought) {
    await page.goto(pathToFileURL(file).href);
    const frame = page.locator(".view >> nth=0 >> svg", { hasText: sought }).first();
    const seen = { tabs: await texts(page, ".tab"), widths: [await frame.getAttribute("width")] };
    await frame.dispatchEvent("click");
    seen.widths.push(await frame.getAttribute("width"));
    page.once("dialog", (dialog) => dialog.accept(sought));
    await page.click("#search");
    seen.marked = await texts(page, ".match text");
    await page.locator(".tab").last().click();
    seen.shown = await page.locator(".view").evaluateAll(
      (views) => views.map((view) => view.getAttribute("display")));
    return seen;
  },

  // speedscope draws on a canvas, but its "sandwich" view is a table.
  async speedscope(page, file) {
    const home = path.dirname(require.resolve("speedscope/package.json"));
    await page.goto(pathToFileURL(path.join(home, "dist/release/index.html")).href);
    await page.setInputFiles("input[type=file]", file);
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    await page.locator("tr:visible >> nth=1").waitFor();
    return { rows: await cells(page, "tr:visible") };
  },

  async snakeviz(page, address) {
    await page.goto(address);
    await page.locator("#chart svg rect").first().waitFor({ state: "attached" });
    return {
      rows: await cells(page, "#pstats-table tbody tr"),
      boxes: await page.locator("#chart svg rect").count(),
    };
  },
};

async function main([executablePath, scenario, ...rest]) {
  const browser = await chromium.launch({
    executablePath, args: ["--disable-quic", "--enable-unsafe-swiftshader"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(30000);
    const [errors, outside] = [[], []];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.route((url) => url.protocol.startsWith("http") && url.hostname !== "127.0.0.1",
      (route) => outside.push(route.request().url()) && route.abort());
    const seen = await scenarios[scenario](page, ...rest);
    const hacked = await page.evaluate(() => "hacked" in window || document.images?.length > 0);
    console.log(JSON.stringify({ ...seen, errors, outside, hacked }));
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
