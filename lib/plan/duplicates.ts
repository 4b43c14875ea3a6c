import type { ObjectRead } from '../pipeline/object-read.js';
import { uniqueKeys } from '../schema/object.js';
import { plural } from '../schema/wording.js';
import type { Harm } from './harm.js';

/** The rows that would keep a new unique index from being made. The database compares them, as that index would. */
export async function findDuplicates({ unit, table }: ObjectRead): Promise<Harm[]> {
  const { object } = table;
  const harms: Harm[] = [];
  for (const fields of uniqueKeys(object)) {
    const columns = fields.map((name) => table.columns.get(name)!);
    const isHeld = table.uniqueKeys.some((key) => key.every((name) => fields.includes(name)));
    // A new column holds nulls, which never conflict.
    if (isHeld || columns.some(({ facts }) => facts.isMissing)) continue;
    const names = columns.map(({ sql }) => sql);
    const [row] = await unit.rows(
      `select sum(alike) from (select count(*) as alike from ${table.sql}
        where ${names.map((name) => `${name} is not null`).join(' and ')}
        group by ${names.join(', ')} having count(*) > 1) duplicates`,
    );
    const count = Number(row![0]);
    if (count === 0) continue;
    const message = `${object.name} has ${plural(count, 'row')} with the same ${fields.join(' and ')} as another, so its unique index cannot be made. Change or delete those first.`;
    const field = fields.length === 1 ? { field: fields[0] } : {};
    harms.push({ code: 'duplicate_values', object: object.name, ...field, count, message });
  }
  return harms;
}
