// Draws the picture that views/graphs.py describes.

import { Graph, layout } from "../vendor/dagre/dagre.js";
import { iconUrl, svg } from "./dom.js";
import { route } from "./graph-edges.js";

const TERMINALS = { __start__: "start", __end__: "end" };
const TONE_ICONS = { ok: "check", failed: "circle-x", warn: "circle-alert", running: "loader-circle" };
const TONE_WORDS = { ok: "ok", failed: "failed", warn: "needs attention", running: "running", idle: "not reached" };
const LINE = 17;
const SMALLEST_SCALE = 0.75;

const ruler = document.createElement("canvas").getContext("2d");
const idOf = (path) => JSON.stringify(path);
const nameOf = (node) => node.path.at(-1);
const terminal = (node) => Object.hasOwn(TERMINALS, nameOf(node)) && TERMINALS[nameOf(node)];
const visits = (node) => (node.count > 1 ? ` ×${node.count.toLocaleString("en")}` : "");

function caption(node) {
  const characters = [...nameOf(node)];
  return characters.length > 28 ? `${characters.slice(0, 27).join("")}…` : nameOf(node);
}

function measure(node, family) {
  if (terminal(node)) return { width: 12, height: 12 };
  ruler.font = `600 13px ${family}`;
  const title = ruler.measureText(caption(node) + visits(node)).width + (TONE_ICONS[node.tone] ? 19 : 0);
  ruler.font = `12px ${family}`;
  const widest = Math.max(title, ...node.notes.map((note) => ruler.measureText(note).width));
  return { width: widest + 22, height: 30 + node.notes.length * LINE };
}

function arrange(picture, rankdir, family) {
  const graph = new Graph({ compound: true, multigraph: true });
  const grouped = picture.nodes.some((node) => node.group);
  const gap = picture.nodes.some((node) => node.notes.length) ? 64 : 44;
  // Around a group dagre adds empty ranks, and its title needs room above the nodes in it.
  graph.setGraph({ rankdir, nodesep: grouped ? 34 : 18, edgesep: grouped ? 22 : 12, ranksep: grouped ? gap / 2 : gap, marginx: 16, marginy: 18 });
  for (const node of picture.nodes) {
    graph.setNode(idOf(node.path), node.group ? {} : measure(node, family));
    if (node.path.length > 1) graph.setParent(idOf(node.path), idOf(node.path.slice(0, -1)));
  }
  picture.edges.forEach((edge, index) => {
    graph.setEdge(idOf(edge.source), idOf(edge.target), { weight: edge.conditional ? 1 : 3 }, String(index));
  });
  layout(graph);
  return graph;
}

function drawEdge(edge, path, frame) {
  const state = edge.taken === null ? (edge.conditional ? "dashed" : "") : edge.taken ? "taken" : "dashed untaken";
  const marker = `url(#${frame.id}-arrow${edge.taken ? "-taken" : ""})`;
  return svg("path", { class: `graph-edge ${state}`, d: path, "marker-end": marker });
}

function drawNode(node, { x, y, width, height }, frame) {
  if (terminal(node)) {
    return svg("circle", { class: `graph-terminal ${terminal(node)}`, cx: x, cy: y, r: 5 }, svg("title", {}, terminal(node)));
  }
  const mark = TONE_ICONS[node.tone];
  const baseline = node.group ? 14 : 19.5;
  const classes = ["graph-node", node.tone, node.group && "group", node.selected && "selected", ...node.flags.map((flag) => `flag-${flag}`)];
  const label = [nameOf(node) + visits(node), TONE_WORDS[node.tone], ...node.notes].filter(Boolean).join(", ");
  const shape = svg(
    node.href ? "a" : "g",
    {
      class: classes.filter(Boolean).join(" "),
      transform: `translate(${x - width / 2} ${y - height / 2})`,
      href: node.href,
      role: node.href ? null : node.button ? "button" : "img",
      tabindex: node.button ? 0 : null,
      "aria-label": label,
      "data-node": idOf(node.path),
    },
    svg("title", {}, label),
    svg("rect", { width, height, rx: 7 }),
    mark && svg("use", { href: iconUrl(mark), x: 9, y: baseline - 11.5, width: 14, height: 14 }),
    svg("text", { class: "name", x: mark ? 28 : 11, y: baseline }, caption(node), svg("tspan", { class: "visits" }, visits(node))),
    ...(node.group ? [] : node.notes).map((note, line) => svg("text", { class: "note", x: 11, y: baseline + LINE * (line + 1) }, note)),
    node.flags.includes("before") && svg("circle", { class: "graph-breakpoint", cx: 0, cy: 2, r: 6 }),
    node.flags.includes("after") && svg("circle", { class: "graph-breakpoint", cx: width, cy: 2, r: 6 }),
  );
  if (node.button) {
    const announce = () => frame.dispatchEvent(new CustomEvent("graph:node", { bubbles: true, detail: { ...node, element: shape } }));
    shape.addEventListener("click", announce);
    shape.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      announce();
    });
  }
  return shape;
}

function arrow(id, state) {
  return svg(
    "marker",
    { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
    svg("path", { class: `graph-arrow ${state}`, d: "M0,0.5 L8,4 L0,7.5 Z" }),
  );
}

function draw(frame) {
  const picture = JSON.parse(frame.dataset.graph);
  if (!picture.nodes.length) return () => {};
  const family = getComputedStyle(frame).fontFamily;
  const fit = (graph) => Math.min(1, frame.clientWidth / graph.graph().width, frame.clientHeight / graph.graph().height);

  let graph = arrange(picture, "LR", family);
  if (fit(graph) < 0.9) {
    const upright = arrange(picture, "TB", family);
    if (fit(upright) > 1.15 * fit(graph)) graph = upright;
  }

  const { width, height } = graph.graph();
  const nodes = (groups) => picture.nodes.filter((node) => node.group === groups).map((node) => drawNode(node, graph.node(idOf(node.path)), frame));
  const paths = route(graph, picture.edges.map((edge, index) => ({ v: idOf(edge.source), w: idOf(edge.target), name: String(index) })));
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    svg("defs", {}, arrow(`${frame.id}-arrow`, ""), arrow(`${frame.id}-arrow-taken`, "taken")),
    ...nodes(true),
    ...picture.edges.map((edge, index) => drawEdge(edge, paths[index], frame)),
    ...nodes(false),
  );
  const resize = () => {
    const scale = Math.max(SMALLEST_SCALE, fit(graph));
    drawing.setAttribute("width", Math.floor(width * scale));
    drawing.setAttribute("height", Math.floor(height * scale));
  };
  resize();
  frame.replaceChildren(drawing);
  frame.dispatchEvent(new Event("graph:drawn", { bubbles: true }));
  return resize;
}

/** Draws the frame's picture now, and again whenever its data-graph attribute changes. */
export function show(frame) {
  let resize = draw(frame);
  new MutationObserver(() => (resize = draw(frame))).observe(frame, { attributeFilter: ["data-graph"] });
  new ResizeObserver(() => requestAnimationFrame(() => resize())).observe(frame, { box: "border-box" });
}
