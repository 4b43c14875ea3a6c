// Some writes are legal only for the engine, such as an exempt move. It tells the triggers that it has judged one
// by adding a row to `writegate_marks`, and deletes that mark before its transaction ends.
import { randomBytes } from 'node:crypto';
import type { Dialect } from '../db/dialects/dialect.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { TriggerSite } from '../db/dialects/triggers/triggers.js';
import { execute, type Statement, type Steps, type Wait } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

export const MARKS = 'writegate_marks';

/** The condition, for a trigger, that the write in progress to this object is marked. */
export function bypassCondition(dialect: Dialect, { ownSchema }: TriggerSite, object: string): string {
  const { connectionId, isUncommitted } = dialect.triggers;
  const tests = [`object = ${dialect.literal(object)}`];
  if (connectionId) tests.push(`holder = ${connectionId}`);
  if (isUncommitted) tests.push(isUncommitted('mark'));
  const marks = quoteTable(dialect, { schema: ownSchema, name: MARKS });
  return `exists (select 1 from ${marks} mark where ${tests.join(' and ')})`;
}

/** Runs a write that the triggers must let through. If it throws, the rollback takes the mark away. */
export function* withTriggerBypass<T, Need>(
  unit: UnitOfWork,
  object: string,
  write: () => Steps<T, Need>,
): Steps<T, Need | Statement | Wait> {
  const { connectionId } = unit.dialect.triggers;
  const holder = connectionId ?? '?';
  const params = connectionId ? [] : [randomBytes(9).toString('hex')];
  yield* execute({
    sql: `insert into ${MARKS} (holder, object) values (${holder}, ?)`,
    params: [...params, object],
  });
  const result = yield* write();
  yield* execute({ sql: `delete from ${MARKS} where holder = ${holder}`, params });
  return result;
}

/**
 * The statements that delete marks which have outlived their writes, as those of version 0.1.0 could. The marks
 * of writes in progress are not committed, so they are not seen here. Each statement names one key, because on
 * MySQL a scan of the table would wait for those writes.
 */
export async function planMarkRemoval(unit: UnitOfWork): Promise<string[]> {
  const { dialect } = unit;
  if (!(await unit.run(dialect.describe({ name: MARKS })))) return [];
  const rows = await unit.rows(`select holder from ${MARKS} order by holder`);
  return rows.map(([holder]) => `delete from ${MARKS} where holder = ${dialect.literal(String(holder))}`);
}
