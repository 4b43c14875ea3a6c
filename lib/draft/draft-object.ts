import type { Knex } from 'knex';
import { NO_CONTEXT } from '../db/context.js';
import { Database } from '../db/database.js';
import type { Dialect } from '../db/dialects/dialect.js';
import { isTextType, type ColumnFacts, type TableFacts } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import { WritegateError } from '../schema/errors.js';
import { isReservedName } from '../schema/field-problems.js';
import type { FieldDefinition } from '../schema/field.js';
import type { ObjectDefinition } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { isIntegerText } from '../schema/row.js';
import type { State, StateMachineRule } from '../schema/rule.js';
import { didYouMean, show } from '../schema/wording.js';
import { parseSizes } from '../tables/codecs/codec.js';
import { countValues } from '../tables/select.js';

const MOST_STATES = 50;
const INTEGER_TYPE = /^(tiny|small|medium|big)?int(eger)?\b/;
const isUsableName = (name: string): boolean => /^[A-Za-z_]\w{0,62}$/.test(name) && !isReservedName(name);

/** The field that a column would be, or undefined where it is better left to pass through. */
function fieldFor(
  { name, type, nullable, defaultSql, derived }: ColumnFacts,
  dialect: Dialect,
): FieldDefinition | undefined {
  if (derived || !isUsableName(name) || type.endsWith('[]')) return undefined;
  const [size, scale] = parseSizes(type);
  const required = !nullable && defaultSql === undefined ? { required: true } : {};
  if (/^(bool|tinyint\(1\))/.test(type)) return { type: 'boolean', ...required };
  if (/^(datetime|timestamp)/.test(type)) return { type: 'datetime', ...required };
  if (/^date(_text)?$/.test(type)) return { type: 'date', ...required };
  if (/^time(\(\d\))?( without time zone)?$/.test(type)) return { type: 'time', ...required };
  if (type.startsWith('json')) return { type: 'json' };
  if (/^(numeric|decimal|bigint)/.test(type))
    return { type: 'number', exact: true, ...(scale ? { scale } : {}), ...required };
  if (/^((tiny|small|medium)?int(eger)?\b|real|float|double)/.test(type))
    return { type: 'number', ...required };
  // NOT NULL lets text be empty, and `required` does not.
  return isTextType(type)
    ? { type: 'text', ...(size && dialect.types.enforced ? { maxLength: size } : {}) }
    : undefined;
}

function findKey({ indexes }: TableFacts, table: string): string {
  const columns = indexes.find((index) => index.primary)?.columns ?? [];
  if (columns.length !== 1) throw invalidInput(`The table ${table} needs a primary key of one column.`);
  return columns[0]!;
}

function findStateColumn({ columns }: TableFacts, table: string, wanted: string | undefined): ColumnFacts {
  const names = columns.map((column) => column.name);
  const name =
    wanted ??
    names.find((each) => /^(status|state|stage)$/i.test(each)) ??
    names.find((each) => /_(status|state)$/i.test(each));
  if (name === undefined) {
    throw invalidInput(
      `No column of ${table} is named like a state. Pass --field with one of: ${names.join(', ')}.`,
    );
  }
  const column = columns.find((each) => each.name === name);
  if (!column)
    throw invalidInput(`The table ${table} has no column ${show(name)}.${didYouMean(name, names)}`);
  return column;
}

/** The field for a state column that holds these values, and its states in order. */
function draftStateField(column: ColumnFacts, values: string[]): { field: FieldDefinition; states: State[] } {
  if (values.length > MOST_STATES) {
    throw invalidInput(
      `${column.name} holds ${values.length} different values, which is too many for states. Pass --field.`,
    );
  }
  // SQLite lets an integer column hold text too, so the type alone does not settle it.
  if (INTEGER_TYPE.test(column.type) && values.every(isIntegerText)) {
    return { field: { type: 'number' }, states: values.map(Number).sort((a, b) => a - b) };
  }
  const states = values.toSorted();
  return { field: states.length > 0 ? { type: 'select', options: states } : { type: 'text' }, states };
}

function draftPlainField(
  column: ColumnFacts,
  { indexes }: TableFacts,
  dialect: Dialect,
): FieldDefinition | undefined {
  const field = fieldFor(column, dialect);
  const isUnique = indexes.some(({ unique, columns }) => unique && columns.join() === column.name);
  return field && isUnique && field.type !== 'json' ? { ...field, unique: true } : field;
}

/** A table shows its states and not its moves, so every move between them is allowed. */
function draftMachine(name: string, field: string, states: readonly State[]): StateMachineRule<State> {
  const transitions = Object.fromEntries(states.map((from) => [from, states.filter((to) => to !== from)]));
  const machine = { type: 'state_machine', name, field, transitions } as const;
  return states.length > 0 ? { ...machine, strict: true } : machine;
}

/** Drafts an object from an existing table, in such a way that `sync` has nothing to add to that table. */
export function draftObject(knex: Knex, table: string, stateField?: string): Promise<ObjectDefinition> {
  const database = new Database(knex);
  const [name, schema] = table.split('.').reverse() as [string, string?];
  return database.read(NO_CONTEXT, async (unit) => {
    const { dialect } = database;
    const facts = await unit.run(dialect.describe({ name, schema }));
    if (!facts) throw new WritegateError('TABLE_MISSING', `The table ${table} does not exist.`, { table });
    const key = findKey(facts, table);
    const stateColumn = findStateColumn(facts, table, stateField);
    const counts = await countValues(
      unit,
      quoteTable(dialect, { name, schema }),
      dialect.quote(stateColumn.name),
    );
    const values = counts.flatMap(({ value }) => value || []);
    const { field, states } = draftStateField(stateColumn, values);

    const fields: Record<string, FieldDefinition> = {};
    for (const column of facts.columns) {
      if (column.name === key && column !== stateColumn) continue;
      const drafted = column === stateColumn ? field : draftPlainField(column, facts, dialect);
      if (drafted) fields[column.name] = drafted;
    }
    const objectName = isUsableName(name) ? name : `_${name.replace(/\W/g, '_')}`.slice(0, 63);
    return {
      name: objectName,
      ...(objectName !== table && { table }),
      ...(key !== 'id' && { primaryKey: key }),
      ...(facts.columns.some((column) => column.name === key && column.auto) && { idType: 'increments' }),
      systemFields: false,
      additionalFields: true,
      fields,
      validations: [draftMachine(`${objectName}_flow`, stateColumn.name, states)],
    };
  });
}
