// Which node of a workflow a try was for.
import type { RunRow } from '../../system/run-row.js';
import type { Step } from './runner.js';

/** The node of a workflow that a step stands for. An effect has none. */
export const nodeOf = ({ type, key }: Step): string | undefined => (type === 'effect' ? undefined : key);

/** The node of a workflow that ended a failed run, by throwing or by terminating it. */
export function findFailedNode({ steps, tries, error }: RunRow): string | null {
  const lastStep = steps?.at(-1);
  if (lastStep?.terminate === 'failure') return lastStep.key;
  // A run can also fail between two tries, as when its workflow has changed.
  const lastTry = tries?.at(-1);
  return lastTry?.error === error ? (lastTry.node ?? null) : null;
}
