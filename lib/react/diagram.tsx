import { useId, useMemo, type ReactElement } from 'react';
import type { HistoryEntry, LifecycleOutline } from '../operations/wire.js';
import { asState, type MoveTable } from '../rules/machines.js';
import type { State } from '../schema/rule.js';
import { HEIGHT, layOut, toOutline, type Layout, type Point } from './diagram-layout.js';

type Entry = Pick<HistoryEntry<unknown>, 'from' | 'to'> & { readonly field?: string };

export interface DiagramProps {
  /** A lifecycle as the API describes it, or a `state_machine` rule. */
  readonly lifecycle: LifecycleOutline | MoveTable<State>;
  /** The current state. */
  readonly state?: State | null;
  /** The moves that were made, which are drawn as the path taken. Entries of other fields are passed over. */
  readonly history?: readonly Entry[];
  readonly direction?: 'LR' | 'TB';
}

const ACCENT = 'var(--writegate-accent, #2563eb)';

/** A curve that rounds the corners of a route. */
function curve([first, ...rest]: Point[]): string {
  const bends = rest
    .slice(0, -1)
    .map(({ x, y }, i) => `Q${x} ${y} ${(x + rest[i + 1]!.x) / 2} ${(y + rest[i + 1]!.y) / 2}`);
  return `M${first!.x} ${first!.y}${bends.join('')}L${rest.at(-1)!.x} ${rest.at(-1)!.y}`;
}

function ArrowHead({ id, isTaken }: { id: string; isTaken: boolean }): ReactElement {
  return (
    <marker
      id={id}
      viewBox="0 0 8 8"
      refX="7"
      refY="4"
      markerWidth="8"
      markerHeight="8"
      markerUnits="userSpaceOnUse"
      orient="auto"
    >
      <path d="M0 0L8 4L0 8z" fill={isTaken ? ACCENT : 'currentColor'} />
    </marker>
  );
}

interface NodeProps {
  readonly node: Layout['nodes'][number];
  readonly isCurrent: boolean;
  readonly wasVisited: boolean;
}

function StateNode({ node, isCurrent, wasVisited }: NodeProps): ReactElement {
  const { name, title, x, y, width } = node;
  const isOnPath = isCurrent || wasVisited;
  return (
    <g transform={`translate(${x} ${y})`} data-state={name} data-current={isCurrent}>
      <rect
        x={-width / 2}
        y={-HEIGHT / 2}
        width={width}
        height={HEIGHT}
        rx={8}
        fill={isCurrent ? ACCENT : 'var(--writegate-surface, Canvas)'}
        stroke={isOnPath ? ACCENT : 'currentColor'}
        strokeOpacity={isOnPath ? 1 : 0.35}
      />
      <text
        textAnchor="middle"
        dominantBaseline="central"
        fill={isCurrent ? '#fff' : 'currentColor'}
        fontWeight={isCurrent ? 600 : 400}
      >
        {title}
      </text>
    </g>
  );
}

/** A record's history also holds its other states, and the values of its tracked fields. */
function pickMoves(lifecycle: DiagramProps['lifecycle'], history: readonly Entry[]): readonly Entry[] {
  if (!('field' in lifecycle)) return history;
  return history.filter(({ field }) => field === undefined || field === lifecycle.field);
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
  const moves = pickMoves(lifecycle, history);
  const visited = moves.flatMap(({ to }) => asState(to) ?? []);
  const path = visited.length > 1 ? ` Path: ${visited.join(', ')}.` : '';
  const label = `State diagram. Now: ${state ?? 'no state'}.${path}`;
  return (
    <svg
      role="img"
      aria-label={label}
      viewBox={viewBox}
      style={{ width: '100%', maxWidth: width, minWidth: 0.8 * width, fontSize: 12.5 }}
    >
      <ArrowHead id={`${arrow}true`} isTaken />
      <ArrowHead id={`${arrow}false`} isTaken={false} />
      {edges.map(({ from, to, points }, i) => {
        const taken = moves.some((entry) => entry.from === from && entry.to === to);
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
      {nodes.map((node) => (
        <StateNode
          key={node.name}
          node={node}
          isCurrent={node.name === asState(state)}
          wasVisited={visited.includes(node.name)}
        />
      ))}
    </svg>
  );
}
