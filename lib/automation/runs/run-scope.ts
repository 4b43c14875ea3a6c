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
import { eitherOf, havingMarks, OF_ITS_RECORD, toMarks } from '../../system/scope-marks.js';
import { inTableSchema } from '../../system/table-schema.js';
import { allOf, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';

/** The condition that a run is in the scope of a unit's actor. Undefined if all are. */
export async function findRunScope(core: EngineCore, unit: UnitOfWork): Promise<Condition | undefined> {
  const scopes = listScopes(core, unit.ctx.actor);
  if (scopes.size === 0) return undefined;
  const hasNoRecord = { sql: 'object is null', params: [] };
  const ways = [allOf([hasNoRecord, havingMarks(unit.dialect, toRunMarks(core, scopes))])];
  for (const { name, compiled, extensions } of core.objects.values()) {
    const values = scopes.get(name);
    // Only lifecycles, effects and workflows queue runs for a record. An object with none needs no subquery.
    const mayHaveRuns = extensions.length > 0;
    if (!values) ways.push(having({ object: name }));
    else if (mayHaveRuns)
      ways.push(hasRecordInScope(await unit.run(core.catalog.table(unit, compiled.object)), values));
  }
  return eitherOf(ways);
}

/**
 * The marks of an actor's scopes over all objects. A key, or a field whose value differs between objects, is marked with
 * its object, or else org 1's user 2 would pass for org 2's user 1. Any other is not, so that the marks stay the same
 * when one more object with a `tenant_id` is registered.
 */
function toRunMarks(core: EngineCore, scopes: ReadonlyMap<string, Row>): string {
  const differs = (field: string, value: unknown): boolean =>
    scopes.values().some((other) => field in other && String(other[field]) !== String(value));
  const named: Row = {};
  for (const [object, values] of scopes) {
    const { key } = core.registered(object).compiled;
    for (const [field, value] of Object.entries(values)) {
      named[field === key || differs(field, value) ? `${object}.${field}` : field] = value;
    }
  }
  return toMarks([named]);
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
  const scopeMarks = toRunMarks(core, scopes);
  const eventKey = createHash('sha256').update(`${scopeMarks}\0${run.eventKey}`).digest('hex');
  return { ...run, scopeMarks, eventKey, givenKey: run.eventKey };
}
