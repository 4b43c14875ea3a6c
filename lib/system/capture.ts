// Installs the triggers that report a guarded driver's writes, and reads the rows in their reports.
import { createHash } from 'node:crypto';
import type { Database } from '../db/database.js';
import type { Capture, StampColumns } from '../db/dialects/capture/capture.js';
import type { ColumnFacts } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { hasCode, WritegateError } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { boundedName } from '../tables/ddl.js';
import { openTable } from '../tables/open-table.js';
import { physicalTable } from '../tables/table-spec.js';
import type { Column, Table } from '../tables/table.js';
import { Claims } from '../tables/write-routes.js';
import type { Placeholder } from './planned-statements.js';

export function requireCapture({ dialect, driver }: Database): Capture {
  if (dialect.capture && !driver.whyNoCapture) return dialect.capture;
  const reason = driver.whyNoCapture ?? 'is not for this database';
  throw new WritegateError('INVALID_CONFIG', `Capture, which guarded drivers need, ${reason}.`);
}

/** `cause` is a sentence without its full stop. */
export function captureMissing(cause: string, details?: Row, original?: unknown): WritegateError {
  const message = `${cause}, so a write through a guarded driver cannot be judged. Run engine.sync({ capture: true }) or \`writegate migrate --capture\`.`;
  return new WritegateError('MIGRATION_MISSING', message, details, { cause: original });
}

export const listColumns = (table: Table): Column[] =>
  Object.keys(table.blank).map((name) => table.columns.get(name)!);

/** A value is reported just as a read would select it, so that one codec decodes both. */
export const termOf = ({ codec, sql }: Column): string => codec.select ?? sql;

const fingerprint = (column: Column): string =>
  createHash('sha256').update(termOf(column)).digest('base64url').slice(0, 8);

/**
 * A time needs a column that keeps its zone and its milliseconds, or is known to hold UTC. Any other is stamped through
 * its codec, afterwards.
 */
function findStampColumns({ object, columns }: Table): StampColumns {
  if (object.systemFields === false) return {};
  const takes = (name: string, { type, utc, derived }: ColumnFacts): boolean =>
    !derived &&
    (name.endsWith('_by')
      ? /^(text|varchar|character varying)/.test(type)
      : utc || /^timestamp(\([3-6]\))? with time zone$/.test(type));
  const stamped = ['created_at', 'created_by', 'updated_at', 'updated_by']
    .map((name) => columns.get(name)!)
    .filter(({ name, facts }) => takes(name, facts));
  return Object.fromEntries(stamped.map(({ name, sql }) => [name, sql]));
}

export async function isCaptureOn(
  { knex, dialect }: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
): Promise<boolean> {
  for (const object of objects) {
    if (await dialect.capture?.isInstalled(unit.rows, physicalTable(knex, object))) return true;
  }
  return false;
}

/** Whether an object's table has capture triggers that were made from definitions, and not only a setting. */
export async function hasCaptureTriggers(
  database: Database,
  unit: UnitOfWork,
  object: CheckedObject,
): Promise<boolean> {
  return !database.dialect.capture?.planWithoutSpec && (await isCaptureOn(database, unit, [object]));
}

/**
 * The statements that give the objects' tables their capture triggers, or take them away. If `wanted` is left out,
 * capture stays on or off. The tables must be complete, but for a dry run, which passes over those that are not.
 * The `outdated` objects keep the triggers that newer definitions have given them.
 */
export async function planCapture(
  database: Database,
  unit: UnitOfWork,
  objects: readonly CheckedObject[],
  wanted: boolean | undefined,
  outdated: ReadonlySet<CheckedObject>,
): Promise<(string | Placeholder)[]> {
  const { dialect, rows } = unit;
  const { capture } = dialect;
  if (!capture) return [];
  const isOn = wanted ?? (await isCaptureOn(database, unit, objects));
  if (!isOn && wanted === undefined) return [];

  const statements: (string | Placeholder)[] = [];
  const claims = new Claims(database.knex, objects);
  for (const object of objects) {
    if (outdated.has(object) && (await isCaptureOn(database, unit, [object]))) continue;
    const site = await dialect.triggers.locate(rows, physicalTable(database.knex, object));
    const name = boundedName(`writegate_capture_${site.table.name}`, site.table.name);
    if (!isOn) {
      statements.push(...(await capture.planRemoval(rows, site, name)));
      continue;
    }
    const table = await Promise.try(() => unit.run(openTable(database, object, claims))).catch(
      unlessIncomplete,
    );
    if (!table) {
      const comment = `-- The capture triggers of ${object.name} follow, once its table is complete.`;
      statements.push(...((await capture.planWithoutSpec?.(rows, site)) ?? [{ comment, table: site.table }]));
      continue;
    }
    if (table.facts.isView) throw cannotCapture(object, 'is a view', 'its table');
    if (table.facts.engineWithoutRollback)
      throw cannotCapture(object, 'is in a table that cannot roll a write back', 'an InnoDB table');
    if (await capture.hasParent(rows, site.table))
      throw cannotCapture(object, 'is part of another table', 'that table');
    const columns = listColumns(table);
    const spec = {
      object: object.name,
      table: table.sql,
      name,
      terms: columns.map(termOf),
      key: termOf(table.key),
      layout: columns.map(fingerprint).join(),
      stamps: findStampColumns(table),
      derived: [...table.columns.values()].filter(({ facts }) => facts.derived).map(({ sql }) => sql),
    };
    statements.push(...(await capture.planTable(rows, site, spec)));
  }
  return statements;
}

export function cannotCapture({ name }: CheckedObject, because: string, instead: string): WritegateError {
  const message = `${name} ${because}, so its writes cannot be captured. Register ${instead} instead.`;
  return new WritegateError('INVALID_CONFIG', message, { object: name });
}

function unlessIncomplete(error: unknown): undefined {
  if (hasCode(error, 'TABLE_MISSING') || hasCode(error, 'COLUMN_MISSING')) return undefined;
  throw error;
}

/**
 * Makes the function that turns a report's rows into records. The triggers may have been made for newer definitions,
 * which report more. Undefined if they leave out a declared field.
 */
export function findReportReader(table: Table, layout: string): ((json: string) => Row[]) | undefined {
  return table.cached(`report ${layout}`, () => {
    const reported = layout.split(',');
    const columns = listColumns(table);
    const places = columns.map((column) => reported.indexOf(fingerprint(column)));
    if (columns.some(({ field }, i) => field && places[i] === -1)) return undefined;
    const isInOrder = places.every((place, i) => place === i);
    const read = (values: unknown[]): Row =>
      table.whole.read(isInOrder ? values : places.map((place) => values[place] ?? null));
    const parse: (text: string) => unknown[][] = table.dialect.capture?.parseRows ?? JSON.parse;
    return (text: string) => parse(text).map(read);
  });
}
