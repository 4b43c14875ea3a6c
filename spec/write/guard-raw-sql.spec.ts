import { expect } from 'chai';
import knex3 from 'knex';
import knex2 from 'knex2';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { FLOW } from '../support/objects.js';
import { codeOf, failure } from '../support/outcomes.js';

const Request = ObjectSchema.create({
  name: 'request',
  systemFields: false,
  additionalFields: true,
  fields: { status: Field.text(), title: Field.text() },
  validations: [FLOW],
});

const APPROVE = "status = 'approved'";

/** Values that are more than one expression, or that reach the SQL around them. */
const NOT_ONE_EXPRESSION = {
  all: [
    `'x', ${APPROVE}`,
    `'x'), ${APPROVE}, note = ('y'`,
    `'x' /* ( */, ${APPROVE} /* ) */`,
    `'x' -- (\n, ${APPROVE} -- )`,
    `'(', ${APPROVE}, note = ')'`,
    `'x'; update request set ${APPROVE}`,
    "'x' /* the rest",
    "'x",
    "lower('x'",
    '?',
    '-- nothing',
  ],
  sqlite: [
    `'\\', ${APPROVE}, note = '\\'`,
    `(select 1 as [(]), ${APPROVE}, note = (select 1 as [)])`,
    '?1',
    ':name',
  ],
  postgres: [
    `'\\', ${APPROVE}, note = '\\'`,
    `E'\\'(', ${APPROVE}, note = E'\\')'`,
    `E'a'\n'\\'(', ${APPROVE}, note = E'a'\n'\\')'`,
    `$a$ $$ ($a$, ${APPROVE}, note = $a$ $$ )$a$`,
    `'x' /* /* */ ( */, ${APPROVE} /* /* */ ) */`,
    `'x' -- (\r, ${APPROVE} -- )`,
    `'\\'' ), ${APPROVE}, note = ( '\\''`,
    '$1',
  ],
  mysql: [
    `'\\'(', ${APPROVE}, note = '\\')'`,
    `"\\"(", ${APPROVE}, note = "\\")"`,
    `'x' /*! ), ${APPROVE}, note = (1 */`,
    `'x' /*M! ), ${APPROVE}, note = (1 */`,
    `1--1), ${APPROVE}, note = (1`,
    `'x' # (\n, ${APPROVE} # )`,
    `'\\'), ${APPROVE.replaceAll("'", '"')}, note = (1 -- '\n`,
  ],
};

/** Single expressions that look like more, and the text that each gives. */
const ONE_EXPRESSION = {
  all: [
    ["coalesce(null, 'a, b); c')", 'a, b); c'],
    ["'it''s' /* ), ; ' */", "it's"],
    ["'x' -- why? ), '", 'x'],
    ['DEFAULT /* whatever that is */', 'none'],
  ],
  sqlite: [
    ["'\\'", '\\'],
    ["(select 'a' as [,)'])", 'a'],
  ],
  postgres: [
    ["replace('a\\b', '\\', ';')", 'a;b'],
    ["E'it\\'s, )'", "it's, )"],
    ["$a$), '$$$a$", "), '$$"],
    ["'x' /* /* ) */ ) */", 'x'],
    ["array['a', 'b']::text", '{a,b}'],
    [`('{"a": 1}'::jsonb \\? 'a')::text`, 'true'],
  ],
  mysql: [
    ["'it\\'s, )'", "it's, )"],
    ['"a, )"', 'a, )'],
    ["'x' # ), '", 'x'],
    ['1--1', '2'],
  ],
};

for (const [version, factory] of Object.entries({ 'knex 3': knex3, 'knex 2': knex2 })) {
  onEachDatabase(`Raw SQL in a guarded write of ${version}`, (db) => {
    async function setUp() {
      const plain = db.connect({}, factory);
      await plain.schema.createTable('request', (table) => {
        table.increments();
        table.string('status');
        table.string('title').defaultTo('none');
        table.string('note');
      });
      await plain('request').insert([1, 2].map((n) => ({ status: 'draft', title: `t${n}` })));
      const engine = await db.engine([Request], { knex: plain });
      const rows = () => plain('request').orderBy('id');
      const before = await rows();

      async function expectRefused(writes, code = 'UNSUPPORTED_WRITE') {
        for (const write of writes) expect(await codeOf(write), String(write)).to.equal(code);
        expect(await rows()).to.eql(before);
      }
      return { plain, engine, k: engine.guard(), expectRefused };
    }

    it('is refused unless a value is exactly one expression', async () => {
      const { k, expectRefused } = await setUp();
      for (const sql of [...NOT_ONE_EXPRESSION.all, ...NOT_ONE_EXPRESSION[db.dialect]]) {
        await expectRefused([
          k('request')
            .where({ id: 1 })
            .update({ title: k.raw(sql) }),
        ]);
      }
    });

    it('is refused in every kind of write, however the value is built', async () => {
      const { k, expectRefused } = await setUp();
      const two = () => k.raw(`'x', ${APPROVE}`);
      const conflicting = () => k('request').insert({ id: 1, status: 'draft' }).onConflict('id');
      await expectRefused([
        () => k('request').update({ note: two() }),
        () => k('request as r').update('title', two()),
        () => k('request').update({ title: k.raw('?', [two()]) }),
        () => k('request').update({ title: k.raw(':value', { value: two() }) }),
        () => k('request').update({ title: k.select(k.raw(`'x'), ${APPROVE}, note = (select 1`)) }),
        () => k('request').update({ title: (query) => query.select(k.raw(`'x'), ${APPROVE}, note = (1`)) }),
        () => k('request').update({ title: k.raw("'x' /* ? */", ['y']) }),
        () => k('request').insert({ status: 'draft', note: k.raw("'x'), (9, 'approved', 'y', 'z'") }),
        () => conflicting().merge({ title: two() }),
        () => conflicting().merge([k.raw(APPROVE)]),
        () => conflicting().merge(k.raw(APPROVE)),
      ]);
      expect((await failure(k('request').update({ title: two() }))).message).to.equal(
        'request: this write cannot be checked, because the SQL for title is more than one expression.',
      );
    });

    it('is no column name, in an update or an increment', async () => {
      const { k, expectRefused } = await setUp();
      const key = () => k.raw(`${APPROVE}, title`);
      await expectRefused(
        [() => k('request').update({ [key()]: 'x' }), () => k('request').increment(`${key()}`, 1)],
        'VALIDATION_FAILED',
      );
    });

    it('is computed when it is one expression, whatever its strings and comments hold', async () => {
      const { k, plain } = await setUp();
      for (const [sql, title] of [...ONE_EXPRESSION.all, ...ONE_EXPRESSION[db.dialect]]) {
        const id = (await db.count('request')) + 1;
        await k('request').insert({ id, status: 'draft', title: k.raw(sql), note: 'inserted' });
        expect(await plain('request').where({ id }).first('title', 'note'), sql).to.eql({
          title,
          note: 'inserted',
        });

        // SQLite has no DEFAULT in an update.
        if (db.dialect === 'sqlite' && title === 'none') continue;
        for (const table of ['request', 'request as r']) {
          await k(table)
            .where({ id: 1 })
            .update({ title: k.raw(sql), note: table });
          const stored = await plain('request').select('title', 'note').where('id', '<', 3).orderBy('id');
          expect(stored, sql).to.eql([
            { title, note: table },
            { title: 't2', note: null },
          ]);
        }
      }
    });

    it('cannot give an update a where clause of its own', async () => {
      const { k, expectRefused } = await setUp();
      const write = () =>
        k('request')
          .where({ id: 1 })
          .update({ title: k.raw("'x' where 1 = 1 --\t") });
      await expectRefused(
        [write],
        { sqlite: 'SQLITE_ERROR', postgres: '42601', mysql: 'ER_PARSE_ERROR' }[db.dialect],
      );
    });

    it('finds the proposed row of a merge outside strings and comments only', async () => {
      const { k, plain } = await setUp();
      const proposed = db.dialect === 'mysql' ? 'values( title )' : 'excluded . title';
      const title = k.raw(`replace('excluded.* and _', /* excluded.note's */ '_', ${proposed})`);
      await k('request').insert({ id: 1, title: 'new' }).onConflict('id').merge({ title });
      expect(await plain('request').orderBy('id').pluck('title')).to.eql(['excluded.* and new', 't2']);
    });

    it('is refused in a where clause that it would get out of', async () => {
      const { k, expectRefused } = await setUp();
      const second = `1 = 1; update request set ${APPROVE}; select 1`;
      const writes = [
        () => k('request').whereRaw('id = 1) or (id = 2').update({ title: 'x' }),
        () => k('request').whereRaw('id = 1) or (id = 2').del(),
        () => k('request').where({ id: 1 }).where('title', k.raw('= title) or (title <>'), 'x').del(),
        () => k('request as r').whereRaw(second).update({ title: 'x' }),
        () => k('request').whereRaw('id > 0 -- and').where({ id: 1 }).del(),
        () =>
          k('request').insert({ id: 1 }).onConflict('id').merge({ title: 'x' }).whereRaw('1 = 0) or (1 = 1'),
      ];
      await expectRefused(writes);
    });

    it('is refused in a filter that it would get out of, and may end in a comment', async () => {
      const { engine, expectRefused } = await setUp();
      const filters = [
        'id = 1) or (id = 2',
        `1 = 1)); update request set ${APPROVE}; select ((1`,
        'id = 1 /*',
      ];
      await expectRefused(
        filters.map(
          (sql) => () => engine.updateMany('request', (query) => query.whereRaw(sql), { title: 'x' }),
        ),
        'INVALID_FILTER',
      );
      const first = (query) => query.whereRaw('id = 1 -- the first');
      await engine.updateMany('request', first, { title: 'x' });
      expect((await engine.list('request')).map(({ title }) => title)).to.eql(['x', 't2']);
    });

    if (db.dialect !== 'mysql') {
      it('is held to the list of a returning clause', async () => {
        const { k, expectRefused } = await setUp();
        const returning = (sql) =>
          k('request')
            .where({ id: 2 })
            .update({ title: 'x' }, ['id', k.raw(sql)]);
        await expectRefused([returning(`title from request; update request set ${APPROVE}; select 1`)]);
        expect(await returning('upper(title) as loud, status -- both')).to.eql([
          { id: 2, loud: 'X', status: 'draft' },
        ]);
      });
    }

    if (db.dialect === 'mysql') {
      it("is held to one expression when it comes from the driver's toSqlString", async () => {
        const { k, plain, expectRefused } = await setUp();
        const sqlString = (sql) => ({ toSqlString: () => sql });
        await expectRefused([
          () => k('request').update({ note: sqlString(`'x', ${APPROVE}`) }),
          () => k('request').update({ title: k.raw('?', [sqlString(`'x', ${APPROVE}`)]) }),
          () => k('request').update({ title: k.raw('?', [['x', sqlString(`1), ${APPROVE}, note = (1`)]]) }),
        ]);
        await k('request').update({ note: sqlString("concat('a', id)") });
        expect(await plain('request').orderBy('id').pluck('note')).to.eql(['a1', 'a2']);
      });
    }
  });
}
