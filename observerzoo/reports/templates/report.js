"use strict";

// The plotting area of a panel, in pixels.
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 228, 6, 156];
const QUANTITIES = ["observed", "predicted", "low", "high", "error", "missed"];
const MISSING = 255;

// Text goes in through textContent alone, so a label can never become markup.
function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const node = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function pointsOf(data, subject, indices) {
  return indices.flatMap((index) => {
    const start = (subject * data.x.length + index) * QUANTITIES.length;
    if (data.bytes.charCodeAt(start) === MISSING) return [];
    const values = QUANTITIES.map((name, i) => [name, data.bytes.charCodeAt(start + i) / (MISSING - 1)]);
    return [{ x: data.x[index], ...Object.fromEntries(values) }];
  });
}

function drawPanel(grid, data, panel, subject) {
  const figure = add(grid, "figure");
  add(add(figure, "figcaption", {}, panel.title), "div", {}, panel.goodness[subject]);
  const plot = add(figure, "div", { class: "plot" });
  add(plot, "span", {}, panel.y);
  const svg = add(plot, "svg", { viewBox: "0 0 240 176", role: "img", "aria-label": panel.title });
  const [first, last] = [panel.ticks[0][0], panel.ticks.at(-1)[0]];
  const across = (x) => LEFT + 10 + (RIGHT - LEFT - 20) * (last > first ? (x - first) / (last - first) : 0.5);
  const up = (y) => BOTTOM - (BOTTOM - TOP) * Math.min(Math.max(y, 0), 1);
  const write = (x, y, text, more = {}) => add(svg, "text", { x, y, ...more }, text);
  add(svg, "path", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}`, fill: "none", stroke: "black" });
  for (const [i, [, name]] of panel.y_ticks.entries()) write(LEFT - 4, up(i / (panel.y_ticks.length - 1)) + 4, name, { class: "end" });
  // Names that do not fit along the axis are numbered there, and spelled out below it.
  const fits = panel.joined || panel.ticks.every(([, name]) => name.length <= 32 / panel.ticks.length);
  const step = Math.ceil(panel.ticks.length / 12);
  for (const [i, [x, name]] of panel.ticks.entries()) if (i % step === 0) write(across(x), BOTTOM + 15, fits ? name : i + 1);
  const key = panel.ticks.map(([, name], i) => `${i + 1}: ${name}`).join("; ");
  add(figure, "figcaption", {}, fits ? panel.x : `${panel.x} (${key})`);
  for (const [colour, indices] of panel.series) {
    const points = pointsOf(data, subject, indices);
    const line = (name) => points.map((point) => `${across(point.x)},${up(point[name])}`);
    const bar = (point, low, high, more) =>
      add(svg, "path", { d: `M${across(point.x)} ${up(low)}V${up(high)}`, stroke: colour, ...more });
    if (panel.joined && points.length > 1) {
      add(svg, "polygon", { points: [...line("low"), ...line("high").reverse()].join(" "), fill: colour, opacity: 0.25 });
      add(svg, "polyline", { points: line("predicted").join(" "), fill: "none", stroke: colour });
    } else {
      for (const point of points) bar(point, point.low, point.high, { "stroke-width": 12, opacity: 0.25 });
    }
    for (const point of points) {
      bar(point, point.observed - point.error, point.observed + point.error);
      add(svg, "circle", { cx: across(point.x), cy: up(point.observed), r: 2.5, fill: colour });
      if (point.missed) add(svg, "ellipse", { cx: across(point.x), cy: up(point.observed), rx: 6, ry: 6, fill: "none", stroke: "black" });
    }
  }
}

for (const holder of document.querySelectorAll(".subject-curves")) {
  const data = JSON.parse(holder.querySelector("script").textContent);
  data.bytes = atob(data.values);
  const choice = add(add(holder, "label", {}, "The same for subject "), "select");
  for (const subject of data.subjects) add(choice, "option", {}, subject);
  const drawing = add(holder, "div");
  add(holder, "p", { class: "note" }, "Points are ± a standard error over the subject's trials.");
  const draw = () => {
    drawing.replaceChildren();
    let grid, curve;
    for (const panel of data.panels) {
      if (panel.curve !== curve) {
        [grid, curve] = [add(drawing, "div", { class: "panels" }), panel.curve];
        const key = add(drawing, "p", { class: "note" });
        for (const [label, colour] of panel.legend) add(key, "span", { style: `color: ${colour}` }, ` ● ${label}`);
      }
      drawPanel(grid, data, panel, choice.selectedIndex);
    }
  };
  choice.addEventListener("change", draw);
  draw();
}

function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!target) return;
  if (target.matches("details")) target.open = true;
  target.scrollIntoView();
}
for (const link of document.querySelectorAll("nav a")) link.addEventListener("click", () => reveal(link.hash));
addEventListener("load", () => reveal(location.hash));
