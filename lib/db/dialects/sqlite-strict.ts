// A STRICT table takes only SQLite's own few types. But the name of a column's type is how we know what it holds, so
// there that name goes in a constraint which does nothing, and is read back from the table's definition.
import type { Query, TableName } from './facts.js';
import type { Quoting } from './quoting.js';

const STRICT_TYPES: Record<string, string> = {
  boolean: 'integer',
  bigint: 'integer',
  date_text: 'text',
  datetime_text: 'text',
};

/** A table's options come after its last parenthesis. */
const STRICT_OPTION = /\bstrict\b[^)]*$/i;

export async function isStrict(sql: Quoting, query: Query, table: TableName): Promise<boolean> {
  const [row] = await query(
    `select sql from ${sql.quote(table.schema ?? 'main')}.sqlite_master
     where type = 'table' and name = ? collate nocase`,
    [table.name],
  );
  return row !== undefined && STRICT_OPTION.test(String(row[0]));
}

export function spellStrictly(type: string): string {
  const stored = STRICT_TYPES[type];
  return stored ? `${stored} constraint writegate_${type} null` : type;
}

/** The type that a column stands for, if `spellStrictly` wrote it. Renaming a column may change its quotes. */
export function findIntendedType(definition: string, column: string): string | undefined {
  const spellings = [`\`${column}\``, `"${column}"`, ` ${column}`];
  return Object.keys(STRICT_TYPES).find((type) =>
    spellings.some((name) => definition.includes(`${name} ${spellStrictly(type)}`)),
  );
}
