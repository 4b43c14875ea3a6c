// Finds the column by which a table's records are known.
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { FieldDefinition } from '../schema/field.js';
import { isBinaryType, isIntegerType } from './field-types.js';
import { isNameable } from './names.js';
import type { Survey, SurveyedColumn } from './survey.js';

export type KeySearch =
  | { readonly key: SurveyedColumn; readonly note?: string }
  | { readonly key?: undefined; readonly obstacle: string };

const canBeKey = ({ name, type }: SurveyedColumn): boolean =>
  isNameable(name) && !isBinaryType(type) && !type.endsWith('[]');

/** A view has no key of its own, so its `id` is taken for one if its rows bear that out. */
async function findViewKey(unit: UnitOfWork, { columns, sql }: Survey): Promise<KeySearch> {
  const key = columns.find((column) => column.name.toLowerCase() === 'id' && canBeKey(column));
  if (!key) return { obstacle: 'It is a view with no column named id. Draft the table under it.' };
  const [row] = await unit.rows(
    `select count(*) - count(distinct ${unit.dialect.quote(key.name)}) from ${sql}`,
  );
  if (Number(row![0]) > 0) return { obstacle: 'It is a view whose id does not tell its rows apart.' };
  const note =
    'It is a view, so it shows no constraints, and its rules will not hold for writes to the table under it. ' +
    'Draft that table in its place if you can.';
  return { key, note };
}

export async function findKey(unit: UnitOfWork, survey: Survey): Promise<KeySearch> {
  const { table, facts, columns } = survey;
  if (table.name.startsWith('writegate_')) return { obstacle: "It is one of Writegate's own tables." };
  if (facts.isView) return findViewKey(unit, survey);

  const primary = facts.indexes.find((index) => index.primary)?.columns ?? [];
  const usable = columns.filter(canBeKey);
  const key = usable.find(({ name }) => primary.length === 1 && primary[0] === name);
  if (key) return { key };

  let fault = 'It has no primary key';
  if (primary.length === 1) fault = `Its primary key, ${primary[0]}, is binary or cannot be named`;
  if (primary.length > 1) fault = `Its primary key has several columns (${primary.join(', ')})`;
  const isUnique = ({ name }: SurveyedColumn): boolean =>
    facts.indexes.some((index) => index.unique && index.columns.length === 1 && index.columns[0] === name);
  const candidates = usable.filter((column) => !column.nullable && !column.derived && isUnique(column));
  const standIn = candidates.find(({ auto }) => auto) ?? candidates[0];
  return standIn
    ? { key: standIn, note: `${fault}, so ${standIn.name} is the key. A record's key cannot be updated.` }
    : { obstacle: `${fault}. An object needs one column of text or integers that is unique and NOT NULL.` };
}

/** A key that nothing fills in must be given, or Writegate would make up a UUID for a code or an email address. */
export function draftKeyField({ name, type, auto, defaultSql }: SurveyedColumn): FieldDefinition {
  const required = !auto && defaultSql === undefined && { required: true };
  if (isIntegerType(type))
    return { type: 'number', ...(type.startsWith('bigint') && { exact: true }), ...required };
  return type === 'uuid' || /^(uu)?id$/i.test(name) ? { type: 'text' } : { type: 'text', ...required };
}
