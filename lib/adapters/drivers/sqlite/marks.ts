// The triggers of `sync({ triggers: true })` would refuse a write before the rules could say why, or could exempt it. So
// a capture trigger, which fires before them, marks its object as the engine does for a write that it has judged.
import type { Dialect } from '../../../db/dialects/dialect.js';
import { MARKS } from '../../../system/trigger-bypass.js';
import { saveCounters } from './counters.js';
import type { NativeStatement } from './native.js';

const HOLDER_PREFIX = 'capture ';

/** It has no conflict clause, since that of the user's statement would override it. */
export function buildMark(dialect: Dialect, object: string): string {
  const holder = dialect.literal(HOLDER_PREFIX + object);
  return `insert into ${MARKS} (holder, object) select ${holder}, ${dialect.literal(object)}
    where not exists (select 1 from ${MARKS} where holder = ${holder});`;
}

export function removeMarks(statement: (sql: string) => NativeStatement): void {
  const restoreCounters = saveCounters(statement);
  statement(`delete from ${MARKS} where holder glob '${HOLDER_PREFIX}*'`).run();
  restoreCounters();
}
