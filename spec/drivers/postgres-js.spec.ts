import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { expect } from 'chai';
import { drizzle } from 'drizzle-orm/postgres-js';
import postgres from 'postgres';
import { defineLifecycle, Field } from 'writegate';
import { guardPostgres } from 'writegate/drivers';
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { capturingEngine, isPostgres } from '../support/layers/index.js';
import { examplesOf, outputOf } from '../support/manual.js';
import { brokenRules, codeOf, failure, gate, pathOf, range, until } from '../support/outcomes.js';
import { folder } from '../support/processes.js';

const machine = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  transitions: { a: ['b'], b: ['c'], c: [] },
};
const card = { name: 'card', systemFields: false, fields: { status: Field.text() }, validations: [machine] };
const move = (sql, to) => sql`update card set status = ${to}`;

/** Declares that each test has a card in state `a`, and can open instances that are ended after it. */
function withCard(db) {
  const site = {
    opened: [],
    open: (options, engine = site.engine) => site.keep(guardPostgres(engine, postgres)(db.url, options)),
    openUnguarded: (options) => site.keep(postgres(db.url, options)),
    keep: (sql) => site.opened[site.opened.push(sql) - 1],
    path: () => pathOf(site.engine, 'card', '1'),
    status: async () => (await db.knex('card').where({ id: '1' }).first()).status,
  };
  beforeEach(async () => {
    site.engine = await capturingEngine(db, { objects: [card] });
    await db.knex.raw(`insert into card values ('1', 'a');
      create function move(state text) returns text language sql as 'update card set status = state returning status';
      create table other (n integer)`);
  });
  afterEach(async () => {
    const opened = site.opened.splice(0);
    const leased = opened.map(({ stats }) => stats.leased);
    await Promise.all(opened.map((sql) => sql.end({ timeout: 0 })));
    expect(leased.filter(Boolean), 'connections that were never given back').to.eql([]);
  });
  return site;
}

onEachDatabase(
  'Guarded postgres.js',
  (db) => {
    const site = withCard(db);
    const { open, path, status } = site;
    const others = () => db.knex('other').orderBy('n').pluck('n');
    const untilBlocked = () =>
      until(() =>
        db
          .knex('pg_stat_activity')
          .where({ wait_event_type: 'Lock' })
          .whereRaw('datname = current_database()')
          .first(),
      );

    const file = () => join(folder({ 'move.sql': 'update card set status = $1 -- a comment' }), 'move.sql');
    const WAYS = {
      template: (sql, to) => move(sql, to),
      helpers: (sql, to) => sql`update ${sql('card')} set ${sql({ status: to })} ${sql`where id = ${'1'}`};`,
      join: (sql, to) => sql` `.join([sql`update card`, sql`set status = ${to}`]),
      unsafe: (sql, to) => sql.unsafe('update card set status = $1', [to]),
      file: (sql, to) => sql.file(file(), [to]),
      simple: (sql, to) => sql`select 1; update card set status = '${sql.unsafe(to)}'`.simple(),
      values: (sql, to) => sql`${move(sql, to)} returning *`.values(),
      raw: (sql, to) => sql`${move(sql, to)} returning *`.raw(),
      execute: (sql, to) => move(sql, to).execute(),
      forEach: (sql, to) => move(sql, to).forEach(() => undefined),
      batch: (sql, to) => sql.batch([sql`select 1`, move(sql, to)]),
      function: (sql, to) => sql`select move(${to})`,
    };
    const PLACES = {
      'on the pool': (work) => work(open()),
      'with prepare: false': (work) => work(open({ prepare: false })),
      'with max: 1': (work) => work(open({ max: 1 })),
      'on a reserved connection': async (work) => {
        using reserved = await open().reserve();
        await work(reserved);
      },
      'in a savepoint': (work) => open().begin((sql) => sql.savepoint(work)),
    };
    for (const [place, within] of Object.entries(PLACES)) {
      it(`judges each way of sending a write ${place}`, async () => {
        const ways = Object.entries(WAYS);
        const unguarded = site.openUnguarded();
        const describe = (result) => [result.command, result.count, result.length, [...result].flat()];
        const expected = [];
        for (const [, write] of ways) expected.push(describe(await write(unguarded, 'b')));
        await within(async (sql) => {
          for (const [i, [name, write]] of ways.entries()) {
            await sql`delete from card`;
            await sql`insert into card ${sql([{ id: '1', status: 'a' }])}`;
            expect(await brokenRules(write(sql, 'c')), name).to.eql(['flow']);
            expect(describe(await write(sql, 'b')), name).to.eql(expected[i]);
          }
        });
        expect(await path()).to.eql(['>a', 'a>b']);
      });
    }

    it('sends nothing until a query is awaited, and gives it the actor of the code that awaits it', async () => {
      const sql = open({ max: 3 });
      const ids = range(40).map((i) => `n${i}`);
      const asEach = (work) =>
        Promise.all(ids.map((id, i) => site.engine.withContext({ actor: { id } }, () => work(id, i))));
      const inserts = ids.map((id) => sql`insert into card values (${id}, 'a')`);
      await sql`select 1`;
      expect(await db.count('card')).to.equal(1);
      await asEach((_, i) => inserts[i]);
      await asEach((id) => sql.begin((tx) => [tx`update card set status = 'b' where id = ${id}`]));
      await asEach((id) =>
        sql.begin((tx) => tx`select 1`.cursor(() => tx`update card set status = 'c' where id = ${id}`)),
      );
      const entries = await db.knex('writegate_history');
      expect([entries.length, entries.filter((entry) => entry.actor_id !== entry.record_id)]).to.eql([
        120,
        [],
      ]);
    });

    it('calls a cursor, a forEach and a listener back in their own contexts', async () => {
      const sql = open({ max: 2 });
      const as = (id, work) => site.engine.withContext({ actor: { id } }, work);
      const add = (id) => sql`insert into card values (${id}, 'a')`.execute();
      await as('first', () =>
        Promise.all([sql`select 1`, sql`select 2`, sql.listen('news', () => undefined)]),
      );
      await as('cursor', () => sql`select 1`.cursor(() => add('cursor')));
      await as('each', () => sql`select 1`.forEach(() => add('each')));
      await as('listener', async () => {
        await sql.listen('news', add);
        await sql.notify('news', 'listener');
        await until(async () => (await db.count('card')) === 4);
      });
      expect((await db.knex('writegate_history').pluck('actor_id')).sort()).to.eql([
        'cursor',
        'each',
        'listener',
      ]);
    });

    it('keeps reads pipelined and prepared', async () => {
      const sql = open({ max: 1 });
      const read = (id) => sql`select status from card where id = ${id}`;
      await read('1');
      const reads = range(5).map(() => read('1').execute());
      await Promise.resolve();
      expect(sql.stats).to.include({ leased: 0, waiting: 0, idle: 0 });
      const names = (await Promise.all(reads)).map(({ statement }) => statement.name);
      expect([new Set(names).size, names[0] !== '']).to.eql([1, true]);
    });

    it('prepares a write again once its table has been altered', async () => {
      const sql = open({ max: 1 });
      const moveAndRead = (to) => sql`${move(sql, to)} returning *`;
      await moveAndRead('b');
      await db.knex.raw('alter table card add size integer');
      expect([[...(await moveAndRead('c'))], await path()]).to.eql([
        [{ id: '1', status: 'c', size: null }],
        ['a>b', 'b>c'],
      ]);
    });

    it('refuses a write while its triggers are disabled', async () => {
      await db.knex.raw('alter table card disable trigger user');
      expect([await codeOf(move(open(), 'c')), await status()]).to.eql(['MIGRATION_MISSING', 'a']);
    });

    it('commits nothing if the history of a write cannot be stored', async () => {
      await db.knex.raw('alter table writegate_history add check (false)');
      const sql = open();
      await failure(move(sql, 'b'));
      await failure(sql.begin((tx) => move(tx, 'b')));
      expect(await status()).to.equal('a');
    });

    it('keeps a transaction usable after a refusal, but not after an error of the database', async () => {
      const sql = open();
      await sql.begin('isolation level serializable', async (tx) => {
        await tx`insert into other values (1)`;
        expect(await brokenRules(move(tx, 'c'))).to.eql(['flow']);
        expect(await codeOf(tx`truncate card`)).to.equal('UNSUPPORTED_WRITE');
        expect([...(await tx`show transaction_isolation`.values())]).to.eql([['serializable']]);
      });
      const duplicate = await failure(
        sql.begin(async (tx) => {
          await move(tx, 'b');
          await failure(tx`insert into card values ('1', 'a')`);
        }),
      );
      expect([duplicate instanceof postgres.PostgresError, duplicate.code, duplicate.query]).to.eql([
        true,
        '23505',
        "insert into card values ('1', 'a')",
      ]);
      expect(await codeOf(sql.begin((tx) => [move(tx, 'b'), move(tx, undefined)]))).to.equal(
        'UNDEFINED_VALUE',
      );
      expect(await brokenRules(sql.begin((tx) => [tx`insert into other values (2)`, move(tx, 'c')]))).to.eql([
        'flow',
      ]);
      expect([await others(), await path()]).to.eql([[1], []]);
    });

    it('follows savepoints, nested transactions and rollback()', async () => {
      const sql = open();
      let ended;
      await sql.begin(async (tx) => {
        await failure(
          tx.savepoint('named', (inner) => move(inner, 'b').then(() => Promise.reject(new Error('No.')))),
        );
        await tx.begin((inner) => move(inner, 'b').then(() => inner.rollback()));
        expect(await brokenRules(tx.savepoint`update card set status = 'c'`)).to.eql(['flow']);
        await tx.savepoint((inner) => [move(inner, 'b')]);
        ended = tx;
      });
      await sql.begin((tx) => move(tx, 'c').then(() => tx.rollback()));
      expect([await codeOf(move(ended, 'c')), await path()]).to.eql(['UNSAFE_TRANSACTION', ['a>b']]);
    });

    it('lets an engine call join a transaction', async () => {
      const sql = open();
      const update = (trx, to) => site.engine.update('card', '1', { status: to }, { trx });
      await sql.begin((tx) =>
        update(tx, 'b')
          .then(() => move(tx, 'c'))
          .then(() => tx.rollback()),
      );
      expect(await status()).to.equal('a');
      await sql.begin((tx) => update(tx, 'b').then(() => move(tx, 'c')));
      expect([await path(), await codeOf(update(sql, 'a'))]).to.eql([['a>b', 'b>c'], 'INVALID_INPUT']);
    });

    it('takes a BEGIN as text only where postgres.js does', async () => {
      const pool = open();
      expect(await codeOf(pool`begin`)).to.equal('UNSAFE_TRANSACTION');
      expect(await codeOf(pool`begin; update card set status = 'b'; commit`.simple())).to.equal(
        'UNSUPPORTED_WRITE',
      );
      expect(await codeOf(pool.batch([move(pool, 'b'), pool`commit`]))).to.equal('UNSUPPORTED_WRITE');

      const sql = open({ max: 1 });
      const outcomes = await Promise.allSettled([
        sql`begin`,
        move(sql, 'b'),
        move(sql, 'a'),
        sql`select status from card`,
        sql`rollback`,
        sql`select status from card`,
      ]);
      expect(outcomes.map(({ value, reason }) => reason?.code ?? value[0]?.status ?? value.command)).to.eql([
        'BEGIN',
        'UPDATE',
        'VALIDATION_FAILED',
        'b',
        'ROLLBACK',
        'a',
      ]);
    });

    it('finishes the writes of a connection that is released, and takes no more', async () => {
      const reserved = await open().reserve();
      const writes = [move(reserved, 'b').execute(), move(reserved, 'c').execute()];
      await Promise.resolve();
      reserved.release();
      expect(await codeOf(move(reserved, 'a'))).to.equal('UNSAFE_TRANSACTION');
      await Promise.all(writes);
      expect(await path()).to.eql(['a>b', 'b>c']);
    });

    it('finishes the writes that it was given before end(), and drops an open transaction', async () => {
      const sql = open({ max: 1 });
      for (const query of [move(sql, 'b'), sql`begin`, move(sql, 'c')]) query.execute();
      await sql.end();
      expect([await path(), await codeOf(move(sql, 'c'))]).to.eql([['a>b'], 'CONNECTION_ENDED']);
    });

    it('gives forEach no row of a write that is refused', async () => {
      const sql = open();
      const seen = [];
      const moveEach = (to) => sql`${move(sql, to)} returning status`.forEach((row) => seen.push(row.status));
      await failure(moveEach('c'));
      await moveEach('b');
      expect(seen).to.eql(['b']);
    });

    it('gives each part of a batch its own outcome', async () => {
      const play = async (sql) => {
        const good = [sql`insert into other values (1) returning n`, sql`select 2 as n`];
        const bad = [sql`insert into other values (3)`, sql`select 1 / 0`];
        await sql.batch(good);
        const { code, index } = await failure(sql.batch(bad));
        const skipped = await Promise.all(bad.map(async (part) => (await failure(part)).skipped));
        return [(await Promise.all(good)).flat(), code, index, skipped, await sql.batch([])];
      };
      expect(await play(open())).to.eql(await play(site.openUnguarded()));
    });

    it('describes a write without making it', async () => {
      const sql = open();
      const { string, types } = await move(sql, 'c').describe();
      await sql.begin((tx) => tx`update card set status = 'c'`.describe().simple());
      expect([string, types, await status()]).to.eql(['update card set status = $1', [25], 'a']);
    });

    it('reads through cursors, with writes between their fetches', async () => {
      const sql = open();
      const states = (from) => from`select unnest(array['b', 'c']) as state`;
      const seen = [];
      for await (const [{ state }] of states(sql).cursor()) seen.push(state);
      await sql.begin(async (tx) => {
        for await (const [{ state }] of states(tx).cursor()) await move(tx, state);
        for await (const [{ state }] of states(tx).cursor()) if (seen.push(state)) break;
        await states(tx).cursor(() => sql.CLOSE);
        states(tx)
          .cursor(([{ state }]) => seen.push(state))
          .execute();
      });
      expect([seen, await path()]).to.eql([
        ['b', 'c', 'b', 'b', 'c'],
        ['a>b', 'b>c'],
      ]);
    });

    it('refuses a write by a cursor, though capture was started between its fetches', async () => {
      const sql = open();
      const late = (from) => from`select case when n = 3 then move('c') end from generate_series(1, 3) n`;
      const attempts = [
        () => sql`${move(sql, 'c')} returning *`.cursor(() => undefined),
        () => late(sql).forEach(() => undefined),
        () => sql.begin((tx) => late(tx).cursor(() => tx`insert into other values (1)`)),
      ];
      for (const attempt of attempts) expect(await codeOf(attempt)).to.equal('UNSUPPORTED_WRITE');
      expect(await status()).to.equal('a');
    });

    it('copies, but not into a registered table', async () => {
      const sql = open();
      const fill = async (opening, rows) => pipeline(Readable.from([rows]), await opening);
      await fill(sql`copy other from stdin`.writable(), '1\n');
      await sql.begin(async (tx) => {
        await move(tx, 'b');
        await fill(tx`copy other from stdin`.writable(), '2\n');
        expect(await text(await tx`copy card to stdout`.readable())).to.equal('1\tb\n');
      });
      const inTransaction = (copy) => sql.begin((tx) => tx`select 1`.then(() => fill(copy(tx), '2\tc\n')));
      expect([
        await codeOf(fill(sql`copy card from stdin`.writable(), '2\tc\n')),
        await codeOf(inTransaction((tx) => tx`copy card from stdin`.writable())),
        await codeOf(inTransaction((tx) => tx`copy card from stdin`.simple())),
      ]).to.eql(['WG001', 'WG001', 'WG001']);
      await failure(inTransaction((tx) => tx`select 1; copy card from stdin`.simple()));
      expect([await others(), await db.count('card')]).to.eql([[1, 2], 1]);
    });

    it('cancels a write that waits for a lock, for a connection, or for its turn', async () => {
      const sql = open({ max: 2 });
      await db.knex.transaction(async (trx) => {
        await trx('card').forUpdate();
        using reserved = await sql.reserve();
        const blocked = move(sql, 'b').execute();
        await untilBlocked();
        const waiting = move(sql, 'b').execute();
        await until(() => sql.stats.waiting === 1);
        expect((await Promise.all([codeOf(waiting), waiting.cancel()]))[0]).to.equal('57014');
        expect((await Promise.all([codeOf(blocked), blocked.cancel()]))[0]).to.equal('57014');
        const codes = Promise.all([codeOf(move(reserved, 'b')), codeOf(move(reserved, 'b'))]);
        await untilBlocked();
        await reserved.cancel();
        expect(await codes).to.eql(['57014', '57014']);
        expect(await codeOf(move(open({ query_timeout: 0.05 }), 'b'))).to.equal('QUERY_TIMEOUT');
      });
      expect(await codeOf(move(sql, 'b').signal(AbortSignal.abort()))).to.equal('57014');
      expect(await codeOf(sql.reserve().signal(AbortSignal.abort()))).to.equal('57014');
      expect(await status()).to.equal('a');
    });

    it('keeps nothing of a connection that is lost, and goes on with another', async () => {
      const sql = open({ max: 1 });
      const terminate = async ({ state }) => {
        await db.knex.raw('select pg_terminate_backend(?)', [state.pid]);
        await until(() => sql.stats.connections === 0);
      };
      const hasEnded = gate();
      await failure(sql.begin((tx) => move(tx, 'b').then(terminate).finally(hasEnded.open)));
      await hasEnded;
      await sql`begin`;
      await terminate(await move(sql, 'b'));
      await move(sql, 'b');
      expect(await path()).to.eql(['a>b']);
    });

    it('keeps reports from onnotice and from the console', async () => {
      const heard = [];
      const hear = ({ message }) => heard.push(message);
      const play = (sql, word) =>
        sql.unsafe(`do $$ begin update card set status = status; raise notice '${word}'; end $$`);
      const replaced = open();
      replaced.options.onnotice = hear;
      const { log } = console;
      console.log = hear;
      try {
        await play(open({ onnotice: hear }), 'handler');
        await play(open(), 'console');
        await play(open({ onnotice: false }), 'silent');
        await play(site.openUnguarded({ onnotice: hear }), 'unguarded');
        expect(await brokenRules(move(replaced, 'c'))).to.eql(['flow']);
      } finally {
        console.log = log;
      }
      expect(heard).to.eql(['handler', 'console', 'unguarded']);
    });

    it("gives a callback's trx the values that pg would, whatever the user's types and transforms", async () => {
      const question = `select ?::jsonb as json_value, ?::timestamptz as at, ?::bytea as bytes, ?::int8[] as list,
        ?::bool as flag, ?::text as nothing, 1.50 as decimal, date '2030-01-15' as day, 7 as seven`;
      const values = ['{"a_b":1}', new Date(0), Buffer.from([0, 255]), [1, null], true, null];
      const ask = async (knex) => {
        const { command, rowCount, rows } = await knex.raw(question, values);
        return { command, rowCount, rows };
      };
      const answers = [];
      const { engine } = await withLifecycle(async ({ trx }) => answers.push(await ask(trx)));
      const odd = {
        to: 25,
        from: [23, 25, 1043],
        serialize: (x) => `${x}`.toLowerCase(),
        parse: () => 'odd',
      };
      const transform = { ...postgres.camel, row: () => 'row', undefined: null };
      const sql = open({ types: { odd, bigint: postgres.BigInt }, transform }, engine);
      drizzle(sql);
      await engine.withContext({ actor: { id: 'Ann' } }, async () => {
        expect([...(await sql`insert into task (id, status) values (${'T'}, 'a') returning id`)]).to.eql([
          'row',
        ]);
      });
      expect(answers).to.eql([await ask(db.knex)]);
      expect((await engine.history('task', 't')).map(({ actorId }) => actorId)).to.eql(['Ann']);
    });

    it("gives an engine call that has joined the errors and rows that it has on the engine's own connection", async () => {
      await open().begin(async (trx) => {
        const duplicate = (ctx) => failure(site.engine.insert('card', { id: '1', status: 'a' }, ctx));
        const [joined, own] = [await duplicate({ trx }), await duplicate()];
        expect([joined.code, joined.message]).to.eql([own.code, own.message]);
        expect(await site.engine.list('card', {}, { trx })).to.eql(await site.engine.list('card'));
      });
    });

    it('lets a callback read through the pool, though writes hold every connection', async () => {
      const { engine } = await withLifecycle(() => sql`select 1`);
      const sql = open({ max: 2 }, engine);
      await Promise.all(range(6).map((id) => sql`insert into task (id, status) values (${id}, 'a')`));
      expect(await db.count('task')).to.equal(6);
    });

    async function withLifecycle(onCreate) {
      const lifecycle = defineLifecycle({
        name: 'tasks',
        object: 'task',
        initial: 'a',
        states: ['a', 'b'],
        transitions: { finish: { from: 'a', to: 'b' } },
        create: { validate: async (given) => void (await onCreate(given)) },
      });
      const task = { name: 'task', fields: { status: Field.text() } };
      return { engine: await capturingEngine(db, { objects: [card, task], lifecycles: [lifecycle] }) };
    }

    it('has the properties of an unguarded instance, and takes nothing but postgres.js', async () => {
      expect(Object.keys(open())).to.have.members(Object.keys(site.openUnguarded()));
      expect(guardPostgres(site.engine, postgres).camel).to.equal(postgres.camel);
      expect(await codeOf(() => guardPostgres(site.engine, {}))).to.equal('INVALID_INPUT');
      expect(await codeOf(open().file('/nothing.sql'))).to.equal('ENOENT');
    });

    it('prints what its page says', async () => {
      const [{ code }] = examplesOf('docs/postgres-js.md');
      expect(await runInApp(appFolder(), code, db.url)).to.eql({
        code: 0,
        stdout: outputOf(code),
        stderr: '',
      });
    });
  },
  isPostgres,
);

onEachDatabase(
  'What we rely on in postgres.js',
  (db) => {
    let sql;
    beforeEach(() => void (sql = postgres(db.url, { onnotice: false })));
    afterEach(() => sql.end({ timeout: 0 }));

    it('gives an awaited query to its handler, and sends the text that it builds', async () => {
      const query = sql`select ${1}::int`;
      const { handler } = query;
      const built = query.build();
      query.handler = Object.assign((given) => {
        given.build = () => ({ ...built, text: `${built.text} + 1 as n` });
        handler(given);
      }, handler);
      expect([[...(await query)], built.dynamic, sql.unsafe('').build().dynamic]).to.eql([
        [{ n: 2 }],
        false,
        true,
      ]);
    });

    it('keeps all that its methods say of a query in the fields that we copy', () => {
      const names = (query) => Object.keys(query).filter((name) => query[name] !== sql``[name]);
      const query = sql``
        .values()
        .transform(false)
        .parsers({})
        .describe()
        .cursor(2, () => undefined);
      expect(names(query)).to.include.members([
        'isRaw',
        'untransformed',
        'ownParsers',
        'onlyDescribe',
        'cursorFn',
        'cursorRows',
      ]);
      // A method that is new here may set a field that the guard does not copy.
      expect(Object.getOwnPropertyNames(query.constructor.prototype).join(' ')).to.equal(
        'constructor join resolve reject statement build text parameters cancel signal transform simple readable writable ' +
          'cursor describe stream forEach raw values parsers handle run execute then watch catch finally',
      );
      expect(Object.keys(sql).join(' ')).to.equal(
        'types typed unsafe identifier batch notify array json file parameters stats largeObject subscribe CLOSE END ' +
          'PostgresError options reserve listen begin close end',
      );
    });

    it("sends all of a transaction through its connection's lease", async () => {
      const calls = [];
      await sql.begin(async (tx) => {
        const query = tx`select 1`;
        await query;
        const { lease } = query.connection;
        const { send, release, kind } = lease;
        calls.push(kind);
        lease.send = (sent) => calls.push(sent.text) && send(sent);
        lease.release = () => calls.push('release') && release();
        await tx.savepoint((inner) => inner`select 2`);
      });
      expect(calls).to.eql(['transaction', 'savepoint "s0"', 'select 2', 'commit', 'release']);
    });

    it('tells a batch its connection before it reads its parts', async () => {
      using reserved = await sql.reserve();
      const parts = [reserved`select 1 / 0`];
      const batch = reserved.batch(parts);
      Object.defineProperty(batch, 'connection', {
        set(connection) {
          parts.length = 0;
          batch.resolve(connection);
        },
      });
      const { backend, lease, sent } = await batch;
      expect([lease.kind, sent]).to.eql(['reserve', []]);
      expect([...(await reserved`select pg_backend_pid()`.values())]).to.eql([[backend.pid]]);
    });

    it('learns of the failures in a transaction by watch', async () => {
      const outcome = await sql
        .begin((tx) => {
          const query = tx`select 1`;
          query.watch = (_, onError) => void onError?.(new Error('Watched.'));
          return query;
        })
        .catch((error) => error.message);
      expect(outcome).to.equal('Watched.');
    });

    it("publishes a notice's connection, and then reads onnotice from its options", async () => {
      const heard = [];
      const hear = ({ connection }) => heard.push(connection);
      sql.options.onnotice = ({ message }) => heard.push(message);
      const query = sql`do $$ begin raise notice 'hello'; end $$`;
      subscribe('postgres:notice', hear);
      await query.finally(() => unsubscribe('postgres:notice', hear));
      expect(heard).to.eql([query.connection.id, 'hello']);
    });

    it('sends a parameter of unknown type as it is', async () => {
      expect([...(await sql`select ${sql.typed('{"a":1}', 705)}::jsonb`.values())]).to.eql([[{ a: 1 }]]);
    });
  },
  isPostgres,
);

onOwnServers(
  'Guarded postgres.js',
  (db) => {
    const site = withCard(db);

    it('judges the writes of a transaction that is to be prepared', async () => {
      const sql = site.open();
      await sql.begin(async (tx) => {
        tx.prepare('writegate_spec');
        expect(await brokenRules(move(tx, 'c'))).to.eql(['flow']);
        await move(tx, 'b');
      });
      expect(await site.path()).to.eql([]);
      await sql`commit prepared 'writegate_spec'`;
      expect([await site.path(), await site.status()]).to.eql([['a>b'], 'b']);
    });

    it('tells a subscriber of the writes that were accepted', async () => {
      await db.knex.raw('create publication cards for table card');
      const sql = site.open({ publications: 'cards' });
      const seen = [];
      const subscription = await sql.subscribe('update:card', (row) => seen.push(row.status));
      await failure(move(sql, 'c'));
      await move(sql, 'b');
      await until(() => seen.length > 0);
      expect([seen, await codeOf(subscription.sql`select 1`)]).to.eql([['b'], 'COPY_IN_PROGRESS']);
    });
  },
  isPostgres,
);

onOwnServers(
  'Guarded postgres.js behind PgBouncer',
  (db) => {
    it('judges its own writes, and not those of an unguarded client that shares its sessions', async () => {
      const engine = await capturingEngine(db, { objects: [card] });
      const unguarded = db.connectThroughPgBouncer();
      const url = Object.assign(new URL(process.env.WRITEGATE_TEST_PGBOUNCER), {
        pathname: new URL(db.url).pathname,
      });
      await using sql = guardPostgres(engine, postgres)(url.href, { prepare: false });
      const play = async (id) => {
        await sql`insert into card values (${id}, 'a')`;
        const rules = await brokenRules(sql`update card set status = 'c' where id = ${id}`);
        await sql.begin((tx) => tx`update card set status = 'b' where id = ${id}`);
        await unguarded('card').where({ id }).update({ status: 'a' });
        return rules;
      };
      const outcomes = await Promise.all(range(30).map(play));
      expect([outcomes, await db.count('writegate_history')]).to.eql([range(30).map(() => ['flow']), 60]);
    });
  },
  isPostgres,
);
