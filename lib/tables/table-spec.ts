import type { Knex } from 'knex';
import { listOptions } from '../schema/field.js';
import {
  columnOf,
  findStateFields,
  keyOf,
  lifecycleColumnsFor,
  storedFields,
  uniqueKeys,
  type CheckedObject,
  type StoredField,
} from '../schema/object.js';
import type { ColumnSpec } from '../db/dialects/dialect.js';
import type { TableName } from '../db/dialects/facts.js';
import { physicalName } from '../db/drivers/knex-pool.js';

export interface IndexSpec {
  readonly name?: string;
  readonly columns: readonly string[];
  readonly unique?: boolean;
}

/** A table as `sync` would create it. */
export interface TableSpec extends TableName {
  readonly columns: readonly ColumnSpec[];
  /** Left out where a column's type makes it the key. */
  readonly primaryKey?: readonly string[];
  readonly indexes?: readonly IndexSpec[];
}

/** The longest text that MySQL can index. */
const LONGEST_INDEXED = 768;

export function physicalTable(knex: Knex, object: CheckedObject): TableName {
  const [name, schema] = (object.table ?? object.name)
    .split('.')
    .reverse()
    .map((part) => physicalName(knex, part));
  return { name: name!, schema };
}

/** The name that the database knows a field's column by. */
export function physicalColumn(knex: Knex, object: CheckedObject, field: string): string {
  return physicalName(knex, columnOf(object, field));
}

/** The table of an object. `objects` are those that its lookups may point to. */
export function buildTableSpec(
  knex: Knex,
  object: CheckedObject,
  objects: readonly CheckedObject[],
): TableSpec {
  const fields = [...storedFields(object).values()];
  const target = ({ definition }: StoredField): CheckedObject | undefined =>
    objects.find(({ name }) => name === definition.reference);
  const physical = (names: readonly string[]): string[] =>
    names.map((name) => physicalColumn(knex, object, name));
  const stateFields = findStateFields(object);
  const governed = fields.filter(({ definition }) => definition.lifecycle !== undefined);
  const versions = governed.map(({ name }) => lifecycleColumnsFor(name).version);
  const declared = object.indexes ?? [];
  const indexes = [
    ...declared,
    ...uniqueKeys(object).map((names) => ({ fields: names, unique: true })),
    // A delete looks for the rows that point to it.
    ...fields.filter((f) => f.kind === 'reference' && target(f)).map(({ name }) => ({ fields: [name] })),
  ];

  const column = (field: StoredField): Omit<ColumnSpec, 'name'> => {
    const { name, kind, definition } = field;
    if (kind === 'key') return { type: keyType(object, true) };
    if (kind === 'reference') return { type: keyType(target(field), false) };
    if (kind === 'number' && (stateFields.includes(name) || versions.includes(name)))
      return { type: 'integer' };
    if (kind === 'decimal' && stateFields.includes(name)) return { type: 'bigint' };
    if (kind === 'options' || kind === 'references') return { type: 'json' };
    if (kind === 'option') {
      return {
        type: 'name',
        length: Math.max(100, ...listOptions(definition).map(({ value }) => value.length)),
      };
    }
    if (kind !== 'text' || !indexes.some((index) => index.fields.includes(name))) return { type: kind };
    return { type: 'name', length: Math.min(Math.max(255, definition.maxLength ?? 0), LONGEST_INDEXED) };
  };
  return {
    ...physicalTable(knex, object),
    columns: fields.map((field) => ({ name: physicalColumn(knex, object, field.name), ...column(field) })),
    primaryKey: object.idType === 'increments' ? undefined : physical([keyOf(object)]),
    indexes: indexes.map(({ fields: names, ...rest }) => ({ ...rest, columns: physical(names) })),
  };
}

function keyType(object: CheckedObject | undefined, generated: boolean): ColumnSpec['type'] {
  const declared = object?.fields[keyOf(object)];
  if (object?.idType !== 'increments' && declared?.type !== 'number') return 'name';
  const type = declared?.exact ? 'bigint' : 'integer';
  if (!generated || object?.idType !== 'increments') return type;
  return type === 'bigint' ? 'bigincrements' : 'increments';
}
