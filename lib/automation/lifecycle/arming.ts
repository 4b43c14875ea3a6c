// Seeded, historical and older records have no time from which to count their wait. Arming gives them one.
import type { Context } from '../../db/context.js';
import { inBatch } from '../../pipeline/batch.js';
import type { RowDraft } from '../../pipeline/change.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { lockedPages } from '../../pipeline/read-many.js';
import { within } from '../../pipeline/row-scope.js';
import { emptyDraft } from '../../rules/draft.js';
import type { Row } from '../../schema/row.js';
import { allOf, among, countRows, type Condition } from '../../tables/select.js';
import type { Table } from '../../tables/table.js';
import type { CompiledLifecycle } from './lifecycle.js';

function listTimedStates({ definition }: CompiledLifecycle): string[] {
  return Object.values(definition.triggers ?? {}).flatMap(({ when }) => when);
}

function isUnarmed(table: Table, lifecycle: CompiledLifecycle): Condition {
  const { field, changedAt } = lifecycle.columns;
  return allOf([
    among(table, table.columns.get(field)!, listTimedStates(lifecycle)),
    { sql: `${table.columns.get(changedAt)!.sql} is null`, params: [] },
  ]);
}

export async function countUnarmed(
  core: EngineCore,
  lifecycle: CompiledLifecycle,
  given?: Context,
): Promise<number> {
  if (listTimedStates(lifecycle).length === 0) return 0;
  const ctx = core.contexts.resolve(given);
  // `writegate audit` asks before the lifecycle's columns exist.
  return core
    .preview()
    .read(lifecycle.object, ctx, ({ unit, table, scope }) =>
      countRows(unit, table, within(scope, isUnarmed(table, lifecycle))),
    );
}

/** Starts the wait of those records now, and gives their number. */
export async function armTimers(
  core: EngineCore,
  lifecycle: CompiledLifecycle,
  given?: Context,
): Promise<number> {
  if (listTimedStates(lifecycle).length === 0) return 0;
  const ctx = { ...core.contexts.resolve(given), skipAutomations: true };
  return core.write(lifecycle.object, ctx, (write) =>
    inBatch(write, async (batch) => {
      let count = 0;
      for await (const rows of lockedPages(write, isUnarmed(write.table, lifecycle), write.table.whole)) {
        await write.run(batch.accept(rows.map((previous) => toArmingDraft(write, lifecycle, previous))));
        count += rows.length;
      }
      return count;
    }),
  );
}

/**
 * Nobody is editing the record, so its draft is neither stamped nor put to the rules, which an old record may
 * well break. Whatever else the database changes with it, as by a trigger, is judged when it is stored.
 */
function toArmingDraft(
  { table, hookContext }: ObjectWrite,
  lifecycle: CompiledLifecycle,
  previous: Row,
): RowDraft {
  const { changedAt } = lifecycle.columns;
  const { now } = hookContext;
  const draft = emptyDraft(previous, hookContext);
  draft.values[changedAt] = table.fit(table.columns.get(changedAt)!, now.toISOString(), now);
  return draft;
}
