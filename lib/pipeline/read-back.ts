import type { Row } from '../schema/row.js';
import { COLUMN_DEFAULT } from '../tables/table.js';
import type { Write } from './object-write.js';

/**
 * Whether a rule, the history or an extension must see what the database makes of these values before the write
 * commits. None of them looks at an undeclared column, and history can take a generated key unseen.
 */
export function needsReadBack({ table, hooks, target }: Write, values: Row): boolean {
  for (const name in values) {
    if (table.keeps(name, values[name] ?? null)) continue;
    const isUnjudged =
      name === hooks.key ? values[name] === COLUMN_DEFAULT && !hooks.judgesKey : !hooks.fields.has(name);
    if (!isUnjudged || target.extensions.length > 0) return true;
  }
  return !table.faithful;
}
