import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import * as objection from 'objection';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { playModel, throughKnex } from '../support/model.js';
import { Request } from '../support/objects.js';
import { codeOf, failure, inZone, pathOf, range, refusal } from '../support/outcomes.js';

const Task = ObjectSchema.create({
  name: 'task',
  systemFields: false,
  additionalFields: true,
  fields: {
    status: Field.select({ required: true, options: ['open', 'working', 'done'] }),
    points: Field.number({ max: 10 }),
    due_at: Field.datetime(),
    meta: Field.json(),
  },
  validations: [
    {
      type: 'state_machine',
      name: 'flow',
      field: 'status',
      initialStates: ['open'],
      transitions: { open: ['working'], working: ['done'], done: [] },
    },
  ],
});

async function createTables(knex) {
  await knex.schema.createTable('task', (table) => {
    table.increments();
    table.string('code', 20).unique();
    table.string('status', 20).notNullable().defaultTo('open');
    table.integer('points').defaultTo(1);
    table.datetime('due_at');
    table.json('meta');
    table.decimal('price', 8, 2);
    table.boolean('urgent');
  });
  await knex.schema.createTable('note', (table) => {
    table.increments();
    table.integer('task_id');
    table.string('text');
  });
  await knex('task').insert(['a', 'b', 'c'].map((code) => ({ code })));
  await knex('note').insert({ task_id: 2, text: 'working' });
}

class TaskModel extends objection.Model {
  static tableName = 'task';
  static jsonAttributes = ['meta'];
  static relationMappings = () => ({
    notes: {
      relation: objection.Model.HasManyRelation,
      modelClass: NoteModel,
      join: { from: 'task.id', to: 'note.task_id' },
    },
  });
}
class NoteModel extends objection.Model {
  static tableName = 'note';
}

/** Each write form, given `to`, the state that an update moves to, and `start`, the one that an insert has. */
const FORMS = {
  insert: ({ k, start }) =>
    k('task').insert({
      code: 'd',
      status: start,
      urgent: true,
      price: 1.5,
      due_at: new Date(1.7e12),
      meta: '{"a":1}',
    }),
  'insert of several': ({ k, start }) =>
    k('task').insert([
      { code: 'd', status: 'open', points: 2 },
      { code: 'e', status: start },
    ]),
  'insert with returning': ({ k, start }) =>
    k
      .insert(
        [
          { code: 'e', status: start },
          { code: 'd', status: start },
        ],
        ['id', 'code as name'],
      )
      .into('task'),
  'insert returning its key': ({ k, start }) =>
    k('task').insert(
      [
        { code: 'e', status: start },
        { code: 'd', status: start },
      ],
      'id',
    ),
  'insert of a raw value': ({ k, start }) =>
    k('task')
      .insert({
        status: k.raw('lower(?)', [start.toUpperCase()]),
        points: k('note').max('task_id'),
        due_at: '2024-01-02 03:04:05',
      })
      .returning('*'),
  batchInsert: ({ k, start }) =>
    k
      .batchInsert(
        'task',
        range(5).map((i) => ({ code: `n${i}`, status: i < 4 ? 'open' : start })),
        2,
      )
      .returning('id'),
  'batchInsert in a plain transaction': ({ k, plain, start }) =>
    plain.transaction((trx) => k.batchInsert('task', [{ code: 'd', status: start }]).transacting(trx)),
  'update by id': ({ k, to }) =>
    k('task').where({ id: 1 }).update({ status: to, urgent: false, code: undefined }),
  'update by id and other columns': ({ k, to }) =>
    k('task')
      .where({ code: 'a', 'task.id': 1, due_at: null })
      .whereIn('status', ['open', 'x'])
      .whereNot('points', '>', 1)
      .update({ status: to }, 'code'),
  'update by id or another column': ({ k, to }) =>
    k('task').where({ id: 1 }).orWhere({ code: 'b' }).update({ status: to }),
  'update by all but one id': ({ k, to }) =>
    k('task').whereNot({ id: 1 }).where({ points: 1 }).update({ status: to }),
  'update of one column': ({ k, to }) => k('task').where('id', '2').update('status', to),
  'update with returning': ({ k, to }) => k('task').where('id', '>', 1).update({ status: to }, '*'),
  'update of every row': ({ k, to }) => k('task').update({ status: to }),
  'update with or': ({ k, to }) =>
    k('task').where({ code: 'a' }).orWhereIn('id', k('note').select('task_id')).update({ status: to }),
  'update with a limit': ({ k, to }) => k('task').orderBy('id', 'desc').limit(1).update({ status: to }),
  'update from a subquery': ({ k, to }) =>
    k('task')
      .where({ id: 2 })
      .update({
        status: k('note')
          .select(k.raw('replace(text, ?, ?)', ['working', to]))
          .whereRaw('task_id = task.id'),
      }),
  'update under an alias': ({ k, to }) =>
    k('task as t')
      .where('t.id', 1)
      .update({ status: to, points: k.raw('t.points + 2') }),
  'update under an object alias': ({ k, to }) => k({ t: 'task' }).where('t.code', 'b').update({ status: to }),
  'update of a raw table': ({ k, to }) => k(k.raw('task')).where({ id: 1 }).update({ status: to }),
  'update in a schema': ({ k, to, schema }) =>
    k.withSchema(schema).table('task').where({ id: 1 }).update({ status: to }),
  'update of a qualified table': ({ k, to, schema }) =>
    k(`${schema}.task`).where('task.id', 1).update({ status: to }),
  'update of a clone': ({ k, to }) => k('task').where({ id: 1 }).clone().update({ status: to }).clone(),
  'update of a user-params clone': ({ k, to }) =>
    k.withUserParams({ a: 1 })('task').where({ id: 1 }).update({ status: to }),
  increment: ({ k, legal }) =>
    k('task')
      .where({ id: 1 })
      .increment('points', legal ? 9 : 10),
  'decrement beside an update': ({ k, legal }) =>
    k('task')
      .whereIn('id', [1, 2])
      .decrement({ points: legal ? 1 : -10 })
      .update({ urgent: true }),
  merge: ({ k, to }) =>
    k('task')
      .insert([
        { code: 'a', status: to },
        { code: 'd', status: 'open' },
      ])
      .onConflict('code')
      .merge()
      .returning('code'),
  'merge of some columns': ({ k, to }) =>
    k('task')
      .insert({ code: 'b', status: to, points: 9 })
      .onConflict(['code'])
      .merge(['status'])
      .returning('*'),
  'merge of expressions': ({ k, legal, dialect }) =>
    k('task')
      .insert({ id: 1, code: 'a', points: legal ? 2 : 10 })
      .onConflict('id')
      .merge({ points: k.raw(`task.points + ${dialect === 'mysql' ? 'values(points)' : 'excluded.points'}`) })
      .returning('points'),
  ignore: ({ k, start }) =>
    k('task')
      .insert([
        { code: 'a', status: 'done' },
        { code: 'd', status: start },
      ])
      .onConflict('code')
      .ignore()
      .returning('code'),
  transaction: ({ k, to }) =>
    k.transaction(async (trx) => [
      await trx('note').insert({ text: 'x' }, 'id'),
      await trx('task').where({ id: 1 }).update({ status: to }),
    ]),
  savepoint: ({ k, to }) =>
    k.transaction((trx) => trx.transaction((inner) => inner('task').where({ id: 1 }).update({ status: to }))),
  'transaction that is committed by hand': async ({ k, to }) => {
    const trx = await k.transaction();
    return trx('task')
      .where({ id: 1 })
      .update({ status: to })
      .finally(() => trx.commit());
  },
  transacting: ({ k, to }) =>
    k.transaction((trx) => k('task').transacting(trx).where({ id: 1 }).update({ status: to })),
  'transacting in a plain transaction': ({ k, plain, to }) =>
    plain.transaction((trx) => k('task').where({ id: 1 }).update({ status: to }).transacting(trx).clone()),
  "Objection in the engine's transaction": ({ k, plain, engine, to }) =>
    (k === plain ? k : engine).transaction((trx) => TaskModel.query(trx).findById(1).patch({ status: to })),
  'batchInsert of a user-params clone': ({ k, plain, start }) =>
    plain.transaction((trx) =>
      k
        .withUserParams({})
        .batchInsert('task', [{ status: start }])
        .transacting(trx),
    ),
  'Objection insert': ({ k, start }) =>
    TaskModel.query(k).insertAndFetch({ code: 'd', status: start, meta: { a: [1] } }),
  'Objection patch': ({ k, to }) => TaskModel.query(k).patchAndFetchById(1, { status: to }),
  'Objection instance update': async ({ k, to }) =>
    (await TaskModel.query(k).findById(2)).$query(k).update({ status: to }),
  'Objection graph': ({ k, to }) =>
    TaskModel.transaction(k, (trx) =>
      TaskModel.query(trx).upsertGraphAndFetch({ id: 1, status: to, notes: [{ text: 'new' }] }),
    ),
};

const ALWAYS_LEGAL = {
  del: ({ k }) => k('task').where({ id: 1 }).del(),
  'del with returning': ({ k }) => k('task').whereNot({ code: 'b' }).del('code'),
  'update of no row': async ({ k }) => [
    await k('task').where({ id: 99 }).update({ points: 1 }),
    await k('task').whereIn('id', []).update({ points: 1 }, 'id'),
  ],
  'writes by an id whose row fails the rest': async ({ k }) => [
    await k('task').where({ id: 1, code: 'b' }).update({ points: 2 }),
    await k('task').where({ id: 1 }).where({ id: 2 }).update({ points: 2 }),
    await k('task').where({ id: 1 }).whereNotNull('due_at').del(),
    await k('task').where({ id: 2 }).whereNotIn('code', ['a', 'c']).del(),
  ],
  'writes whose where lacks a value': async ({ k }) => {
    const lacking = [
      k('task').where({ id: 1, code: undefined }).del(),
      k('task').whereIn('code', ['a', undefined]).update({ points: 2 }),
      k('task')
        .where((query) => query.where({ code: undefined }))
        .update({ points: 2 }),
      k('task').whereRaw('code = ?', [undefined]).del(),
    ];
    return (await Promise.all(lacking.map(failure))).map(({ message }) => message.slice(0, 17));
  },
  'writes whose where ends in a comment': async ({ k }) => [
    await k('task').whereRaw('id > 1 -- not the first').update({ points: 2 }),
    await k('task as t').whereRaw('t.id > 2 -- the last').update({ points: 3 }),
    await k('task').whereRaw('id = 1 -- the first').del(),
  ],
  'update under an empty group': ({ k }) =>
    k('task')
      .where(() => undefined)
      .increment('points'),
  'del by a subquery': ({ k }) =>
    k('task').whereExists(k('note').whereRaw('note.task_id = task.id')).orWhere({ code: 'c' }).del(),
  'insert of nothing but defaults': ({ k }) => k('task').insert({}),
  'merge under a condition': ({ k, dialect }) =>
    dialect !== 'mysql' &&
    Promise.all(
      [
        { code: 'a', points: 5 },
        { code: 'b', points: 0 },
      ].map((row) =>
        k('task')
          .insert(row)
          .onConflict('code')
          .merge()
          .whereRaw('excluded.points > task.points')
          .returning('code'),
      ),
    ),
  'update through a join': ({ k, dialect }) =>
    dialect === 'mysql' &&
    k('task')
      .join('note', 'note.task_id', 'task.id')
      .update({ 'task.status': k.ref('note.text') }),
  'update from another table': ({ k, dialect, version }) =>
    dialect === 'postgres' &&
    version > 2 &&
    k('task')
      .updateFrom('note')
      .whereRaw('note.task_id = task.id')
      .update({ status: k.ref('note.text') }),
  'del through a join': ({ k, dialect }) =>
    dialect !== 'sqlite' && k('task').join('note', 'note.task_id', 'task.id').del(),
  'update by a loosely spelt id': ({ k }) => k('task').where('id', '1 ').update({ points: 2 }),
  'update of JSON text': async ({ k }) => [
    await k('task').where({ id: 1 }).update({ meta: '{"a": 12345678901234567890}' }),
    await k('task').whereRaw("concat(meta) like '%1234567890123456789%'").pluck('id'),
  ],
  'update under an alias, with a cast': ({ k, dialect }) =>
    k('task as t')
      .where('t.id', 1)
      .update({ code: k.raw('t.points + 1'), points: k.raw(dialect === 'sqlite' ? '2' : 't.points * 1.6') }),
  'update in an order that keeps a column unique': async ({ k, dialect }) =>
    dialect === 'mysql' &&
    k('task')
      .orderBy('code', 'desc')
      .update({ code: k.raw('char(ascii(code) + 1)') }),
  'merge of a default': async ({ k }) => {
    await k('task').update({ points: 5 });
    return k('task')
      .insert({ code: k.raw("lower('A')") })
      .onConflict('code')
      .merge(['points'])
      .returning('points');
  },
  'Objection delete': ({ k }) => TaskModel.query(k).deleteById(3),
};

for (const [version, factory] of [
  [3, knex3],
  [2.5, knex2],
]) {
  onEachDatabase(`A guarded knex ${version}`, (db) => {
    async function setUp(config) {
      const plain = db.connect(config, factory);
      await createTables(plain);
      const engine = await db.engine([Task], { knex: plain });
      const schema = { sqlite: 'main', postgres: 'public' }[db.dialect] ?? new URL(db.url).pathname.slice(1);
      const args = (k, legal) => ({
        k,
        plain,
        engine,
        schema,
        legal,
        version,
        dialect: db.dialect,
        to: legal ? 'working' : 'done',
        start: legal ? 'open' : 'done',
      });
      const rows = async () => [await plain('task').orderBy('id'), await plain('note').orderBy('id')];
      const restore = async () => {
        await plain.schema.dropTable('task').dropTable('note');
        await createTables(plain);
      };
      return { plain, engine, guarded: engine.guard(), args, rows, restore };
    }

    it('gives the same results and rows as a plain one for legal writes', async () => {
      const { plain, guarded, args, rows, restore } = await setUp();
      for (const [name, form] of Object.entries({ ...FORMS, ...ALWAYS_LEGAL })) {
        const outcomes = [];
        for (const k of [plain, guarded]) {
          const result = await inZone('Asia/Kolkata', async () => form(args(k, true)));
          // A row that meets a conflict uses up a key in a plain insert only.
          const stored = (await rows()).map((table) =>
            table.map((row) => (/merge|ignore/.test(name) && row.id > 3 ? { ...row, id: 'new' } : row)),
          );
          const isArbitrary = db.dialect === 'mysql' && /merge|ignore/.test(name);
          outcomes.push(
            JSON.parse(
              JSON.stringify([isArbitrary ? result.length : result, stored], (_, value) =>
                value?.command ? value.rowCount : value,
              ),
            ),
          );
          await restore();
        }
        expect(outcomes[1], name).to.eql(outcomes[0]);
      }
    });

    if (db.dialect === 'mysql')
      it('refuses an expression under an alias that reads an earlier assignment', async () => {
        const { guarded, rows } = await setUp();
        const before = await rows();
        const error = await guarded('task as t')
          .update({ points: 5, code: guarded.raw('t.points + 1') })
          .catch((thrown) => thrown);
        expect(error.message).to.contain('computes code from points');
        expect(await rows()).to.eql(before);
      });

    it('refuses each write form when it is illegal, and changes nothing', async () => {
      const { guarded, args, rows } = await setUp();
      const before = await rows();
      for (const [name, form] of Object.entries(FORMS)) {
        const error = await failure(() => form(args(guarded, false)));
        expect(error.code, `${name}: ${error.message}`).to.equal('VALIDATION_FAILED');
        expect(await rows(), name).to.eql(before);
      }
      expect(await db.count('writegate_history')).to.equal(0);
    });

    it('refuses a write that it cannot judge', async () => {
      const { guarded: k, plain, rows } = await setUp();
      const before = await rows();
      const move = (on = k) => on('task').update({ status: 'done' });
      const writes = [
        () => k.with('moved', move()).from('note'),
        () => k.with('moved', move(plain)).from('note').del(),
        () => k.with('moved', (query) => query.from('task').del()).from('note'),
        () => k.raw('?', [move()]),
        () => k('task').insert(k('note').select('text')),
        () => k('task').truncate(),
        () => k(k.raw('note, task')).update({ status: 'done' }),
        () => move().stream(),
        ...(db.dialect === 'mysql'
          ? [
              () => k('note').join('task as t', 't.id', 'task_id').update({ 't.status': 'done' }),
              () => k('note').join('task', 'task.id', 'task_id').update({ status: 'done' }),
            ]
          : []),
      ];
      for (const write of writes) expect(await codeOf(write), String(write)).to.equal('UNSUPPORTED_WRITE');
      expect(await rows()).to.eql(before);
      expect(move().toString()).to.equal(move(plain).toString());
    });

    it('knows a table and a column in another case, and leaves a namesake alone', async () => {
      const { guarded: k, plain } = await setUp();
      if (db.dialect !== 'postgres')
        expect(await refusal(k('task').where({ id: 1 }).update({ STATUS: 'done' }))).to.eql([
          'status:invalid_transition',
        ]);
      if (db.dialect === 'sqlite')
        return expect(await refusal(k('TASK').where({ id: 1 }).update({ status: 'done' }))).to.have.length(1);
      const other = db.dialect === 'postgres' ? 'other.task' : 'TASK';
      if (db.dialect === 'postgres') await plain.raw('create schema other');
      await plain.raw('create table ?? (status text)', [other]);
      await k(other).insert({ status: 'anything' });
      expect(await plain(other).pluck('status')).to.eql(['anything']);
    });

    it('works under knexSnakeCaseMappers', async () => {
      const { guarded: k, engine } = await setUp(objection.knexSnakeCaseMappers());
      await k('task')
        .where({ id: 1 })
        .update({ dueAt: new Date(1.7e12), status: 'working' });
      expect((await engine.get('task', 1)).due_at).to.equal(new Date(1.7e12).toISOString());
      expect(await refusal(k('task').where({ id: 1 }).update({ dueAt: 'soon' }))).to.eql([
        'due_at:invalid_date',
      ]);
      const result = await k('task').where({ id: 2 }).update({ dueAt: null }, ['dueAt']);
      expect(result).to.eql(db.dialect === 'mysql' ? 1 : [{ dueAt: null }]);
    });

    it("takes the actor from its context or from withContext, and keeps the driver's own errors", async () => {
      const { guarded, engine } = await setUp();
      const Bound = TaskModel.bindKnex(guarded);
      await engine.withContext({ actor: { id: 'u1' } }, () =>
        Bound.query().findById(1).patch({ status: 'working' }),
      );
      await engine
        .guard({ actor: { id: 'u2' } })
        .transaction((trx) => trx('task').where({ id: 1 }).update({ status: 'done' }));
      expect((await engine.history('task', 1)).map(({ actorId }) => actorId)).to.eql(['u1', 'u2']);
      const [ours, theirs] = [
        await failure(guarded('task').insert({ code: 'a' })),
        await failure(db.knex('task').insert({ code: 'a' })),
      ];
      expect(ours.code).to.equal(theirs.code);
      if (db.name !== 'better-sqlite3')
        expect(await failure(Bound.query().insert({ code: 'a' }))).to.be.instanceOf(
          objection.UniqueViolationError,
        );
    });

    it('keeps each instance to its own actor, parameters, listeners and bound models', async () => {
      const { plain, engine } = await setUp();
      const heard = [];
      const [first, second] = ['u1', 'u2'].map((id) => engine.guard({ actor: { id } }));
      const clone = first.withUserParams({ a: 1 });
      for (const [name, k] of Object.entries({ plain, first, second, clone })) {
        k.on('query', () => heard.push(name));
        TaskModel.bindKnex(k);
      }
      await clone('note').first();
      await second.select().from('note');
      await plain.raw('select 1');
      expect(heard).to.eql(['clone', 'first', 'plain', 'second', 'plain', 'plain']);
      expect([first.userParams, clone.userParams]).to.eql([{}, { a: 1 }]);
      const actors = [];
      for (const [i, k] of [engine.guard({ actor: { id: 'u3' } }), second, clone].entries()) {
        await TaskModel.bindKnex(k)
          .query()
          .findById(i + 1)
          .patch({ status: 'working' });
        actors.push((await engine.history('task', i + 1))[0].actorId);
      }
      expect(actors).to.eql(['u3', 'u2', 'u1']);
    });

    it("runs knex's migrations, whose writes it checks", async () => {
      const { guarded } = await setUp();
      const migrate = (name, up) =>
        guarded.migrate.latest({
          disableMigrationsListValidation: true,
          migrationSource: {
            getMigrations: async () => [name],
            getMigrationName: String,
            getMigration: async () => ({ up, down() {} }),
          },
        });
      await migrate('one', (k) => k.schema.createTable('other', (table) => table.increments()));
      expect(
        await refusal(migrate('two', (k) => k('task').where({ id: 1 }).update({ status: 'done' }))),
      ).to.eql(['status:invalid_transition']);
      expect(await guarded.schema.hasTable('other')).to.equal(true);
    });

    it('leaves the original instance unguarded, and sees a column that is added later', async () => {
      const { guarded, plain } = await setUp();
      await guarded('task').where({ id: 2 }).update({ points: 2 });
      expect(
        await plain.transaction((trx) =>
          guarded('note')
            .transacting(trx)
            .then(() => trx('task').where({ id: 1 }).update({ status: 'done' })),
        ),
      ).to.equal(1);
      await plain.schema.alterTable('task', (table) => table.string('added'));
      await guarded('task').where({ id: 1 }).update({ added: 'yes' });
      expect(await refusal(guarded('task').where({ id: 1 }).update({ never: 1 }))).to.eql([
        'never:unknown_field',
      ]);
    });

    it('joins an open engine transaction with its reads, writes and transactions', async () => {
      const { guarded: k, engine, rows } = await setUp();
      const before = await rows();
      const error = await failure(
        engine.transaction(async () => {
          await Promise.all([
            k('task').where({ id: 1 }).update({ status: 'working' }),
            k('note').insert({ text: 'x' }),
          ]);
          await Promise.allSettled(
            [2, 3].map((id) =>
              k.transaction((trx) =>
                trx('task')
                  .where({ id })
                  .update({ status: id === 2 ? 'working' : 'done' }),
              ),
            ),
          );
          const byHand = await k.transaction();
          await byHand('task').where({ id: 1 }).update({ status: 'done' });
          expect((await engine.get('task', 1)).status).to.equal('done');
          await byHand.rollback();
          expect(await k('task').orderBy('id').pluck('status')).to.eql(['working', 'working', 'open']);
          expect(await pathOf(engine, 'task', 1)).to.eql(['open>working']);
          throw new Error('undo');
        }),
      );
      expect([error.message, await rows()]).to.eql(['undo', before]);
    });

    it('lets no page of a large update read an earlier one', async () => {
      const { guarded: k } = await setUp();
      await k.batchInsert(
        'task',
        range(2100).map(() => ({ points: 1 })),
        400,
      );
      await k('task').update({
        points: k.raw('(select most from (select max(points) + 1 as most from task) as t)'),
      });
      expect(await k('task').distinct().pluck('points')).to.eql([2]);
    });

    it('chooses all the rows of a large update or delete before it writes any', async () => {
      const { guarded: k, engine } = await setUp();
      await engine.insertMany(
        'task',
        range(22_000).map(() => ({ points: 1, status: 'open' })),
      );
      expect(await k('task').where('id', '>', 1).where('points', '<', 3).increment('points')).to.equal(
        22_002,
      );
      expect(
        await k('task').where('points', 2).whereRaw('exists (select 1 from task as t where t.id = 2)').del(),
      ).to.equal(22_002);
      expect([await k('task').pluck('id'), await db.count('writegate_history')]).to.eql([[1], 44_002]);
    });

    it('leaves a transaction usable after a delete whose filter the database refuses', async () => {
      const { guarded } = await setUp();
      await guarded.transaction(async (trx) => {
        expect(await codeOf(trx('task').whereRaw('nothing_like_it = 1').del())).to.equal('COLUMN_MISSING');
        expect(await trx('task').where('id', '>', 1).del()).to.equal(2);
      });
    });

    it('increments money exactly', async () => {
      const fields = { price: Field.currency({ scale: 2 }), total: Field.number({ exact: true }) };
      const engine = await db.engine([ObjectSchema.create({ name: 'purse', fields })], {
        knex: db.connect({}, factory),
      });
      const { id } = await engine.insert('purse', { price: 0.1, total: '12345678901234567890.1' });
      await engine.guard()('purse').where({ id }).increment({ price: 0.2, total: 0.2 });
      await engine.guard()('purse').decrement({ price: 0.1, total: 0.1 });
      expect(await engine.get('purse', id)).to.include({ price: 0.2, total: '12345678901234567890.2' });
    });

    it('increments a currency field that has no scale in decimal', async () => {
      const fields = { price: Field.currency(), third: Field.currency() };
      const engine = await db.engine([ObjectSchema.create({ name: 'purse', fields })], {
        knex: db.connect({}, factory),
      });
      const { id } = await engine.insert('purse', { price: 0.1, third: 1 / 3 });
      await engine.guard()('purse').where({ id }).increment({ price: 0.2, third: 100 });
      expect(await engine.get('purse', id)).to.include({ price: 0.3, third: 100 + 1 / 3 });
    });

    it('keeps an optimistic lock in a where clause exact', async () => {
      const { guarded: k } = await setUp();
      const counts = await Promise.all(
        range(6).map(() => k('task').where({ id: 1, points: 1 }).update({ points: 2 })),
      );
      expect(counts.sort()).to.eql([0, 0, 0, 0, 0, 1]);
    });

    it('compares a number with a text key as the database does', async () => {
      const plain = db.connect({}, factory);
      const guarded = (await db.engine([Request], { knex: plain })).guard();
      await plain('request').insert([{ id: '007' }, { id: '8' }]);
      for (const id of [7, 8]) {
        const count = (k) =>
          k('request')
            .where({ id })
            .update({ amount: id })
            .catch(() => 'refused');
        expect(await count(guarded)).to.equal(await count(plain));
      }
    });

    it('stamps and keys the rows of a table that sync made', async () => {
      const knex = db.connect({}, factory);
      await db.engine([Request]);
      const engine = createEngine({ knex, objects: [Request] });
      await engine
        .guard({ actor: { id: 'u1' } })('request')
        .insert({ title: 'a', status: 'draft' });
      const [record] = await engine.list('request');
      expect([record.created_by, await pathOf(engine, 'request', record.id)]).to.eql(['u1', ['>draft']]);
    });

    it('agrees with the model', () => {
      db.knex = db.connect({}, factory);
      return playModel(db, (engine, name) => throughKnex(engine.guard(), name), { seed: 3 });
    });
  });
}
