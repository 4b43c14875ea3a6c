import { randomBytes } from 'node:crypto';
import type { Dialect } from '../db/dialects/dialect.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/**
 * A row here tells the triggers that the write in progress has been judged. It is deleted before its
 * transaction ends, so no other connection ever sees it, and a rollback or a crash leaves none behind.
 */
export const BYPASS_TABLE = 'writegate_marks';

/** The condition, for a trigger, that the write in progress to this object is marked. */
export function bypassCondition(dialect: Dialect, marks: string, object: string): string {
  const { connectionId } = dialect.triggers;
  const own = connectionId ? ` and holder = ${connectionId}` : '';
  return `exists (select 1 from ${marks} where object = ${dialect.literal(object)}${own})`;
}

/** Runs a write that the triggers must let through. If it throws, its savepoint takes the mark away. */
export async function withTriggerBypass<T>(
  unit: UnitOfWork,
  object: string,
  write: () => Promise<T>,
): Promise<T> {
  const { connectionId } = unit.dialect.triggers;
  const holder = connectionId ?? '?';
  const params = connectionId ? [] : [randomBytes(9).toString('hex')];
  await unit.query(`insert into writegate_marks (holder, object) values (${holder}, ?)`, [...params, object]);
  const result = await write();
  await unit.query(`delete from writegate_marks where holder = ${holder}`, params);
  return result;
}
