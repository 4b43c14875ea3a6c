import assert from 'node:assert/strict';
import { clientOf, MOVE } from './kit.js';

/** One call for all rows. */
export default function batches({
  db,
  name,
  count,
  rows,
  edited,
  unique,
  open,
  filled,
  stored,
  moved,
  gone,
}) {
  const onEmpty = (work, options) => async () => {
    const engine = await open(options);
    return [() => work(engine), stored];
  };
  const onFull = (work, check, options) => async () => {
    const [engine] = await filled(options);
    return [() => work(engine), check];
  };
  const seeds = [{ object: name, externalId: 'title', records: rows }];
  const counted = (work) => async (engine) => assert.equal(await work(engine), count);

  return {
    'unchecked knex: batchInsert': onEmpty(() =>
      db.batchInsert(
        name,
        rows.map((row, i) => ({ id: String(1e9 + i), ...row })),
        500,
      ),
    ),
    'unchecked knex: update by filter': onFull(() => db(name).update(MOVE), moved),
    insertMany: onEmpty((engine) => engine.insertMany(name, rows)),
    updateMany: onFull((engine) => engine.updateMany(name, { batch: 0 }, MOVE), moved),
    renameState: onFull((engine) => engine.renameState(name, 'status', 'open', MOVE.status), moved),
    'upsert, each row its own values': onFull(
      (engine) => engine.upsert(name, edited, { on: ['title'] }),
      moved,
      unique,
    ),
    'guard: batchInsert': onEmpty((engine) => engine.guard().batchInsert(name, rows, 500)),
    'guard: merge, each row its own values': onFull(
      (engine) => engine.guard()(name).insert(edited).onConflict('title').merge(),
      moved,
      unique,
    ),
    'guard: update by filter': onFull((engine) => engine.guard()(name).update(MOVE), moved),
    'guard: delete by filter': onFull((engine) => engine.guard()(name).del(), gone),
    seed: onEmpty((engine) => engine.seed(seeds), unique),
    async 'seed, replayed'() {
      const engine = await open(unique);
      await engine.seed(seeds);
      return [async () => assert.equal((await engine.seed(seeds)).skipped, count), stored];
    },
    import: onEmpty((engine) => engine.imports.run(name, { rows }), unique),
    'import, upserting': onFull(
      (engine) => engine.imports.run(name, { rows: edited, writeMode: 'upsert', matchFields: ['title'] }),
      moved,
      unique,
    ),
    'import, all duplicates': onFull(
      counted(async (engine) => (await engine.imports.run(name, { rows })).errors),
      stored,
      unique,
    ),
    async undo() {
      const engine = await open();
      const { jobId } = await engine.imports.run(name, { rows });
      return [() => engine.imports.undo(jobId), gone];
    },
    audit: onFull(
      counted(async (engine) => (await engine.audit(name)).rows),
      stored,
    ),
    'HTTP: import': onEmpty((engine) => clientOf(engine)('POST', `/data/${name}/import`, { rows }), unique),
    'HTTP: list, page by page': onFull(
      counted(async (engine) => {
        const send = clientOf(engine);
        let listed = 0;
        for (let cursor = ''; cursor !== null;) {
          const page = await send('GET', `/data/${name}?limit=500${cursor && `&cursor=${cursor}`}`);
          [listed, cursor] = [listed + page.records.length, page.nextCursor];
        }
        return listed;
      }),
      stored,
    ),
  };
}
