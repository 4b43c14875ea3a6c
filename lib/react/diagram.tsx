import untypedDagre from '@dagrejs/dagre';
import { useId, useMemo, type ReactElement } from 'react';
import type { HistoryEntry, LifecycleOutline } from '../http/wire.js';
import { asState, listStates, withTextStates, type MoveTable } from '../rules/machines.js';
import type { State } from '../schema/rule.js';

export interface DiagramProps {
  /** A lifecycle as the API describes it, or a `state_machine` rule. */
  readonly lifecycle: LifecycleOutline | MoveTable<State>;
  /** The current state. */
  readonly state?: State | null;
  /** The moves that were made, which are drawn as the path taken. */
  readonly history?: readonly Pick<HistoryEntry, 'from' | 'to'>[];
  readonly direction?: 'LR' | 'TB';
}

interface Point {
  x: number;
  y: number;
}

interface Layout {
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

const HEIGHT = 30;
const CHARACTER_WIDTH = 7;
const PADDING = 24;
const MARGIN = 4;
const ACCENT = 'var(--writegate-accent, #2563eb)';

/** What is drawn of a lifecycle or a machine. */
interface Outline {
  readonly states: readonly { name: string; title: string }[];
  readonly moves: readonly { from: string; to: string }[];
}

function toOutline(lifecycle: DiagramProps['lifecycle']): Outline {
  if ('states' in lifecycle) {
    const moves = lifecycle.transitions.flatMap((transition) =>
      transition.from.flatMap((from) => transition.to.map((to) => ({ from, to }))),
    );
    return { states: lifecycle.states, moves };
  }
  const machine = withTextStates(lifecycle);
  return {
    states: listStates(machine).map((name) => ({ name, title: name })),
    moves: Object.entries(machine.transitions).flatMap(([from, targets]) =>
      targets.map((to) => ({ from, to })),
    ),
  };
}

function layOut({ states, moves }: Outline, direction: string): Layout {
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

/** A curve that rounds the corners of a route. */
function curve([first, ...rest]: Point[]): string {
  const bends = rest
    .slice(0, -1)
    .map(({ x, y }, i) => `Q${x} ${y} ${(x + rest[i + 1]!.x) / 2} ${(y + rest[i + 1]!.y) / 2}`);
  return `M${first!.x} ${first!.y}${bends.join('')}L${rest.at(-1)!.x} ${rest.at(-1)!.y}`;
}

/** A machine as SVG, with its current state and the path that led there. Set `--writegate-accent` to colour it. */
export function LifecycleDiagram({
  lifecycle,
  state,
  history = [],
  direction = 'LR',
}: DiagramProps): ReactElement {
  const { viewBox, width, nodes, edges } = useMemo(
    () => layOut(toOutline(lifecycle), direction),
    [lifecycle, direction],
  );
  const arrow = useId();
  const visited = history.flatMap(({ to }) => to ?? []);
  const label = `State diagram. Now: ${state ?? 'no state'}.${visited.length > 1 ? ` Path: ${visited.join(', ')}.` : ''}`;
  return (
    <svg
      role="img"
      aria-label={label}
      viewBox={viewBox}
      style={{ width: '100%', maxWidth: width, minWidth: 0.8 * width, fontSize: 12.5 }}
    >
      {[true, false].map((taken) => (
        <marker
          key={String(taken)}
          id={`${arrow}${taken}`}
          viewBox="0 0 8 8"
          refX="7"
          refY="4"
          markerWidth="8"
          markerHeight="8"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0 0L8 4L0 8z" fill={taken ? ACCENT : 'currentColor'} />
        </marker>
      ))}
      {edges.map(({ from, to, points }, i) => {
        const taken = history.some((entry) => entry.from === from && entry.to === to);
        const look = taken ? { stroke: ACCENT, strokeWidth: 2 } : { stroke: 'currentColor', opacity: 0.3 };
        return (
          <path
            key={i}
            d={curve(points)}
            fill="none"
            {...look}
            markerEnd={`url(#${arrow}${taken})`}
            data-taken={taken}
          />
        );
      })}
      {nodes.map(({ name, title, x, y, width: wide }) => {
        const [current, seen] = [name === asState(state), visited.includes(name)];
        return (
          <g key={name} transform={`translate(${x} ${y})`} data-state={name} data-current={current}>
            <rect
              x={-wide / 2}
              y={-HEIGHT / 2}
              width={wide}
              height={HEIGHT}
              rx={8}
              fill={current ? ACCENT : 'var(--writegate-surface, Canvas)'}
              stroke={current || seen ? ACCENT : 'currentColor'}
              strokeOpacity={current || seen ? 1 : 0.35}
            />
            <text
              textAnchor="middle"
              dominantBaseline="central"
              fill={current ? '#fff' : 'currentColor'}
              fontWeight={current ? 600 : 400}
            >
              {title}
            </text>
          </g>
        );
      })}
    </svg>
  );
}
