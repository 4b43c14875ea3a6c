// Which runs a caller with a scope reaches. The system queues many of a record's runs and has no scope to store
// with them, so a record's run is reached through that record. One that was started by hand has its caller's marks.
import { createHash } from 'node:crypto';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { listScopes } from '../../pipeline/actor-scopes.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { RowScope } from '../../pipeline/row-scope.js';
import type { Row } from '../../schema/row.js';
import { having } from '../../system/own-table.js';
import { RUNS, type RunRow } from '../../system/run-row.js';
import { eitherOf, havingMarks, toMarks } from '../../system/scope-marks.js';
import { inTableSchema } from '../../system/table-schema.js';
import { allOf, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';

/**
 * The marks of a run that goes with its record. An engine that has a scope gives them, and takes the run from its
 * record when that is deleted. A run without them may be of an earlier record with that key, and another tenant's.
 */
export const OF_ITS_RECORD = 'record';

/** The condition that a run is in the scope of a unit's actor. Undefined if all are. */
export async function findRunScope(core: EngineCore, unit: UnitOfWork): Promise<Condition | undefined> {
  const scopes = listScopes(core, unit.ctx.actor);
  if (scopes.size === 0) return undefined;
  const hasNoRecord = { sql: 'object is null', params: [] };
  const ways = [allOf([hasNoRecord, havingMarks(unit.dialect, toMarks(scopes.values()))])];
  for (const { name, compiled, extensions } of core.objects.values()) {
    const values = scopes.get(name);
    if (!values) ways.push(having({ object: name }));
    else if (extensions.length > 0) {
      ways.push(hasRecordInScope(await core.catalog.table(unit, compiled.object), values));
    }
  }
  return eitherOf(ways);
}

function hasRecordInScope(table: Table, values: Row): Condition {
  const { dialect, key, object } = table;
  const { condition } = new RowScope(table, values);
  const recordId = `${RUNS.name}.record_id`;
  // Another object's id may not be one that this key's type can hold.
  const ownId = `case when ${RUNS.name}.object = ${dialect.literal(object.name)} then ${recordId} end`;
  const asKey = dialect.textAsTypeOf?.(ownId, key.facts) ?? recordId;
  // The first test can use the key's index. The second is there since MySQL compares a number with text as floats.
  const isItsRecord = `${key.sql} = ${asKey} and ${dialect.exactText(dialect.asText(key.sql))} = ${recordId}`;
  return allOf([
    having({ object: object.name, scopeMarks: OF_ITS_RECORD }),
    { sql: inTableSchema(table), params: [] },
    {
      sql: `exists (select 1 from ${table.sql} where ${isItsRecord} and ${condition.sql})`,
      params: condition.params,
    },
  ]);
}

/** The condition that a run was given this event key, in any scope. It cannot use the index of event keys. */
export function havingGivenKey(eventKey: string): Condition {
  return { sql: 'coalesce(given_key, event_key) = ?', params: [eventKey] };
}

/** Puts a run that is started by hand in its caller's scope. One tenant's event key must not use up another's. */
export function inCallersScope(core: EngineCore, unit: UnitOfWork, run: RunRow): RunRow {
  const scopes = listScopes(core, unit.ctx.actor);
  if (scopes.size === 0) return run;
  const scopeMarks = toMarks(scopes.values());
  const eventKey = createHash('sha256').update(`${scopeMarks}\0${run.eventKey}`).digest('hex');
  return { ...run, scopeMarks, eventKey, givenKey: run.eventKey };
}
