// Two tables that are made alike. Plain knex writes one, and Writegate the other.
import { createEngine, defineEffect, Field, ObjectSchema } from 'writegate';

const PLAIN = 'twin';
const GUARDED = 'ticket';

const MACHINE = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  initialStates: ['open'],
  transitions: { open: ['working'], working: ['open', 'closed'], closed: [] },
};

const EFFECT = defineEffect({ name: 'notify', on: { object: GUARDED }, run() {} });

/** Reads every row in a form that loses no digit and depends on no time zone of this process. */
const READ_ROWS = {
  postgres: (knex, name) => knex(name).select(knex.raw('to_jsonb(??)::text as stored', [name])),
  mysql: (knex, name) => knex(name).options({ dateStrings: true, supportBigNumbers: true }),
  sqlite: (knex, name) => knex(name).select('*', knex.raw('quote(id) as id')),
};

/** Has a counter go on from the highest number in its column. */
const REWIND = {
  postgres: (name, column) =>
    `select setval(pg_get_serial_sequence('${name}', '${column}'), coalesce(max(${column}), 0) + 1, false) from ${name}`,
  mysql: (name) => `alter table ${name} auto_increment = 1`,
};

const PROPOSED = { postgres: 'excluded.??', sqlite: 'excluded.??', mysql: 'values(??)' };

/**
 * For an insert that numbers no row, SQLite reports the last number that the connection gave to a row of any table.
 * That means nothing, so it is set to this before each call, and is not compared.
 */
export const STALE_ROW_NUMBER = 987654321;

const named = (text, name) => text.replaceAll('$t', name);

function defineObject({ fields, object }) {
  return ObjectSchema.create({
    name: GUARDED,
    systemFields: false,
    additionalFields: true,
    fields: { ref: Field.text(), status: Field.select(['open', 'working', 'closed']), ...fields },
    validations: [MACHINE],
    ...object,
  });
}

/** A knex instance that reaches the database as `base` does, with the settings of a case. */
function connectLike(db, base, { config, connection, session }) {
  const afterCreate = (opened, done) => opened.query(session, (error) => done(error, opened));
  return db.connect({
    connection: { ...base.client.config.connection, ...connection },
    pool: session ? { afterCreate } : {},
    ...config,
  });
}

/** What a call is given. */
function buildSide(db, example, knex, name) {
  const { key = (n) => n, values = (n) => ({ note: `note ${n}` }) } = example;
  return {
    knex,
    name,
    values,
    unique: example.unique ?? (key ? ['id'] : ['ref']),
    table: () => knex(name),
    row: (n, status = 'open') => ({ ...(key && { id: key(n) }), ref: `r${n}`, status, ...values(n) }),
    proposed: (column) => knex.raw(PROPOSED[db.dialect], [column]),
  };
}

export async function createTwins(db, example, setting) {
  const { dialect } = db;
  const statements = [example[dialect]].flat();
  for (const sql of statements) {
    const names = sql.includes('$t') ? [PLAIN, GUARDED] : [PLAIN];
    for (const name of names) await db.knex.raw(named(sql, name));
  }

  const objects = [defineObject(example), ...(example.others ?? [])];
  const owner = connectLike(db, db.knex, { config: example.config });
  await db.engine(objects, { knex: owner, triggers: setting.triggers && example.takesTriggers !== false });
  const knex = connectLike(db, await setting.connect(db), example);
  const logger = { warn() {}, error() {} };
  const engine = createEngine({ knex, objects, logger, effects: setting.hasEffect ? [EFFECT] : [] });
  const keyOf = async (ref) => (await engine.list(GUARDED, { where: { ref } }))[0].id;

  if (dialect === 'sqlite') await knex.raw('create temp table scratch (id integer primary key)');

  async function readRows(name) {
    const tables = ['$t', ...(example.alsoWrites ?? [])].map((table) => named(table, name));
    const rows = [];
    for (const table of tables) rows.push(await READ_ROWS[dialect](db.knex, table).orderBy('id'));
    return rows;
  }

  return {
    plain: buildSide(db, example, knex, PLAIN),
    guarded: { ...buildSide(db, example, engine.guard(), GUARDED), engine, keyOf },
    readRows: (side) => readRows(side.name),
    readAll: async () => ({
      rows: await readRows(GUARDED),
      history: await db.count('writegate_history'),
      runs: await db.count('writegate_runs'),
      marks: await db.count('writegate_marks'),
    }),
    async levelCounters() {
      if (dialect === 'sqlite') await knex.raw(`replace into scratch values (${STALE_ROW_NUMBER})`);
      // No database promises which numbers a failed insert uses up.
      if (!example.counter || !REWIND[dialect]) return;
      for (const name of [PLAIN, GUARDED]) {
        await db.knex.raw(REWIND[dialect](named(example.counted ?? '$t', name), example.counter));
      }
    },
  };
}
