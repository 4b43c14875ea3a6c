// What `authorize` saw of a record, and so what must still be true of it when a write goes through.
import type { CompiledObject } from '../rules/compile.js';
import type { Row } from '../schema/row.js';

/**
 * A record's stored fields and its summaries. Its formulas follow from those. What depends on the time is left out,
 * since it would never be the same twice.
 */
export function heldPart({ fields, summaries }: CompiledObject, record: Row): Row {
  const steady = [...summaries.values()].filter(({ readsClock }) => !readsClock);
  return Object.fromEntries([...fields.values(), ...steady].map(({ name }) => [name, record[name]]));
}
