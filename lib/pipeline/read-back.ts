import type { Row } from '../schema/row.js';
import { COLUMN_DEFAULT } from '../tables/table.js';
import type { ObjectWrite } from './object-write.js';

/**
 * Whether a rule, the history or an extension must see what the database makes of these values before the write
 * commits. None of them looks at an undeclared column, and history can take a generated key unseen.
 */
export function needsReadBack({ table, compiled, registered }: ObjectWrite, values: Row): boolean {
  for (const name in values) {
    if (table.keeps(name, values[name] ?? null)) continue;
    const isUnjudged =
      name === compiled.key
        ? values[name] === COLUMN_DEFAULT && !compiled.judgesKey
        : !compiled.fields.has(name);
    if (!isUnjudged || registered.extensions.length > 0) return true;
  }
  return !table.storesVerbatim;
}
