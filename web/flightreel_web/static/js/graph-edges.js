// Turns dagre's corner points into curves that leave and enter nodes in the direction of the flow.

const LARGEST_PORT_GAP = 9;

/** A curve that starts and ends on the outer points and bends towards the others. */
function curve([first, ...rest]) {
  const turns = rest.slice(0, -1).map((point, index) => {
    const next = rest[index + 1];
    const end = index === rest.length - 2 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });
  return `M${first.x},${first.y} ${turns.join(" ")}`;
}

function loop({ x, y, height }) {
  const top = y - height / 2;
  return `M${x - 9},${top} C${x - 16},${top - 20} ${x + 16},${top - 20} ${x + 9},${top}`;
}

/** An SVG path for each edge of a graph that has been laid out. */
export function route(graph, edges) {
  const [along, across, length, breadth] = graph.graph().rankdir === "LR" ? ["x", "y", "width", "height"] : ["y", "x", "height", "width"];
  const sides = new Map();

  function attach(id, towards) {
    const node = graph.node(id);
    const direction = towards[along] < node[along] ? -1 : 1;
    const port = { node, direction, towards, [along]: node[along] + (direction * node[length]) / 2 };
    const side = `${direction}${id}`;
    sides.set(side, [...(sides.get(side) ?? []), port]);
    return port;
  }

  const routes = edges.map((edge) => {
    if (edge.v === edge.w) return null;
    const corners = graph.edge(edge).points.slice(1, -1);
    return { corners, from: attach(edge.v, corners[0]), to: attach(edge.w, corners.at(-1)) };
  });

  // Edges on one side of a node are spread out in the order that they arrive, so that none cross there.
  for (const ports of sides.values()) {
    ports.sort((one, other) => one.towards[across] - other.towards[across]);
    const { node } = ports[0];
    const gap = Math.min(LARGEST_PORT_GAP, (node[breadth] - 12) / Math.max(1, ports.length - 1));
    ports.forEach((port, index) => (port[across] = node[across] + (index - (ports.length - 1) / 2) * gap));
  }

  return routes.map((found, index) => {
    if (!found) return loop(graph.node(edges[index].v));
    const { corners, from, to } = found;
    // Neighbouring edges turn one after the other, like lanes, so that they stay apart on a slope.
    const lane = (from[across] - from.node[across] + to[across] - to.node[across]) / 2;
    const shift = corners.length > 1 ? 0 : -lane * Math.sign(to[across] - from[across]) * from.direction;
    const lead = (port) => ({ [along]: port.towards[along] + shift + port.direction * 2, [across]: port[across] });
    return curve([from, lead(from), ...(corners.length > 1 ? corners : []), lead(to), to]);
  });
}
