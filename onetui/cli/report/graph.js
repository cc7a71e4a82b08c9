"use strict";
// Draws the sheets of drawings.py as SVG. Their unit is a character cell.
const CELL = { x: 8, y: 15 };
const MODES = ["changes", "time", "error", "placement"];
const ZOOM = { least: 0.05, readable: 0.9, most: 3, step: 1.25 };

// `depth` counts the blocks that are open around the cursor. `sheet` is the one on screen.
const graph = { mode: MODES[0], depth: 0, sheet: null, x: 0, y: 0, scale: 1 };

function svg(tag, attributes, ...children) {
  // The page holds no URL, so the namespace comes from the element that the parser made.
  const element = document.createElementNS(document.getElementById("drawing").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

const part = (number) => data.drawings.parts[number];
const holds = ({ rows }, row) => rows[0] <= row && row < rows[1];
const pixel = ([x, y]) => [(x + 0.5) * CELL.x, (y + 0.5) * CELL.y];
const passEnd = () => data.stages[stageNumber()].end;
const cursorRow = () => data.rows.indexOf(state.cursor);
const cursorBox = () => graph.sheet?.boxes.findIndex((box) => box.kind !== "elsewhere" && holds(box, cursorRow())) ?? -1;

function goTo(box, depth = graph.depth) {
  graph.depth = depth;
  select(data.rows.slice(...box.rows).find((item) => exists(item, passEnd())));
}

function enterGraph(id) {
  graph.depth = 0;
  select(data.rows.find((item) => item.graph === id && exists(item, passEnd())));
}

function openBox(box) {
  if (box?.kind === "block") {
    graph.depth += 1;
    if (holds(box, cursorRow())) select();
    else goTo(box);
  } else if (box?.calls) enterGraph(box.calls[0]);
}

function closeBlock(depth) {
  if (depth < 0) return enterGraph(data.rows[0].graph);
  graph.depth = depth;
  select();
}

function colourBy(mode) {
  graph.mode = mode;
  draw();
}

// Returns the sheet that has the cursor, as deep as the user has opened blocks.
function findSheet(version) {
  const row = cursorRow();
  const sheets = version.sheets.map(part);
  const around = sheets.filter((sheet) => sheet.path.length <= graph.depth && holds(sheet, row));
  const top = sheets.filter((sheet) => !sheet.path.length);
  return around.at(-1) ?? top.findLast((sheet) => sheet.rows[0] <= row) ?? top[0];
}

function edgePath(points) {
  const corners = points.map(pixel);
  const [x, y] = corners.at(-1);
  corners[corners.length - 1] = [x, y - 6];
  const towards = ([x, y], [toX, toY]) => {
    const step = (from, to) => from + Math.sign(to - from) * Math.min(Math.abs(to - from) / 2, 6);
    return `${step(x, toX)} ${step(y, toY)}`;
  };
  const bends = corners
    .slice(1, -1)
    .map((corner, at) => `L${towards(corner, corners[at])}Q${corner} ${towards(corner, corners[at + 2])}`);
  return [
    svg("path", { class: "line", d: `M${corners[0]}${bends.join("")}L${corners.at(-1)}` }),
    svg("path", { class: "arrow", d: `M${x} ${y}l-3.5 -7h7z` }),
  ];
}

function edgeElement([source, targets, text], [paths, label], here) {
  const [x, y] = pixel(label ?? [0, 0]);
  return svg(
    "g",
    { class: `edge ${source === here || targets.includes(here) ? "here" : ""}` },
    svg("title", {}, text),
    ...paths.flatMap(edgePath),
    label && svg("text", { x: x - CELL.x, y: y + 1 }, text),
  );
}

function boxElement(box, [left, top, columns, rows], here) {
  const [x, y] = pixel([left, top]);
  const [width, height] = [(columns - 1) * CELL.x, (rows - 1) * CELL.y];
  const [reading, level] = box.readings?.[graph.mode] ?? [];
  const piece = (className, text) => text && svg("tspan", { class: className }, text);
  const lines = [
    [piece("mark", box.mark && `${box.mark} `), piece("title", box.title), piece("detail", ` ${box.detail}`)],
    box.change && [piece("change", box.change)],
    reading && [piece("reading", reading)],
  ].filter(Boolean);
  const texts = lines.map((pieces, at) =>
    svg("text", { x: x + width / 2, y: y + height / 2 + 4 + (at - (lines.length - 1) / 2) * 13 }, ...pieces),
  );
  const marked = graph.mode === MODES[0] && box.mark && (MARKS[box.mark] ?? "changed");
  const element = svg(
    "g",
    { class: `box kind-${box.kind} ${level ?? (marked || "")} ${here ? "here" : ""}` },
    box.kind === "block" && svg("rect", { x: x + 3, y: y + 3, width, height, rx: 5 }),
    svg("rect", { x, y, width, height, rx: ["input", "output"].includes(box.kind) ? 15 : 5 }),
    ...texts,
  );
  element.onclick = () => (box.kind === "block" ? openBox(box) : goTo(box));
  return element;
}

function drawGraph() {
  // A removed op has no box, so the cursor goes on to the next one.
  state.cursor = data.rows.slice(cursorRow()).find((item) => exists(item, passEnd())) ?? state.cursor;
  const version = data.drawings.versions[state.cursor?.graph]?.findLast(({ step }) => step <= passEnd());
  const [former, sheet] = [graph.sheet, version && findSheet(version)];
  graph.sheet = sheet;
  if (!sheet) return fill("sheet", []);
  graph.depth = sheet.path.length;
  const [, , frames, routes] = part(sheet.layout);
  const here = cursorBox();
  const edges = part(sheet.edges).map((edge, at) => edgeElement(edge, routes[at], here));
  fill("sheet", [
    ...edges.sort((a, b) => a.classList.contains("here") - b.classList.contains("here")),
    ...sheet.boxes.map((box, at) => boxElement(box, frames[at], at === here)),
  ]);
  drawGraphBar(version, sheet.boxes[here]);
  if (sheet.layout !== former?.layout) fit(ZOOM.readable);
  if (here >= 0) reveal(frames[here]);
}

function drawGraphBar(version, box) {
  const [id, main] = [state.cursor.graph, data.rows[0].graph];
  const names = [id === main ? "model" : `@${id}`, ...graph.sheet.path];
  fill("path", [
    id !== main && button("model", () => enterGraph(main)),
    ...names.map((name, depth) => button(name, () => closeBlock(depth), depth === graph.depth)),
    ...(box?.calls ?? []).map((callee) => button(`open @${callee}`, () => enterGraph(callee))),
  ]);
  fill("modes", MODES.map((mode) => button(mode, () => colourBy(mode), mode === graph.mode)));
  const missing = {
    changes: "+ added, ~ changed, - replaced. Click a block to open it.",
    time: "The main graph is timed as loaded and after the last pass.",
    error: "There is an error where a pass changed the graph, and in a comparison.",
    placement: "With --target, ops are placed as loaded and after the last pass.",
  };
  const whole = state.end === passEnd() ? "" : "Drawn after the whole pass. ";
  fill("meaning", [whole + (version.legends[graph.mode] ?? missing[graph.mode])]);
}

// Moving

function moveBox(dx, dy) {
  const here = cursorBox();
  if (here < 0) return graph.sheet && goTo(graph.sheet.boxes[0]);
  const centres = part(graph.sheet.layout)[2].map(([x, y, width]) => [x + width / 2, y]);
  const offset = (at) => centres[at].map((value, axis) => value - centres[here][axis]);
  const linked = part(graph.sheet.edges).flatMap(([source, targets]) =>
    source === here ? targets : targets.includes(here) ? [source] : [],
  );
  const ahead = (at) => offset(at)[0] * dx > 4 || offset(at)[1] * dy > 0;
  const isEnd = (at) => !["op", "block"].includes(graph.sheet.boxes[at].kind);
  const detour = (at) => (dy ? 2 * !linked.includes(at) + isEnd(at) : 0);
  const cost = (at) => detour(at) * 1e9 + Math.abs(offset(at)[1]) * 1e4 + Math.abs(offset(at)[0]);
  const [next] = [...centres.keys()].filter(ahead).sort((a, b) => cost(a) - cost(b));
  if (next !== undefined) goTo(graph.sheet.boxes[next]);
}

// Zoom and pan

const room = () => document.getElementById("drawing").getBoundingClientRect();

function place(x, y, scale = graph.scale) {
  Object.assign(graph, { x, y, scale });
  document.getElementById("sheet").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

function fit(least) {
  const [width, height] = pixel(part(graph.sheet.layout));
  const scale = Math.max(least, Math.min(1.1, room().width / (width + 30), room().height / (height + 30)));
  place((room().width - width * scale) / 2, Math.max((room().height - height * scale) / 2, 12), scale);
}

function reveal([left, top, columns, rows]) {
  const shifted = (offset, start, size, space) => {
    const isVisible = offset + start >= 0 && offset + start + size <= space;
    return isVisible ? offset : (space - size) / 2 - start;
  };
  const [x, y] = [CELL.x * graph.scale, CELL.y * graph.scale];
  place(shifted(graph.x, left * x, columns * x, room().width), shifted(graph.y, top * y, rows * y, room().height));
}

function zoom(factor, x = room().width / 2, y = room().height / 2) {
  const scale = Math.max(ZOOM.least, Math.min(graph.scale * factor, ZOOM.most));
  const ratio = scale / graph.scale;
  place(x - (x - graph.x) * ratio, y - (y - graph.y) * ratio, scale);
}

Object.assign(document.getElementById("drawing"), {
  onwheel(event) {
    event.preventDefault();
    // A pinch comes as a wheel with Ctrl.
    if (!event.ctrlKey && !event.metaKey) return place(graph.x - event.deltaX, graph.y - event.deltaY);
    const turn = Math.max(-20, Math.min(event.deltaY, 20));
    zoom(Math.exp(-turn / 100), event.clientX - room().left, event.clientY - room().top);
  },
  onpointermove(event) {
    if (!event.buttons) return;
    // Once captured, the pointer's release is no click on a box.
    if (Math.hypot(event.movementX, event.movementY) > 2) this.setPointerCapture(event.pointerId);
    place(graph.x + event.movementX, graph.y + event.movementY);
  },
});

const GRAPH_KEYS = {
  j: () => moveBox(0, +1),
  k: () => moveBox(0, -1),
  h: () => moveBox(-1, 0),
  l: () => moveBox(+1, 0),
  c: () => colourBy(MODES[(MODES.indexOf(graph.mode) + 1) % MODES.length]),
  "+": () => zoom(ZOOM.step),
  "-": () => zoom(1 / ZOOM.step),
  0: () => graph.sheet && fit(ZOOM.least),
  Enter: () => openBox(graph.sheet?.boxes[cursorBox()]),
  Backspace: () => closeBlock(graph.depth - 1),
};
