import untypedDagre from '@dagrejs/dagre';
import type { LifecycleOutline } from '../operations/wire.js';
import { listStates, withTextStates, type MoveTable } from '../rules/machines.js';
import type { State } from '../schema/rule.js';

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  viewBox: string;
  width: number;
  nodes: (Point & { name: string; title: string; width: number })[];
  edges: { from: string; to: string; points: Point[] }[];
}

interface Graph {
  setGraph(options: object): Graph;
  setNode(id: string, node: object): Graph;
  setEdge(from: string, to: string, edge: object): Graph;
}

// Its own declarations do not resolve as an ES module.
const dagre = untypedDagre as unknown as { graphlib: { Graph: new () => Graph }; layout(graph: Graph): void };

export const HEIGHT = 30;
const CHARACTER_WIDTH = 7;
const PADDING = 24;
const MARGIN = 4;

/** What is drawn of a lifecycle or a machine. */
interface Outline {
  readonly states: readonly { name: string; title: string }[];
  readonly moves: readonly { from: string; to: string }[];
}

export function toOutline(lifecycle: LifecycleOutline | MoveTable<State>): Outline {
  if ('states' in lifecycle) {
    const moves = lifecycle.transitions.flatMap((transition) =>
      transition.from.flatMap((from) => transition.to.map((to) => ({ from, to }))),
    );
    const retired = lifecycle.states.filter((state) => state.retired).map(({ name }) => name);
    const possible = moves.filter(({ from, to }) => from === to || !retired.includes(to));
    return { states: lifecycle.states, moves: possible };
  }
  const machine = withTextStates(lifecycle);
  return {
    states: listStates(machine).map((name) => ({ name, title: name })),
    moves: Object.entries(machine.transitions).flatMap(([from, targets]) =>
      targets.map((to) => ({ from, to })),
    ),
  };
}

export function layOut({ states, moves }: Outline, direction: string): Layout {
  // The layout keeps its nodes in plain objects, where a state such as `constructor` could not be a key.
  const id = (name: string): string => `n${states.findIndex((state) => state.name === name)}`;
  const nodes = states.map(({ name, title }) => {
    const width = title.length * CHARACTER_WIDTH + PADDING;
    return { name, title, width, height: HEIGHT, x: 0, y: 0 };
  });
  const edgesByEnds = new Map<string, Layout['edges'][number]>();
  for (const { from, to } of moves) {
    if (from !== to) edgesByEnds.set(id(from) + id(to), { from, to, points: [] });
  }
  const edges = [...edgesByEnds.values()];

  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: direction,
    nodesep: 18,
    ranksep: 34,
    edgesep: 10,
  });
  for (const node of nodes) graph.setNode(id(node.name), node);
  for (const edge of edges) graph.setEdge(id(edge.from), id(edge.to), edge);
  dagre.layout(graph);
  return { ...measure(nodes, edges), nodes, edges };
}

/** The size that the layout reports leaves out the edges that swing wide, so the drawing is measured here. */
function measure(nodes: Layout['nodes'], edges: Layout['edges']): Pick<Layout, 'viewBox' | 'width'> {
  const corners = nodes.flatMap(({ x, y, width }) =>
    [-0.5, 0.5].map((side) => ({ x: x + side * width, y: y + side * HEIGHT })),
  );
  const points: Point[] = [...corners, ...edges.flatMap((edge) => edge.points)];
  const span = (axis: keyof Point): [start: number, length: number] => {
    const start = points.reduce((least, point) => Math.min(least, point[axis]), 0) - MARGIN;
    const end = points.reduce((most, point) => Math.max(most, point[axis]), 0) + MARGIN;
    return [start, end - start];
  };
  const [left, width] = span('x');
  const [top, height] = span('y');
  return { viewBox: `${left} ${top} ${width} ${height}`, width };
}
