const data = JSON.parse(document.getElementById("data").textContent);
const SIGNS = { identical: "=", rounding: "≈", unchecked: "?", different: "≠" };
const MARKS = { "+": "added", "-": "removed" };
const CONTEXT = 3; // unchanged ops shown around a change
const ROW_MARGINS = 12; // characters of a row for its signs and gaps
const SHORT = 45; // a listing of no more rows is never folded

// The diff covers the steps after `start` up to `end`. The cursor follows its tensor.
const state = { start: 0, end: 0, cursor: data.rows[0], folded: true, view: "IR" };
let displayed = [];

// Strings become text nodes, so nothing from a model is ever markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter((child) => child));
  return element;
}
const span = (className, ...children) => make("span", className, ...children);
const fill = (id, children) => document.getElementById(id).replaceChildren(...children.filter(Boolean));
const breakable = (name) => name.split(/(?<=_)/).flatMap((word) => [word, make("wbr", "")]);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function row(className, click, ...children) {
  const element = make("div", `row ${className}`, ...children);
  element.onclick = click;
  return element;
}

function button(text, click, chosen = false) {
  return Object.assign(make("button", chosen ? "chosen" : "", text), { onclick: click });
}

const exists = (item, step) => item.added_at <= step && step < (item.removed_at ?? Infinity);
const comparing = () => state.view === "comparison";
const stageNumber = () => data.stages.findIndex((stage) => state.end <= stage.end);
const stepsOf = (range) => data.steps.slice(range.start, range.end);
const worst = (steps) =>
  Object.keys(SIGNS).findLast((outcome) => steps.some((s) => s.verdict.outcome === outcome));
const verdictSpan = (verdict, prefix) =>
  span(verdict.outcome, `${prefix} ${verdict.outcome}${verdict.detail && `: ${verdict.detail}`}`);

function show(start, end, view = comparing() ? "IR" : state.view) {
  Object.assign(state, { start, end, view });
  history.replaceState(null, "", `#${start}-${end}${view === "graph" ? "-graph" : ""}`);
  draw();
  document.querySelector("#listing :is(.added, .removed, .changed)")?.scrollIntoView({ block: "center" });
}

function drawPasses() {
  const entries = data.stages.flatMap((stage, number) => {
    const open = number === stageNumber();
    const whole = state.start === stage.start && state.end === stage.end;
    const outcome = worst(stepsOf(stage));
    const own = row(
      open && whole ? "here" : "",
      () => show(stage.start, stage.end),
      span(outcome, SIGNS[outcome] ?? " "),
      span("wide", ...breakable(stage.name)),
      span("dim", `${stage.ops}`),
    );
    const steps = open && stage.end - stage.start > 1 ? stepsOf(stage) : [];
    const nested = steps.map((step, index) => {
      const end = stage.start + index + 1;
      return row(
        `nested ${!whole && end === state.end ? "here" : ""}`,
        () => show(end - 1, end),
        span(step.verdict.outcome, SIGNS[step.verdict.outcome]),
        span("wide dim", ...breakable(`${index + 1} ${step.rule}`)),
      );
    });
    return [own, ...nested];
  });
  const outcome = data.comparison?.verdict.outcome;
  const comparison =
    outcome &&
    row("apart", compare, span(outcome, SIGNS[outcome]), "comparison");
  fill("passes", [...entries, comparison]);
}

function drawNote() {
  const stage = data.stages[stageNumber()];
  const steps = stepsOf(state);
  const failures = data.failures.map((text) => make("p", "different", text));
  const counts = Object.keys(SIGNS)
    .map((outcome) => [outcome, steps.filter((step) => step.verdict.outcome === outcome).length])
    .filter(([, count]) => count)
    .map(([outcome, count]) => span(outcome, `${SIGNS[outcome]} ${count} ${outcome}  `));
  const [about, verdicts] =
    steps.length === 1
      ? [steps[0].why, [verdictSpan(steps[0].verdict, SIGNS[steps[0].verdict.outcome])]]
      : [stage.about, counts];
  const opening = !data.steps.length ? ["The original model. No pass changes it."] : [`The original model. Press ] or click a pass to see its ${counted(data.steps.length, "rewrite")}.`];
  const lines = steps.length ? [[about], verdicts] : [opening];
  fill("note", [...lines.map((line) => make("p", "", ...line)), ...(steps.length ? [] : failures)]);
  const whole = state.end === stage.end;
  const place = `pass ${stageNumber()}/${data.stages.length - 1}`;
  const within = `rewrite ${state.end - stage.start}/${stage.end - stage.start}`;
  const ops = state.end ? `${data.stages[0].ops} → ${stage.ops} ops` : counted(stage.ops, "op");
  fill("place", [`${place} · ${whole ? ops : within}`]);
  fill("outputs", [whole && stage.outputs && verdictSpan(stage.outputs, "outputs")]);
}

function diffRows() {
  const lineages = (step) => new Set(data.rows.filter((r) => exists(r, step)).map((r) => r.lineage));
  const [before, after] = [lineages(state.start), lineages(state.end)];
  return data.rows.flatMap((item) => {
    if (!exists(item, state.end)) {
      return exists(item, state.start) && !after.has(item.lineage) ? [{ item, mark: "-" }] : [];
    }
    return [{ item, mark: exists(item, state.start) ? " " : before.has(item.lineage) ? "~" : "+" }];
  });
}

function followCursor() {
  displayed = diffRows();
  const same = displayed.filter(({ item }) => item.id === state.cursor?.id);
  const stays = same.find(({ item }) => item === state.cursor) ?? same.find(({ mark }) => mark !== "-");
  state.cursor = (stays ?? same[0] ?? displayed.find(({ mark }) => mark !== " ") ?? displayed[0])?.item;
}

function drawListing() {
  const folds = state.folded && state.end && displayed.length > SHORT;
  const near = (index) =>
    displayed.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some(({ mark }) => mark !== " ");
  const several = displayed.some(({ item }) => item.graph !== displayed[0].item.graph);
  const listing = document.getElementById("listing");
  const typeWidth = Math.min(displayed.reduce((most, { item }) => Math.max(most, item.type.length), 0), 26) + 1;
  const room = listing.clientWidth / CELL.x - typeWidth - ROW_MARGINS;
  listing.style.setProperty("--type", `${typeWidth}ch`);
  const elements = [];
  let hidden = 0;
  const closeFold = () => {
    const text = `  ⋯ ${counted(hidden, "unchanged row")}`;
    if (hidden) elements.push(row("dim", KEYS.z, text));
    hidden = 0;
  };
  displayed.forEach(({ item, mark }, index) => {
    if (several && item.graph !== displayed[index - 1]?.item.graph) {
      closeFold();
      elements.push(make("h2", "", `@${item.graph} ${data.graphs[item.graph] ?? ""}`));
    }
    if (folds && !near(index) && item !== state.cursor) {
      hidden += 1;
      return;
    }
    closeFold();
    elements.push(opRow(item, mark, room));
  });
  closeFold();
  fill("listing", elements);
}

// The name is left out if it would not fit in `room` characters; the tensor's pane has it.
function opRow(item, mark, room) {
  const length = item.line.reduce((sum, [text]) => sum + text.length, item.short.length);
  const kind = mark === " " ? "" : (MARKS[mark] ?? "changed");
  return row(
    `${kind} ${item === state.cursor ? "here" : ""}`,
    () => select(item),
    span("", mark),
    span("wide", ...item.line.map(([text, role]) => span(role, text)), length <= room && span("name", item.short)),
    item.problem && span("different", "!"),
    span("type", item.type),
    span("dim", item.remarks.length ? "◦" : " "),
  );
}

function drawTensor() {
  const item = state.cursor;
  if (!item) return;
  const [step, card] = item.cards.findLast(([at]) => at <= state.end) ?? item.cards[0] ?? [];
  const parts = [make("h2", "", span("value", item.id), ` ${item.name}`)];
  parts.push(item.problem && make("p", "different", item.problem));
  if (card) {
    const stage = data.stages.find(({ end }) => end === step);
    parts.push(...cardParts(card));
    parts.push(make("p", "dim", step ? `Computed after ${stage.name}.` : "Computed in the original model."));
  } else if (item.id) {
    parts.push(make("p", "dim", "This op exists only within a pass, so its tensor is not in the report."));
  }
  if (item.remarks.length) {
    parts.push(make("h2", "", "Why no rule matched"), ...item.remarks.map((text) => make("p", "", text)));
  }
  fill("tensor", parts);
}

function cardParts(card) {
  if (card.error) return [make("p", "different", card.error)];
  const facts = card.facts.flatMap(([label, text]) => [make("dt", "", label), make("dd", "", text)]);
  if (!card.image) return [make("dl", "", ...facts)];
  const bars = card.bars.map((percent) => {
    const bar = make("div", "");
    bar.style.height = `${percent}%`;
    return bar;
  });
  const image = make("img", card.is_photo ? "photo" : "");
  Object.assign(image, { src: `data:image/png;base64,${card.image}`, alt: card.is_photo ? "the input" : "heat map" });
  const histogram = bars.length && make("div", "bars", ...bars);
  if (card.is_photo) return [image, make("dl", "", ...facts), histogram];
  return [make("dl", "", ...facts), histogram, make("p", "dim", card.plane), image];
}

function drawComparison() {
  const { title, verdict, headings, pairs, lists, axis } = data.comparison;
  fill("note", [make("p", verdict.outcome, verdict.detail), make("p", "dim", title)]);
  displayed = diffRows().filter(({ item }) => pairs.some(({ id }) => id === item.id));
  const pick = (id) => () => select(displayed.find(({ item }) => item.id === id)?.item);
  const columns = pairs.map((pair) => {
    const [total, added] = pair.heights.map((percent, index) => {
      const bar = make("div", index ? `own ${pair.outcome}` : "total");
      bar.style.height = `${percent}%`;
      return bar;
    });
    const column = make("div", pair.id === state.cursor?.id ? "here" : "", total, added);
    return Object.assign(column, { title: pair.cells[0], onclick: pick(pair.id) });
  });
  const lines = pairs.map((pair) => {
    const cells = [...pair.cells.map((text) => make("td", "", text)), make("td", pair.outcome, pair.outcome)];
    const line = make("tr", pair.id === state.cursor?.id ? "here" : "", ...cells);
    return Object.assign(line, { onclick: pick(pair.id) });
  });
  const heading = make("tr", "", ...headings.map((text) => make("th", "", text)));
  fill("listing", [
    make("p", "dim", "Error by depth, as SQNR; taller is worse. Pale: in total. Solid: added by the op."),
    make("div", "chart", make("div", "axis", ...axis.map((text) => span("dim", text))), make("div", "depth", ...columns)),
    make("table", "", heading, ...lines),
    ...lists.flatMap(([name, texts]) => [make("h2", "", name), ...texts.map((t) => make("p", "", t))]),
  ]);
}

function draw() {
  drawPasses();
  drawNote();
  const views = { IR: drawListing, graph: drawGraph, ...(data.comparison && { comparison: drawComparison }) };
  const choose = (view) => (view === "comparison" ? compare : () => show(state.start, state.end, view));
  fill("views", Object.keys(views).map((view) => button(view, choose(view), view === state.view)));
  document.body.dataset.view = state.view;
  followCursor();
  views[state.view]();
  drawTensor();
  document.querySelector("#passes .here")?.scrollIntoView({ block: "nearest" });
}

function select(item) {
  state.cursor = item ?? state.cursor;
  draw();
  document.querySelector("#listing .here")?.scrollIntoView({ block: "nearest" });
}

function stepPass(direction) {
  const number = stageNumber();
  const finishing = direction > 0 && state.end < data.stages[number].end;
  const stage = data.stages[finishing ? number : number + direction];
  if (stage) show(stage.start, stage.end);
}

function stepRewrite(direction) {
  const into = direction > 0 ? state.start + 1 : state.end;
  const end = state.end - state.start > 1 ? into : state.end + direction;
  if (end >= 0 && end <= data.steps.length) show(Math.max(end - 1, 0), end);
}

function compare() {
  Object.assign(state, { start: 0, end: 0, view: "comparison" });
  select(data.rows.find((item) => item.id === data.comparison.first && !item.added_at));
}

const move = (rows) => select(displayed[displayed.findIndex(({ item }) => item === state.cursor) + rows]?.item);

const KEYS = {
  "]": () => stepPass(+1),
  "[": () => stepPass(-1),
  ".": () => stepRewrite(+1),
  ",": () => stepRewrite(-1),
  j: () => move(+1),
  k: () => move(-1),
  v: () => show(state.start, state.end, state.view === "graph" ? "IR" : "graph"),
  d: () => data.comparison && (comparing() ? show(0, 0) : compare()),
  z: () => {
    state.folded = !state.folded;
    select();
  },
};

const ALIASES = { ArrowDown: "j", ArrowUp: "k", ArrowLeft: "h", ArrowRight: "l", "=": "+" };
const actionOf = (key) => (state.view === "graph" && GRAPH_KEYS[key]) || KEYS[key];

document.onkeydown = (event) => {
  const action = actionOf(ALIASES[event.key] ?? event.key);
  // AltGr, which types brackets on many keyboards, comes as Ctrl with Alt.
  if (!action || event.metaKey || (event.ctrlKey && !event.altKey)) return;
  event.preventDefault();
  action();
};
for (const each of document.querySelectorAll("button")) each.onclick = () => actionOf(each.dataset.key)();

document.title = `${data.model} · onetui`;
fill("model", [data.model]);
fill("inputs", [`input: ${[...new Set(data.inputs)].join("; ") || "none"}`]);
const [start, end] = location.hash.slice(1).split("-", 2).map(Number);
if (location.hash.endsWith("graph")) state.view = "graph";
if (start >= 0 && start <= end && end <= data.steps.length) show(start, end);
else if (data.comparison) compare();
else draw();
