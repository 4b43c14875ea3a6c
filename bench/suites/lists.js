// What a page costs at either end of a large table, and what its moves add. LIST_ROWS sets another size.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { allowUsers, createHandler, toNodeListener } from '../../dist/lib/http/index.js';
import { createEngine } from '../../dist/lib/index.js';
import { connect, freshDatabase } from '../support/databases.js';
import { interleave, millisecondsOf, printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

const ROWS = Number(process.env.LIST_ROWS ?? 1_000_000);
const WRITTEN = 1000;
const PAGE = 50;
const WARM_UPS = 300;
const ROUNDS = 301;
const SORTS = ['-due_on', 'due_on', 'status'];

const ANALYZE = {
  sqlite: 'analyze',
  sqlite3: 'analyze',
  postgres: 'vacuum analyze',
  mysql: 'analyze table ticket, writegate_history',
};

/** The engine writes the first rows and moves half of them. SQL then copies those, with their history. */
async function fill(database) {
  const db = await connect(await freshDatabase(database));
  const indexes = [{ fields: ['due_on', 'id'] }, { fields: ['status', 'id'] }];
  const engine = createEngine({ knex: db, objects: [ticket('ticket', { idType: 'increments', indexes })] });
  await engine.sync();
  const rows = range(WRITTEN).map((i) => ({ ...rowOf(i), ...(i % 10 === 0 && { due_on: null }) }));
  await engine.insertMany('ticket', rows);
  await engine.updateMany('ticket', { urgent: true }, { status: 'working' });

  const columns = [...Object.keys(rowOf(0)), 'created_at', 'updated_at'].join();
  const entry = 'object, field, from_state, to_state, at_ms, source';
  for (let count = WRITTEN; count < ROWS; count *= 2) {
    const copied = Math.min(count, ROWS - count);
    const key = database === 'mysql' ? 'cast(record_id as signed)' : 'cast(record_id as integer)';
    await db.raw(
      `insert into ticket (id, ${columns}) select id + ${count}, ${columns} from ticket where id <= ${copied}`,
    );
    await db.raw(`insert into writegate_history (record_id, ${entry})
      select ${key} + ${count}, ${entry} from writegate_history where ${key} <= ${copied} order by id`);
  }
  await db.raw(ANALYZE[database]);
  return { db, engine };
}

/** Gives two ways to send a GET: over a socket, and straight to the handler. */
async function serve(engine) {
  const handler = createHandler(engine, { authenticate: () => ({ id: 'u' }), authorize: allowUsers });
  const server = createServer(toNodeListener(handler)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const sendBy = (send) => async (path) => {
    const response = await send(`http://127.0.0.1:${server.address().port}/api/v1${path}`);
    assert.equal(response.status, 200);
    return response.json();
  };
  return { server, get: sendBy(fetch), call: sendBy((url) => handler(new Request(url))) };
}

async function compare(get, paths) {
  await interleave(paths, WARM_UPS, (path) => millisecondsOf(() => get(path)));
  const [first, second] = await interleave(paths, ROUNDS, (path) => millisecondsOf(() => get(path)));
  return [first, second, second / first];
}

/** The path of the last page, whose cursor comes from a page of only the record before it. */
async function findLastPage(engine, get, sort) {
  const opposite = sort.startsWith('-') ? sort.slice(1) : `-${sort}`;
  const [before, first] = (await engine.list('ticket', { sort: opposite, limit: PAGE + 1 })).reverse();
  const { nextCursor } = await get(`/data/ticket?sort=${sort}&limit=1&id.in=${before.id},${first.id}`);
  const path = `/data/ticket?sort=${sort}&cursor=${nextCursor}`;
  const page = await get(path);
  assert.deepEqual([page.records.length, page.nextCursor], [PAGE, null]);
  return path;
}

export default async function lists(databases) {
  const ends = [];
  const moves = [];
  const totals = [];
  for (const database of databases) {
    const { db, engine } = await fill(database);
    const { server, get, call } = await serve(engine);
    for (const sort of SORTS) {
      const paths = [`/data/ticket?sort=${sort}`, await findLastPage(engine, get, sort)];
      ends.push([`sort=${sort}, ${database}`, ...(await compare(get, paths))]);
    }
    const paths = ['/data/ticket/1', '/data/ticket?sort=-due_on&include=next'];
    moves.push([`over a socket, ${database}`, ...(await compare(get, paths))]);
    moves.push([`the handler alone, ${database}`, ...(await compare(call, paths))]);
    totals.push([
      database,
      await millisecondsOf(async () => assert.equal((await call('/counts/ticket')).total, ROWS)),
      await millisecondsOf(async () =>
        assert.equal((await call('/stats/ticket/status')).states[0].stays, ROWS / 2),
      ),
    ]);
    server.close();
    await db.destroy();
  }
  const size = `${ROWS.toLocaleString('en')} rows`;
  printTable(`A page of ${PAGE} from ${size}, in ms`, ['', 'first', 'last', 'ratio'], ends);
  printTable('A page with its moves, in ms', ['', 'one record', `a page of ${PAGE}`, 'ratio'], moves);
  printTable(`All ${size}, in ms`, ['', 'counts', 'stats'], totals);
}
