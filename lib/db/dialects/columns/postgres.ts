import type { ColumnFacts, Keeps } from '../facts.js';

/**
 * A join that gives, as `base`, the type behind the column `a` of the table `c`, through any number of domains.
 *
 * Its `cast_name` has no length for text or bits, since a cast cuts what an assignment would refuse. A type in the
 * table's own schema is named as the search path finds it, since each tenant may have its own.
 */
export const joinBaseType = (isTableQualified: boolean): string => `cross join lateral (
  with recursive chain(id, size) as (
    select a.atttypid, a.atttypmod
    union all
    select typbasetype, greatest(size, typtypmod) from chain join pg_type on oid = id where typtype = 'd')
  select format_type(id, size) as name,
    case
      when format_type(id, size) ~ '^(character|bit)' then format_type(id, -1)
      when n.nspname = 'pg_catalog' or (n.oid = c.relnamespace and ${!isTableQualified}) then format_type(id, size)
      else format('%I.%I', n.nspname, b.typname)
    end as cast_name,
    (select json_agg(enumlabel order by enumsortorder)::text from pg_enum where enumtypid = id) as members
  from chain join pg_type b on b.oid = id join pg_namespace n on n.oid = b.typnamespace
  where b.typtype <> 'd') base`;

export function keepsPostgresText({ type, members }: ColumnFacts): Keeps<string> {
  // An enum refuses whatever is not one of its members.
  if (members || /^(text|citext|character varying(\(\d+\))?)$/.test(type)) return true;
  return /^character\(\d+\)$/.test(type) && ((text) => !text.endsWith(' '));
}
