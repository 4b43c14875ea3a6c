import type { Knex } from 'knex';
import { NO_CONTEXT } from '../db/context.js';
import { Database } from '../db/database.js';
import { isTextType, quoteTable, type ColumnFacts, type Dialect } from '../db/dialects/dialect.js';
import { WritegateError } from '../schema/errors.js';
import { isReservedName } from '../schema/field-problems.js';
import type { FieldDefinition } from '../schema/field.js';
import type { ObjectDefinition } from '../schema/object.js';
import type { StateMachineRule } from '../schema/rule.js';
import { didYouMean, show } from '../schema/wording.js';
import { parseSizes } from './codecs/codec.js';
import { countValues } from './select.js';

const MOST_STATES = 50;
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

/** Drafts an object from an existing table, in such a way that `sync` has nothing to add to that table. */
export function draftObject(knex: Knex, table: string, stateField?: string): Promise<ObjectDefinition> {
  const database = new Database(knex);
  const [name, schema] = table.split('.').reverse() as [string, string?];
  return database.read(NO_CONTEXT, async (unit) => {
    const { dialect } = database;
    const facts = await dialect.describe(unit.rows, { name, schema });
    if (!facts) throw new WritegateError('TABLE_MISSING', `The table ${table} does not exist.`, { table });
    const refuse = (message: string): WritegateError => new WritegateError('INVALID_INPUT', message);
    const [key, ...more] = facts.indexes.find((index) => index.primary)?.columns ?? [];
    if (key === undefined || more.length > 0)
      throw refuse(`The table ${table} needs a primary key of one column.`);
    const names = facts.columns.map((column) => column.name);
    const field =
      stateField ??
      names.find((each) => /^(status|state|stage)$/i.test(each)) ??
      names.find((each) => /_(status|state)$/i.test(each));
    if (field === undefined)
      throw refuse(
        `No column of ${table} is named like a state. Pass --field with one of: ${names.join(', ')}.`,
      );
    if (!names.includes(field))
      throw refuse(`The table ${table} has no column ${show(field)}.${didYouMean(field, names)}`);
    const found = await countValues(unit, quoteTable(dialect, { name, schema }), dialect.quote(field));
    const states = found.flatMap(({ value }) => value || []).sort();
    if (states.length > MOST_STATES)
      throw refuse(
        `${field} holds ${states.length} different values, which is too many for states. Pass --field.`,
      );

    const fields: Record<string, FieldDefinition> = {};
    for (const column of facts.columns) {
      const drafted = column.name === key ? undefined : fieldFor(column, dialect);
      const isUnique = facts.indexes.some(({ unique, columns }) => unique && columns.join() === column.name);
      if (column.name === field)
        fields[field] = states.length > 0 ? { type: 'select', options: states } : { type: 'text' };
      else if (drafted)
        fields[column.name] = { ...drafted, ...(isUnique && drafted.type !== 'json' && { unique: true }) };
    }
    const objectName = isUsableName(name) ? name : `_${name.replace(/\W/g, '_')}`.slice(0, 63);
    const transitions = Object.fromEntries(states.map((from) => [from, states.filter((to) => to !== from)]));
    const machine: StateMachineRule = {
      type: 'state_machine',
      name: `${objectName}_flow`,
      field,
      transitions,
    };
    return {
      name: objectName,
      ...(objectName !== table && { table }),
      ...(key !== 'id' && { primaryKey: key }),
      ...(facts.columns.some((column) => column.name === key && column.auto) && { idType: 'increments' }),
      systemFields: false,
      additionalFields: true,
      fields,
      validations: [{ ...machine, ...(states.length > 0 && { strict: true }) }],
    };
  });
}
