// The calls that are made on every table, in this order. `row(n, status)` is the table's nth row, whose `ref` is `rn`.

/** Each must do on a guarded knex just what it does on a plain one, whether that is to succeed or to fail. */
export const INSERTS = {
  'an insert': ({ table, row }) => table().insert(row(1)),
  'an insert that returns its row': ({ table, row }) => table().insert(row(2)).returning('*'),
  'an insert of several rows': ({ table, row }) => table().insert([row(3), row(4), row(5)]),
  'an insert of several rows that returns them': ({ table, row }) =>
    table()
      .insert([row(6), row(7)])
      .returning(['id', 'status']),
};

export const CHANGES = {
  'a move': ({ table }) => table().where({ ref: 'r1' }).update({ status: 'working' }),
  'a move of several rows': ({ table }) =>
    table().whereIn('ref', ['r1', 'r2', 'r3']).update({ status: 'working' }),
  'a move that the database computes': ({ table, knex }) =>
    table()
      .where({ ref: 'r1' })
      .update({ status: knex.raw("'closed'") })
      .returning('*'),
  'an update of the other columns': ({ table, values }) =>
    table().where({ ref: 'r1' }).update(values(21)).returning('*'),
  'an update that changes nothing': ({ table, values }) => table().where({ ref: 'r4' }).update(values(4)),
  'an update under an alias': ({ knex, name, values }) =>
    knex(`${name} as x`)
      .where('x.ref', 'r3')
      .update({ ...values(22), status: knex.raw("'open'") }),
  'an update of no row': ({ table }) => table().where({ ref: 'none' }).update({ status: 'closed' }),
  'a transaction': ({ knex, name, row }) =>
    knex.transaction(async (trx) => {
      await trx(name).insert(row(8));
      return trx(name).where({ ref: 'r8' }).update({ status: 'working' });
    }),
  'a delete': ({ table }) => table().where({ ref: 'r7' }).del(),
  'a delete of several rows': ({ table }) => table().whereIn('ref', ['r6', 'r7', 'r8']).del(),
};

export const CONFLICTS = {
  'an insert of a row that is there': ({ table, row }) => table().insert(row(4)),
  'an insert of a new row and one that is there': ({ table, row }) => table().insert([row(9), row(4)]),
  'an insert that ignores conflicts': ({ table, row, unique }) =>
    table()
      .insert([row(10), row(4)])
      .onConflict(unique)
      .ignore(),
  'a merge of a new row and one that is there': ({ table, row, unique }) =>
    table()
      .insert([row(11), row(4, 'working')])
      .onConflict(unique)
      .merge(),
  'a merge of some columns': ({ table, row, unique }) =>
    table().insert(row(4, 'open')).onConflict(unique).merge(['status']).returning('*'),
  'a merge that reads the proposed row': ({ table, row, values, unique, proposed }) => {
    const columns = ['status', ...Object.keys(values(23))];
    return table()
      .insert({ ...row(5, 'working'), ...values(23) })
      .onConflict(unique)
      .merge(Object.fromEntries(columns.map((column) => [column, proposed(column)])));
  },
};

/** Each breaks the machine, so it must be refused and leave nothing. By now `r1` is closed, and `r2` is working. */
export const ILLEGAL = {
  'an insert in a late state': ({ table, row }) => table().insert(row(30, 'closed')),
  'an insert of a good row and a bad one': ({ table, row }) => table().insert([row(30), row(31, 'closed')]),
  'an insert in a late state that the database computes': ({ table, row, knex }) =>
    table().insert(row(30, knex.raw("'closed'"))),
  'a move that is legal for only some rows': ({ table }) =>
    table().whereIn('ref', ['r1', 'r2']).update({ status: 'open' }),
  'an illegal move that the database computes': ({ table, knex }) =>
    table()
      .whereIn('ref', ['r1', 'r2'])
      .update({ status: knex.raw("'open'") }),
  'an illegal move after a legal one, in a transaction': ({ knex, name }) =>
    knex.transaction(async (trx) => {
      await trx(name).where({ ref: 'r2' }).update({ status: 'closed' });
      await trx(name).where({ ref: 'r2' }).update({ status: 'open' });
    }),
  'an illegal move by the engine': async ({ engine, name, keyOf }) =>
    engine.update(name, await keyOf('r1'), { status: 'open' }),
  'a bad row in a batch of the engine': ({ engine, name, row }) =>
    engine.insertMany(name, [row(30), row(31, 'closed')]),
};

export const ILLEGAL_CONFLICTS = {
  'a merge that makes an illegal move': ({ table, row, unique }) =>
    table()
      .insert([row(30), row(1, 'open')])
      .onConflict(unique)
      .merge(['status']),
};

/** Calls of the engine that give records, each with the plain statement that must store the same. */
export const ENGINE_CALLS = {
  insert: {
    engine: ({ engine, name, row }) => engine.insert(name, row(12)),
    plain: ({ table, row }) => table().insert(row(12)),
  },
  insertMany: {
    engine: ({ engine, name, row }) => engine.insertMany(name, [row(13), row(14)]),
    plain: ({ table, row }) => table().insert([row(13), row(14)]),
  },
  'update of the state': {
    engine: async ({ engine, name, keyOf }) => engine.update(name, await keyOf('r12'), { status: 'working' }),
    plain: ({ table }) => table().where({ ref: 'r12' }).update({ status: 'working' }),
  },
  'update of the other columns': {
    engine: async ({ engine, name, keyOf, values }) => engine.update(name, await keyOf('r13'), values(24)),
    plain: ({ table, values }) => table().where({ ref: 'r13' }).update(values(24)),
  },
};

export const ENGINE_CONFLICTS = {
  upsert: {
    engine: async ({ engine, name, keyOf, row }) =>
      engine.upsert(name, [row(15), { id: await keyOf('r14'), status: 'working' }], { on: ['id'] }),
    async plain({ table, row }) {
      await table().insert(row(15));
      await table().where({ ref: 'r14' }).update({ status: 'working' });
    },
  },
};
