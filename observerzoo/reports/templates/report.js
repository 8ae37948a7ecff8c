"use strict";

// The plotting area of a panel, in pixels.
const [LEFT, RIGHT, TOP, BOTTOM] = [46, 228, 36, 186];
const QUANTITIES = ["observed", "error", "predicted", "low", "high"];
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
  const svg = add(grid, "svg", { viewBox: "0 0 240 226", role: "img", "aria-label": panel.title });
  const [first, last] = [panel.ticks[0][0], panel.ticks.at(-1)[0]];
  const across = (x) => LEFT + 10 + (RIGHT - LEFT - 20) * (last > first ? (x - first) / (last - first) : 0.5);
  const up = (y) => BOTTOM - (BOTTOM - TOP) * Math.min(Math.max(y, 0), 1);
  const write = (x, y, text, more = {}) => add(svg, "text", { x, y, ...more }, text);
  const middle = (LEFT + RIGHT) / 2;
  write(middle, 12, panel.title);
  write(middle, 26, panel.goodness[subject]);
  write(middle, 218, panel.x);
  write(-up(0.5), 12, panel.y, { transform: "rotate(-90)" });
  add(svg, "path", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}`, fill: "none", stroke: "black" });
  for (const y of [0, 0.5, 1]) write(LEFT - 14, up(y) + 4, y);
  const room = Math.max(Math.floor(32 / panel.ticks.length), panel.joined ? 9 : 2);
  for (const [x, name] of panel.ticks) {
    add(write(across(x), BOTTOM + 15, name.length > room ? name.slice(0, room - 1) + "…" : name), "title", {}, name);
  }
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
    }
  }
}

for (const holder of document.querySelectorAll(".subject-curves")) {
  const data = JSON.parse(holder.querySelector("script").textContent);
  data.bytes = atob(data.values);
  const choice = add(add(holder, "label", {}, "The same for subject "), "select");
  for (const subject of data.subjects) add(choice, "option", {}, subject);
  const drawing = add(holder, "div");
  const key = add(holder, "p", { class: "note" }, "Points are ± a binomial standard error.");
  for (const [label, colour] of data.legend) add(key, "span", { style: `color: ${colour}` }, ` ● ${label}`);
  const draw = () => {
    drawing.replaceChildren();
    let grid, curve;
    for (const panel of data.panels) {
      if (panel.curve !== curve) [grid, curve] = [add(drawing, "div", { class: "panels" }), panel.curve];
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
