import { useId, type ReactElement } from 'react';
import type { Problem } from '../schema/errors.js';

export interface Move {
  readonly title: string;
  readonly allowed: boolean;
  readonly blockers: readonly Problem[];
  readonly make: () => unknown;
}

/** A blocked move stays in the tab order, so that its reason can be reached by keyboard. */
export function Moves({ moves, busy }: { moves: readonly Move[]; busy: boolean }): ReactElement {
  const id = useId();
  return (
    <ul className="moves">
      {moves.map(({ title, allowed, blockers, make }, i) => (
        <li key={title}>
          <button
            className="primary"
            aria-disabled={!allowed || busy}
            aria-describedby={`${id}${i}`}
            onClick={() => allowed && !busy && make()}
          >
            {title}
          </button>
          <small id={`${id}${i}`} className="quiet">
            {blockers.map(({ message }) => message).join(' ')}
          </small>
        </li>
      ))}
      {moves.length === 0 && <li className="quiet">There is no move to make from here.</li>}
    </ul>
  );
}
