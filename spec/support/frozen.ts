import { readFileSync } from 'node:fs';

/** MariaDB and MySQL each have their own name for the collation that compares bytes and does not pad. */
async function adaptCollation(knex, sql) {
  const [[{ version }]] = await knex.raw('select version() as version');
  return /mariadb/i.test(version) ? sql : sql.replaceAll('utf8mb4_nopad_bin', 'utf8mb4_0900_bin');
}

/** Fills a spec's empty database with the one that was frozen in `fixtures/format-N`. It does not sync. */
export async function loadFrozen(db, format) {
  const file = new URL(`../../fixtures/format-${format}/${db.dialect}.sql`, import.meta.url);
  const dump = readFileSync(file, 'utf8');
  const sql = db.dialect === 'mysql' ? await adaptCollation(db.knex, dump) : dump;
  for (const statement of sql.split(/;\r?\n/).filter(Boolean)) await db.knex.raw(statement);
}
