import untypedDagre from '@dagrejs/dagre';
import { useId, useMemo, type ReactElement } from 'react';
import type { HistoryEntry, LifecycleOutline } from '../http/wire.js';
import { listStates } from '../rules/machines.js';
import type { StateMachineRule } from '../schema/rule.js';

export interface DiagramProps {
  /** A lifecycle as the API describes it, or a `state_machine` rule. */
  readonly lifecycle: LifecycleOutline | Pick<StateMachineRule, 'transitions' | 'initialStates'>;
  /** The current state. */
  readonly state?: string | null;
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
const MARGIN = 4;
const ACCENT = 'var(--writegate-accent, #2563eb)';

function layOut(lifecycle: DiagramProps['lifecycle'], direction: string): Layout {
  const states =
    'states' in lifecycle ? lifecycle.states : listStates(lifecycle).map((name) => ({ name, title: name }));
  const moves =
    'states' in lifecycle
      ? lifecycle.transitions.flatMap(({ from, to }) =>
          from.flatMap((start) => to.map((end) => [start, end] as const)),
        )
      : Object.entries(lifecycle.transitions).flatMap(([start, to]) =>
          to.map((end) => [start, end] as const),
        );
  // The layout keeps its nodes in plain objects, so it is given numbers and not names.
  const id = (name: string): string => `n${states.findIndex((state) => state.name === name)}`;
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: direction,
    nodesep: 18,
    ranksep: 34,
    edgesep: 10,
  });
  const nodes = states.map(({ name, title }) => ({
    name,
    title,
    width: title.length * 7 + 24,
    height: HEIGHT,
    x: 0,
    y: 0,
  }));
  const edges = [
    ...new Map(
      moves
        .filter(([from, to]) => from !== to)
        .map(([from, to]) => [id(from) + id(to), { from, to, points: [] }]),
    ).values(),
  ];
  for (const node of nodes) graph.setNode(id(node.name), node);
  for (const edge of edges) graph.setEdge(id(edge.from), id(edge.to), edge);
  dagre.layout(graph);
  // The size that the layout reports leaves out the edges that swing wide.
  const corners = nodes.flatMap(({ x, y, width }) =>
    [-0.5, 0.5].map((side) => ({ x: x + side * width, y: y + side * HEIGHT })),
  );
  const points: Point[] = [...corners, ...edges.flatMap((edge) => edge.points)];
  const span = (axis: keyof Point): [start: number, length: number] => {
    const start = points.reduce((least, point) => Math.min(least, point[axis]), 0) - MARGIN;
    return [start, points.reduce((most, point) => Math.max(most, point[axis]), 0) + MARGIN - start];
  };
  const [[left, width], [top, height]] = [span('x'), span('y')];
  return { viewBox: `${left} ${top} ${width} ${height}`, width, nodes, edges };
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
    () => layOut(lifecycle, direction),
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
        const [current, seen] = [name === state, visited.includes(name)];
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
