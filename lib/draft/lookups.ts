// Turns foreign keys into lookups, where a lookup would mean the same.
import type { OutgoingKey } from '../db/dialects/foreign-keys-from.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { FieldDefinition } from '../schema/field.js';
import { findColumn } from '../tables/table.js';
import type { Survey, SurveyedColumn } from './survey.js';

/** A table that is to be an object. */
export interface KeyedTable extends Survey {
  readonly objectName: string;
  readonly key: SurveyedColumn;
}

export const announceIndex = (column: string): string =>
  `migrate will add an index on ${column}, which its lookup needs.`;

async function findTarget(
  unit: UnitOfWork,
  { target }: OutgoingKey,
  tables: readonly KeyedTable[],
): Promise<KeyedTable | undefined> {
  for (const each of tables) {
    if (await unit.run(unit.dialect.isSameTable(each.table, target))) return each;
  }
  return undefined;
}

/** The lookup for a foreign key, or the reason why there can be none. */
async function draftLookup(
  unit: UnitOfWork,
  column: SurveyedColumn,
  foreignKey: OutgoingKey,
  tables: readonly KeyedTable[],
): Promise<FieldDefinition | string> {
  const { columns, referencedColumns, onDelete } = foreignKey;
  if (columns.length > 1) return 'it has several columns';
  const target = await findTarget(unit, foreignKey, tables);
  if (!target) return 'that table is not drafted with this one';
  if (findColumn(unit.dialect, target.facts, referencedColumns[0]!)?.name !== target.key.name) {
    return "it does not point to that table's key";
  }
  if (column.derived) return 'its column is generated';
  if (onDelete === 'set_default') return 'no lookup has ON DELETE SET DEFAULT';
  if (onDelete === 'set_null' && !column.nullable) return 'it sets a NOT NULL column to null';
  const lookup = { type: 'lookup', reference: target.objectName } as const;
  return onDelete === 'none' ? lookup : { ...lookup, deleteBehavior: onDelete };
}

/** A table's lookups, by column. A field has one type, so the `states` get none. The rest is told in `notes`. */
export async function draftLookups(
  unit: UnitOfWork,
  table: KeyedTable,
  tables: readonly KeyedTable[],
  states: readonly SurveyedColumn[],
  notes: string[],
): Promise<Map<SurveyedColumn, FieldDefinition>> {
  const lookups = new Map<SurveyedColumn, FieldDefinition>();
  for (const foreignKey of table.foreignKeys) {
    const { name } = findColumn(unit.dialect, table.facts, foreignKey.columns[0]!)!;
    const column = table.columns.find((each) => each.name === name)!;
    let lookup = await draftLookup(unit, column, foreignKey, tables);
    if (typeof lookup !== 'string' && lookups.has(column)) lookup = 'its column is a lookup already';
    if (states.includes(column)) lookup = 'its column holds states';
    if (typeof lookup === 'string') {
      const subject = `The foreign key (${foreignKey.columns.join(', ')}) to ${foreignKey.target.name}`;
      notes.push(`${subject} is left to the database: ${lookup}.`);
      continue;
    }
    lookups.set(column, lookup);
    if (!table.facts.indexes.some(({ columns }) => columns[0] === name)) {
      notes.push(announceIndex(name));
    }
  }
  return lookups;
}
