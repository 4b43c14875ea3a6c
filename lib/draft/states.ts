// Finds a table's state columns, and the states of each.
import { readLiteral } from '../db/dialects/checks/limits.js';
import { isTextType } from '../db/dialects/facts.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { FieldDefinition } from '../schema/field.js';
import { invalidInput } from '../schema/options.js';
import { isIntegerText } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { didYouMean, show } from '../schema/wording.js';
import { countValues } from '../tables/select.js';
import { isIntegerType, listValues } from './field-types.js';
import { isNameable } from './names.js';
import type { Survey, SurveyedColumn } from './survey.js';

const MOST_STATES = 50;
/** The likeliest names come first. */
const STATE_NAMES = [/^status$/i, /^(state|stage)$/i, /_(status|state)$/i, /[a-z](Status|State)$/];

export interface StateColumn {
  readonly column: SurveyedColumn;
  readonly field: FieldDefinition;
  readonly states: readonly State[];
}

/** The columns that `--field` names in each table. A bare name counts for every table that has such a column. */
export function assignStateColumns(
  surveys: readonly Survey[],
  wanted: readonly string[],
): Map<Survey, string[]> {
  const assigned = new Map(surveys.map((survey) => [survey, [] as string[]]));
  for (const each of wanted) {
    const dot = each.lastIndexOf('.');
    const table = dot < 0 ? undefined : each.slice(0, dot);
    const column = each.slice(dot + 1);
    const meant = surveys.filter((one) => table === undefined || [one.given, one.table.name].includes(table));
    if (meant.length === 0) throw invalidInput(`--field ${each} names a table that --from-table does not.`);
    const having = meant.filter(({ columns }) => columns.some(({ name }) => name === column));
    if (having.length === 0) {
      const known = meant.flatMap(({ columns }) => columns.map(({ name }) => name));
      const tables = meant.map(({ given }) => given).join(' or ');
      throw invalidInput(`There is no column ${show(column)} in ${tables}.${didYouMean(column, known)}`);
    }
    for (const survey of having) assigned.get(survey)!.push(column);
  }
  return assigned;
}

function canHoldStates({ name, type, members, limits, derived }: SurveyedColumn): boolean {
  if (!isNameable(name) || derived || limits.isJson) return false;
  return members ? !type.startsWith('set(') : isTextType(type) || isIntegerType(type);
}

/** The values that a column's type or checks list, that its rows hold, or that it has by default. */
async function findValues(unit: UnitOfWork, survey: Survey, column: SurveyedColumn): Promise<string[]> {
  const { dialect } = unit;
  const sql = dialect.quote(column.name);
  const distinct = `select distinct ${dialect.asText(sql)} from ${survey.sql} limit ${MOST_STATES + 3}`;
  const sample = (await unit.rows(distinct)).flatMap(([value]) => (value as string | null) || []);
  // The exact count below would fetch every value of a column that has millions.
  if (sample.length > MOST_STATES) return sample;
  const held = (await countValues(unit, survey.sql, sql)).flatMap(({ value }) => value || []);
  const listed = listValues(column, dialect);
  if (!listed && held.length === 0) return [];
  const fallback = column.defaultSql && readLiteral(dialect.lexicons[0], column.defaultSql);
  return [...new Set([...(listed ?? []), ...[...held, ...(fallback ? [fallback] : [])].sort()])];
}

function toStateColumn(column: SurveyedColumn, values: string[]): StateColumn {
  // SQLite lets an integer column hold text too, so the type alone does not settle it.
  if (!isIntegerType(column.type) || !values.every(isIntegerText)) {
    return { column, field: { type: 'select', options: values }, states: values };
  }
  return { column, field: { type: 'number' }, states: values.map(Number).sort((a, b) => a - b) };
}

/** The columns that are `wanted`, or else the one that is most like a state. What the user should know goes in `notes`. */
export async function findStateColumns(
  unit: UnitOfWork,
  survey: Survey,
  key: SurveyedColumn,
  wanted: readonly string[],
  notes: string[],
): Promise<StateColumn[]> {
  const possible = survey.columns.filter((column) => column !== key && canHoldStates(column));
  const unfit = wanted.find((name) => !possible.some((column) => column.name === name));
  if (unfit !== undefined) {
    throw invalidInput(
      `${survey.given}.${unfit} cannot hold states. That takes text, an enum or an integer, and not the key or a generated column.`,
    );
  }
  // A flag that is named status is likelier to be on or off than to be a state.
  const guessable = possible.filter((column) => !column.type.startsWith('tinyint(1)') || column.isOutgrown);
  const guesses = STATE_NAMES.flatMap((pattern) => guessable.filter(({ name }) => pattern.test(name)));
  const chosen =
    wanted.length > 0 ? possible.filter(({ name }) => wanted.includes(name)) : guesses.slice(0, 1);
  if (chosen.length === 0)
    notes.push('It has no machine, as no column is named like a state. --field names one.');

  const found: StateColumn[] = [];
  for (const column of chosen) {
    const values = await findValues(unit, survey, column);
    if (values.length > MOST_STATES) {
      const fault = `has over ${MOST_STATES} different values, which is too many for states.`;
      if (wanted.length > 0) throw invalidInput(`${survey.given}.${column.name} ${fault}`);
      notes.push(`${column.name} has no machine. It ${fault}`);
    } else if (values.length === 0) {
      notes.push(`${column.name} has no machine, as no row, enum or CHECK shows its states.`);
    } else {
      if (!listValues(column, unit.dialect)) {
        notes.push(`${column.name} has only the states that its rows and its default show. Add any others.`);
      }
      found.push(toStateColumn(column, values));
    }
  }
  return found;
}
