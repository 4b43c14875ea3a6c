import { NO_ROWS, type Result } from '../../db/drivers/driver.js';
import { relay, waitFor } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { Need, Stage } from '../../pipeline/stage.js';

const UNREAD: Result = { rows: NO_ROWS, count: 0 };

/** A statement that has been sent, and may yet fail. */
export interface Unfinished {
  readonly running?: Promise<unknown>;
}

/**
 * Runs a stage without waiting for the statements whose results it does not read, such as those that add history. So
 * the next page is judged while the database stores the last one's, and the COMMIT can follow in the same round trip.
 */
export function* sendingAhead(unit: UnitOfWork, stage: Stage<void>): Stage<Unfinished> {
  let running: Promise<unknown> | undefined;
  yield* relay(stage, function* (need: Need): Stage<unknown> {
    const earlier = running;
    running = undefined;
    if (earlier) yield* waitFor(() => earlier);
    if (!('sql' in need && need.isResultUnread)) return yield need;
    running = Promise.resolve(unit.answer(need));
    // If the stage throws first, nobody waits for it.
    running.catch(() => undefined);
    return UNREAD;
  });
  return { running };
}
