// Asks the database all that a draft needs to know of a table.
import { joinLimits, readLimits, type Limits } from '../db/dialects/checks/limits.js';
import type { Check } from '../db/dialects/checks/checks.js';
import type { Dialect } from '../db/dialects/dialect.js';
import type { ColumnFacts, TableFacts, TableName } from '../db/dialects/facts.js';
import type { OutgoingKey } from '../db/dialects/foreign-keys-from.js';
import { quoteTable } from '../db/dialects/quoting.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import { show } from '../schema/wording.js';
import { isNameable } from './names.js';

export interface SurveyedColumn extends ColumnFacts {
  /** What its checks allow, as far as they could be read. */
  readonly limits: Limits;
  /** The checks that say so. */
  readonly limitedBy: readonly Check[];
  /** For an array of an enum, that enum's members. */
  readonly elementMembers?: readonly string[];
  /** Whether it holds numbers beyond what its type suggests: a boolean's two, or those that a double holds exactly. */
  readonly isOutgrown: boolean;
}

export interface Survey {
  /** The table as the user named it. */
  readonly given: string;
  readonly table: TableName;
  /** Its name, quoted. */
  readonly sql: string;
  readonly facts: TableFacts;
  readonly columns: readonly SurveyedColumn[];
  readonly checks: readonly Check[];
  readonly foreignKeys: readonly OutgoingKey[];
  /** The names of its unique indexes that are partial, or are on an expression. */
  readonly otherUniqueIndexes: readonly string[];
}

function parseTableName(given: string): TableName {
  if (!/^[^.?"`]+(\.[^.?"`]+)?$/.test(given)) {
    throw invalidInput(`Name a table or schema.table, with no quote or question mark, not ${show(given)}.`);
  }
  const [name, schema] = given.split('.').reverse();
  return { name: name!, schema };
}

function findLimits(
  dialect: Dialect,
  column: string,
  checks: readonly Check[],
): Pick<SurveyedColumn, 'limits' | 'limitedBy'> {
  let limits: Limits = {};
  const limitedBy: Check[] = [];
  for (const check of checks.filter((each) => (each.column ?? column) === column)) {
    const name = check.column === undefined ? column : 'value';
    const read = readLimits(dialect.lexicons[0], check.condition, name);
    const joined = read && joinLimits(limits, read);
    if (!joined) continue;
    limits = joined;
    limitedBy.push(check);
  }
  return { limits, limitedBy };
}

/** For a type that can hold more than its field would, the range of that field. */
function findSuggestedRange(dialect: Dialect, type: string): string | undefined {
  if (type.startsWith('tinyint(1)')) return '0 and 1';
  const isUnbounded = !dialect.types.enforced && /^int(eger)?\b/.test(type);
  return isUnbounded ? `${Number.MIN_SAFE_INTEGER} and ${Number.MAX_SAFE_INTEGER}` : undefined;
}

export async function surveyTable(unit: UnitOfWork, given: string): Promise<Survey> {
  const { dialect } = unit;
  const table = parseTableName(given);
  const facts = await unit.run(dialect.describe(table));
  if (!facts) {
    const message = `The table ${given} does not exist. Spell it as the database does, capitals included.`;
    throw new WritegateError('TABLE_MISSING', message, { table: given });
  }
  const sql = quoteTable(dialect, table);
  const checks = await unit.run(dialect.checks.list(table));

  async function findElementMembers({ name, type }: ColumnFacts): Promise<string[] | undefined> {
    const steps = type.endsWith('[]') ? dialect.checks.findElementMembers?.(table, name) : undefined;
    return steps && unit.run(steps);
  }
  async function isOutgrown({ name, type }: ColumnFacts): Promise<boolean> {
    const range = findSuggestedRange(dialect, type);
    if (range === undefined || !isNameable(name)) return false;
    const rows = await unit.rows(
      `select 1 from ${sql} where ${dialect.quote(name)} not between ${range} limit 1`,
    );
    return rows.length > 0;
  }

  const columns: SurveyedColumn[] = [];
  for (const column of facts.columns) {
    columns.push({
      ...column,
      ...findLimits(dialect, column.name, checks),
      elementMembers: await findElementMembers(column),
      isOutgrown: await isOutgrown(column),
    });
  }
  const foreignKeys = await unit.run(dialect.foreignKeysFrom(table));
  const uniqueIndexes = await unit.run(dialect.listUniqueIndexes(table));
  const otherUniqueIndexes = uniqueIndexes.filter(
    (name) => !facts.indexes.some((index) => index.name === name),
  );
  return { given, table, sql, facts, columns, checks, foreignKeys, otherUniqueIndexes };
}
