// Turns `onConflict().merge()` and `.ignore()` into the plan of an upsert.
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { outOfScope } from '../../pipeline/row-scope.js';
import { requireUniqueKey, type UpsertPlan } from '../../records/upsert.js';
import { isRow, SqlValue, type Row } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { among } from '../../tables/select.js';
import { isSql, type Builder } from './knex-internals.js';
import { valueOrDefault, withProposed } from './proposed-row.js';
import { readWhere } from './raw-sql.js';
import { findNamedColumn, toFieldValues } from './values.js';

/** Makes the patch that merges a proposed row into the stored one. */
type Merge = (proposed: Row) => Row;

export function planConflicts(write: ObjectWrite, builder: Builder, rows: readonly Row[]): UpsertPlan {
  const { table, scope } = write;
  const { onConflict, merge } = builder._single;
  const isOnAnyKey = onConflict === true || table.dialect.mergesOnAnyUniqueKey;
  const keys = isOnAnyKey ? table.uniqueKeys : [readConflictTarget(write, onConflict)];
  if (!merge) return { keys, ignoresViolations: isOnAnyKey, ignoresScope: true };

  const patchFor = readMerge(write, builder, merge.updates, rows);
  const condition = readWhere(write, builder);
  return {
    keys,
    ignoresScope: true,
    async patch(proposed, stored) {
      if (scope && !scope.includes(stored)) throw outOfScope(write.registered.name);
      const isWanted =
        !condition || (await holdsFor(write, stored, withProposed(write, condition, proposed)));
      return isWanted ? patchFor(proposed) : undefined;
    },
  };
}

function readConflictTarget(write: ObjectWrite, target: unknown): readonly string[] {
  if ([target].flat().some(isSql)) {
    throw cannotJudge(
      write.registered.name,
      'its conflict target is raw SQL. Name the columns of a unique key.',
    );
  }
  const names = [target].flat().map((column) => toFieldName(write, column));
  return requireUniqueKey(write, names);
}

/** `merge` takes values, a list of columns, or nothing, which means every column that the insert names. */
function readMerge(write: ObjectWrite, builder: Builder, updates: unknown, rows: readonly Row[]): Merge {
  if ([updates].flat().some(isSql)) {
    throw cannotJudge(
      write.registered.name,
      'it merges by raw SQL. Give merge() columns, or a value for each.',
    );
  }
  if (isRow(updates)) return mergeValues(write, toFieldValues(write, builder, updates));
  if (!Array.isArray(updates)) return mergeColumns(write, [...new Set(rows.flatMap(Object.keys))]);
  const names = updates.map((column) => toFieldName(write, column));
  return mergeColumns(write, names);
}

function mergeValues(write: ObjectWrite, values: Row): Merge {
  return (proposed) => {
    const entries = Object.entries(values).map(([name, value]): [string, unknown] => [
      name,
      value instanceof SqlValue ? withProposed(write, value, proposed) : value,
    ]);
    return Object.fromEntries(entries);
  };
}

function mergeColumns({ table }: ObjectWrite, names: readonly string[]): Merge {
  return (proposed) => {
    const entries = names.map((name): [string, unknown] => {
      const column = table.columns.get(name);
      return [name, column ? valueOrDefault(column, proposed) : proposed[name]];
    });
    return Object.fromEntries(entries);
  };
}

/** The field of a column that may be named with its table. */
function toFieldName(write: ObjectWrite, column: unknown): string {
  const given = String(column);
  return findNamedColumn(write, given.split('.').at(-1)!)?.name ?? given;
}

/** Asks the database whether a stored row meets a condition. */
async function holdsFor({ table, unit }: ObjectWrite, stored: Row, condition: SqlValue): Promise<boolean> {
  const byKey = among(table, table.key, [stored[table.key.name]]);
  const params = [...byKey.params, ...condition.bindings.map((value) => table.bind(value))];
  const rows = await unit.rows(
    `select 1 from ${table.sql} where ${byKey.sql} and (${condition.sql})`,
    params,
  );
  return rows.length > 0;
}
