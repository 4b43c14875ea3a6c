/** The statement for a table with `id`, `ref`, `status` and `note`, some more columns, and any of those respelt. */
export function table(more = '', parts = {}) {
  const { name = '$t', id = 'integer primary key', ref = '', status = 'varchar(20)', options = '' } = parts;
  const columns = [`id ${id}`, `ref varchar(20) ${ref}`, `status ${status}`, 'note varchar(40)', more];
  return `create table ${name} (${columns.filter(Boolean).join(', ')}) ${options}`;
}

/** The same statements for every database. */
export const everywhere = (statements) => ({ postgres: statements, mysql: statements, sqlite: statements });

/** A trigger on PostgreSQL, which needs a function. */
export const postgresTrigger = (when, body) => `
  create function $t_own() returns trigger language plpgsql as $$ begin ${body} end $$;
  create trigger own ${when} on $t for each row execute function $t_own()`;

/** A call that inserts the nth row with some values changed. */
export const inserting =
  (n, changes) =>
  ({ table, row }) =>
    table()
      .insert({ ...row(n), ...changes })
      .returning('*');

export const updating =
  (ref, changes) =>
  ({ table }) =>
    table().where({ ref }).update(changes);

/** The same two writes, by the engine and by plain knex. */
export const engineInserting = (n, changes) => ({
  engine: ({ engine, name, row }) => engine.insert(name, { ...row(n), ...changes }),
  plain: inserting(n, changes),
});

export const engineUpdating = (ref, changes) => ({
  engine: async ({ engine, name, keyOf }) => engine.update(name, await keyOf(ref), changes),
  plain: updating(ref, changes),
});
