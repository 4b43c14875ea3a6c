import type { Query } from './facts.js';

/** Up to this many numbers are drawn and thrown away. Unlike `setval`, that can never move a sequence back. */
const MOST_DRAWN = 10_000;

/** The sequence that numbers a column, whether or not the column owns it. */
const SEQUENCE = `coalesce(pg_get_serial_sequence(t::text, attname)::regclass::oid, (
  select refobjid from pg_attrdef d join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid
  join pg_sequence on seqrelid = refobjid where adrelid = attrelid and adnum = attnum limit 1))`;

/** How many numbers the sequence must give before it is past the key. The key is the one parameter. */
const BEHIND =
  '(?::numeric - coalesce(pg_sequence_last_value(seqrelid), seqstart - seqincrement)) / seqincrement';

/** Moves a column's sequence past a key that has been inserted. One that the role may not move is left alone. */
export async function advanceSequence(
  query: Query,
  { table, column, key }: { table: string; column: string; key: string },
  mayJump: boolean,
): Promise<void> {
  const [row] = await query(
    `select seqrelid::regclass::text, has_sequence_privilege(seqrelid, 'update'),
       case when has_sequence_privilege(seqrelid, 'usage') then ceil(${BEHIND})::text end
     from to_regclass(?) t join pg_attribute on attrelid = t and attname = ?
     join pg_sequence on seqrelid = ${SEQUENCE} where seqincrement > 0 and seqmax >= ?::numeric`,
    [key, table, column, key],
  );
  const [sequence, maySet, behind] = row ?? [];
  if (!(Number(behind) > 0)) return;

  if (Number(behind) <= MOST_DRAWN) {
    await query('select count(nextval(?::regclass)) from generate_series(1, ?::integer)', [sequence, behind]);
    return;
  }
  if (!maySet || !mayJump) return;
  // Two of these must take turns, or the one with the lower key could come second and move the sequence back.
  await query("select pg_advisory_xact_lock(hashtext('writegate sequence'), hashtext(?))", [sequence]);
  await query(
    `select setval(seqrelid, ?::bigint) from pg_sequence where seqrelid = ?::regclass and ${BEHIND} > 0`,
    [key, sequence, key],
  );
}
