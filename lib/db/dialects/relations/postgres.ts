import { queryRows, type Steps } from '../../steps.js';
import type { Relation, TableName } from '../facts.js';
import { findViewedTables, findWrittenTables, type Naming } from '../table-names.js';

/** The names of the relations whose numbers a query gives, other than `c` itself, as JSON text. */
const namesOf = (ids: string): string =>
  `(select coalesce(json_agg(json_build_object('schema', s.nspname, 'name', r.relname)), '[]')::text
    from pg_class r join pg_namespace s on s.oid = r.relnamespace where r.oid <> c.oid and r.oid in (${ids}))`;

/** A table's descendants, and all their ancestors. A sibling partition has none of its rows. */
const FAMILY = `with recursive
  below(id) as (select c.oid union select inhrelid from pg_inherits join below on inhparent = id),
  above(id) as (select id from below union select inhparent from pg_inherits join above on inhrelid = id)
  select id from above`;

/** A trigger's function may hide what it writes, so a view that has one is taken to write all that it reads. */
const READ_BY_VIEW_WITH_TRIGGERS = `select d.refobjid from pg_rewrite w
  join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid and d.refclassid = 'pg_class'::regclass
  where w.ev_class = c.oid and w.ev_type = '1' and exists (select from pg_trigger where tgrelid = c.oid)`;

const RULES = `select string_agg(pg_get_ruledef(oid), E'\\n') from pg_rewrite where ev_class = c.oid and ev_type <> '1'`;

const VIEW_TRIGGERS = `select string_agg(prosrc, E'\\n;') from pg_trigger join pg_proc p on p.oid = tgfoid
  where tgrelid = c.oid and c.relkind = 'v'`;

const RELATIONS = `select n.nspname::text, c.relname::text, pg_table_is_visible(c.oid)::text,
    case c.relkind when 'v' then pg_get_viewdef(c.oid) else '' end, concat((${RULES}), E'\\n', (${VIEW_TRIGGERS})),
    ${namesOf(READ_BY_VIEW_WITH_TRIGGERS)}, ${namesOf(FAMILY)}
  from pg_class c join pg_namespace n on n.oid = c.relnamespace, (select ?::name as wanted) given
  where c.relname = ?::name and c.relkind in ('r', 'p', 'v', 'f') and not pg_is_other_temp_schema(n.oid)
    and (wanted is null or wanted = n.nspname or (wanted = 'pg_temp' and n.oid = pg_my_temp_schema()))`;

export function* findPostgresRelations(naming: Naming, table: TableName): Steps<Relation[]> {
  const rows = (yield* queryRows(RELATIONS, [table.schema ?? null, table.name])) as string[][];
  return rows.map(([schema, name, isVisible, view, statements, read, family]) => ({
    schema: schema!,
    name: name!,
    isFoundByBareName: isVisible === 'true',
    passesWritesTo: [
      ...findViewedTables(naming, view!),
      ...findWrittenTables(naming, statements!),
      ...(JSON.parse(read!) as TableName[]),
    ],
    sharesRowsWith: JSON.parse(family!) as Required<TableName>[],
  }));
}
