import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { createEngine } from '../../lib/index.js';
import { lint } from '../../lib/lint/lint.js';
import { onEachDatabase } from '../support/databases.js';
import { folder, ROOT, run, writegate } from '../support/processes.js';

const UUID = '0b9f6c1e-3a52-4c7d-9e10-5f2a7b8c9d01';

const SERIAL = {
  postgres: 'serial primary key',
  mysql: 'integer auto_increment primary key',
  sqlite: 'integer primary key',
};

/** Columns that only one database has, with the field that each should get. Undefined is for one that is skipped. */
const OWN_TYPES = {
  postgres: {
    'token uuid': { type: 'text' },
    'mood mood': { type: 'select', options: ['ok', "it's bad"] },
    'moods mood[]': { type: 'multiselect', options: ['ok', "it's bad"] },
    'labels varchar(9)[]': { type: 'tags' },
    'counts integer[]': { type: 'json' },
    'data jsonb': { type: 'json' },
    'price numeric(8,2)': { type: 'number', exact: true, scale: 2 },
    'code varchar(3)': { type: 'text', maxLength: 3 },
    'seen timestamp(3) with time zone': { type: 'datetime' },
    'stars stars': { type: 'number', min: 1, max: 5 },
    'photo bytea': undefined,
    'span interval': undefined,
  },
  mysql: {
    'token uuid': { type: 'text' },
    "mood enum('ok', 'it''s bad')": { type: 'select', options: ['ok', "it's bad"] },
    "moods set('a', 'b')": { type: 'multiselect', options: ['a', 'b'] },
    'data json': { type: 'json' },
    'price decimal(8,2)': { type: 'number', exact: true, scale: 2 },
    'code varchar(3)': { type: 'text', maxLength: 3 },
    'seen datetime(6)': { type: 'datetime' },
    'touched timestamp not null default current_timestamp on update current_timestamp': { type: 'datetime' },
    'flag bit(1)': { type: 'boolean' },
    'photo varbinary(16)': undefined,
  },
  sqlite: {
    'token uuid': { type: 'text' },
    'data text check ((json_valid("data") or "data" is null))': { type: 'json' },
    'price decimal(8,2)': { type: 'number', exact: true },
    'code varchar(3)': { type: 'text' },
    'seen datetime(6)': { type: 'datetime' },
    'photo blob': undefined,
    anything: undefined,
  },
};

onEachDatabase(
  'init --from-table',
  (db) => {
    /** Runs statements in which brackets quote a name. */
    async function sql(...statements) {
      const mark = db.dialect === 'mysql' ? '`' : '"';
      for (const each of statements) await db.knex.raw(each.replace(/\[([^\]]+)\]/g, `${mark}$1${mark}`));
    }
    const init = (cwd, ...args) => writegate(['init', '--db', db.url, ...args], { cwd });

    /** Drafts a project, and holds it to what is asked of every draft. */
    async function draft(...args) {
      const cwd = folder({ 'package.json': '{"type":"module"}' });
      mkdirSync(join(cwd, 'node_modules'));
      symlinkSync(ROOT, join(cwd, 'node_modules/writegate'));
      const { stdout, stderr } = await init(cwd, '--format', 'json', '--from-table', ...args);
      expect(stderr).to.equal('');
      const { files, skipped, notes } = JSON.parse(stdout);

      const objects = {};
      for (const file of files.filter((each) => each.startsWith('objects'))) {
        const [object] = Object.values(await import(join(cwd, file)));
        objects[object.name] = object;
      }
      expect(await lint({ objects: Object.values(objects) }, {})).to.eql([]);
      const engine = createEngine({ knex: db.knex, objects: Object.values(objects) });
      const changes = [];
      await engine.sync({ beforeChanges: (list) => changes.push(...list) });
      for (const name in objects) expect((await engine.audit(name)).problems).to.eql([]);
      const messages = notes.map(({ message }) => message);
      const announced = messages.filter((message) => message.startsWith('migrate will add an index'));
      expect(changes).to.have.length(announced.length);
      const said = messages.filter((message) => !/^(migrate will|It has no machine)/.test(message));
      return { cwd, files, objects, engine, skipped, notes: said };
    }

    const outcome = (write) =>
      write.then(
        () => 'stored',
        (error) => error.fields?.map(({ field, code }) => `${field} ${code}`).join() || error.code,
      );

    async function expectToTypeCheck({ cwd, files }) {
      const flags = ['--ignoreConfig', '--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
      const sources = files.filter((file) => file.startsWith('objects'));
      expect(
        (await run(join(ROOT, 'node_modules/.bin/tsc'), [...flags, ...sources], { cwd })).stdout,
      ).to.equal('');
    }

    it('drafts each type of column, and names those that it skips', async () => {
      if (db.dialect === 'postgres') {
        await sql(
          "create type mood as enum ('ok', 'it''s bad')",
          'create domain stars as int check (value between 1 and 5)',
        );
      }
      const types = {
        ...OWN_TYPES[db.dialect],
        'big bigint': { type: 'number', exact: true },
        'qty integer check (qty > -2 and qty <= 9)': { type: 'number', min: -1, max: 9 },
        'ratio double precision check (ratio >= 0.5)': { type: 'number', min: 0.5 },
        "size varchar(5) check (size in ('s', 'it''s'))": { type: 'select', options: ['s', "it's"] },
        'done boolean': { type: 'boolean' },
        'day date': { type: 'date' },
        'clock time': { type: 'time' },
        'twice integer generated always as (qty * 2) stored': { type: 'number', readonly: true },
      };
      await sql(`create table thing (id ${SERIAL[db.dialect]}, ${Object.keys(types).join(', ')})`);
      const drafted = await draft('thing');
      const { objects, engine, notes } = drafted;
      const columns = Object.entries(types).map(([column, field]) => [column.split(' ')[0], field]);
      const fields = Object.fromEntries(columns.filter(([, field]) => field));
      expect(objects.thing.fields).to.eql({ id: { type: 'number' }, ...fields });
      expect(notes.map((note) => /^Skipped the column (\w+): no field holds/.exec(note)?.[1] ?? note)).to.eql(
        columns.filter(([, field]) => !field).map(([name]) => name),
      );
      await expectToTypeCheck(drafted);

      const values = {
        token: UUID,
        data: { a: [1] },
        price: '1.25',
        big: '9007199254740993',
        qty: 4,
        done: true,
        day: '2025-03-04',
        clock: '10:30:00',
        seen: '2025-03-04T10:30:00.000Z',
        ...(db.dialect === 'postgres' && { moods: ['ok'], labels: ['a,b'], counts: [1, 2] }),
        ...(db.dialect === 'mysql' && { moods: ['a', 'b'], flag: true }),
      };
      const { id } = await engine.insert('thing', values);
      expect(await engine.get('thing', id)).to.deep.include({ ...values, twice: 8 });
      expect(await outcome(engine.update('thing', id, { qty: 10 }))).to.equal('qty max_value');
      expect(await outcome(engine.update('thing', id, { token: 'x' }))).to.equal(
        db.dialect === 'sqlite' ? 'stored' : 'token invalid_format',
      );
    });

    it('refuses null where the table does, and takes empty text and defaults as the table does', async () => {
      await sql(
        `create table note (id ${SERIAL[db.dialect]}, title varchar(20) not null, [in] varchar(9) not null default '',
           words integer not null, views integer not null default 7, slug varchar(20) unique, unique (title, words),
           constraint sane check (views < words or words = 0))`,
        "insert into note (title, words) values ('', 0)",
      );
      const { objects, engine, notes } = await draft('note');
      expect(objects.note.fields).to.deep.include({
        words: { type: 'number', required: true },
        views: { type: 'number', requiredWhen: 'event == "update" && record.views == null' },
      });
      expect(objects.note.indexes).to.eql([{ fields: ['title', 'words'], unique: true }]);
      expect(notes).to.eql(['The check sane is left to the database.']);
      const outcomes = [];
      for (const values of [
        { title: '', words: 10, slug: 'a' },
        { words: 11 },
        { title: 'a' },
        { title: 'a', words: 12, views: null },
        { title: 'a', words: 14, slug: 'a' },
        { title: 'a', words: 1 },
      ])
        outcomes.push(await outcome(engine.insert('note', values)));
      for (const patch of [{ title: null }, { views: null }, { in: null }, { slug: 'b' }])
        outcomes.push(await outcome(engine.update('note', 1, patch)));
      expect(outcomes).to.eql([
        'stored',
        'title required',
        'words required',
        'CONSTRAINT_VIOLATION',
        'UNIQUE_VIOLATION',
        'CONSTRAINT_VIOLATION',
        'title required',
        'views required',
        'in required',
        'stored',
      ]);
    });

    it('makes lookups of the foreign keys between the drafted tables, and names the others', async () => {
      await sql(
        'create table region (id integer primary key)',
        `create table [Team] (id ${SERIAL[db.dialect]}, a integer, b integer, unique (a, b))`,
        `create table member (id ${SERIAL[db.dialect]}, [teamId] integer not null, boss integer, region integer,
           a integer, b integer,
           foreign key ([teamId]) references [Team] (id) on delete cascade on update cascade,
           foreign key (boss) references member (id) on delete set null,
           foreign key (region) references region (id), foreign key (a, b) references [Team] (a, b))`,
        'create table badge (member integer primary key, foreign key (member) references member (id))',
        'create table link (a integer, b integer, primary key (a, b))',
      );
      const drafted = await draft('member,Team', 'link', '--from-table', 'badge', 'member');
      const { objects, engine, notes, skipped } = drafted;
      expect(objects.member.fields).to.deep.include({
        teamId: { type: 'lookup', reference: 'Team', deleteBehavior: 'cascade', required: true },
        boss: { type: 'lookup', reference: 'member', deleteBehavior: 'set_null' },
        region: { type: 'number' },
      });
      expect(notes).to.have.members([
        'The foreign key (region) to region is left to the database: that table is not drafted with this one.',
        'The foreign key (a, b) to Team is left to the database: it has several columns.',
      ]);
      expect(skipped.map(({ table }) => table)).to.eql(['link']);
      expect((await writegate(['lint', '--max-warnings', '0'], { cwd: drafted.cwd })).code).to.equal(0);
      await expectToTypeCheck(drafted);

      const team = await engine.insert('Team', {});
      const { id } = await engine.insert('member', { teamId: team.id });
      expect(await outcome(engine.insert('member', { teamId: 99 }))).to.equal('teamId reference_not_found');
      await engine.insert('badge', { member: id });
      expect(await outcome(engine.delete('member', id))).to.equal('DELETE_RESTRICTED');
      await engine.delete('badge', id);
      await engine.delete('Team', team.id);
      expect(await engine.list('member')).to.eql([]);
    });

    it('takes states from checks, rows and defaults, in the columns that are named like one or by --field', async () => {
      await sql(
        "create table a (id integer primary key, [paymentStatus] varchar(9) not null check ([paymentStatus] in ('due', 'paid')))",
        "create table b (id integer primary key, phase varchar(9) default 'new', step integer)",
        "insert into b values (1, 'old', 2)",
        'create table c (id integer primary key, status varchar(9))',
      );
      const drafted = await draft('a', 'b', 'c', '--field', 'phase', 'b.step');
      const { objects, engine, notes } = drafted;
      const machines = Object.values(objects).flatMap(({ validations }) => validations);
      expect(machines.map(({ field, transitions }) => [field, transitions])).to.eql([
        ['paymentStatus', { due: ['paid'], paid: ['due'] }],
        ['phase', { new: ['old'], old: ['new'] }],
        ['step', { 2: [] }],
      ]);
      expect(notes.at(-1)).to.equal('status has no machine, as no row, enum or CHECK shows its states.');
      await expectToTypeCheck(drafted);
      expect((await engine.insert('b', { id: 2 })).phase).to.equal('new');
      expect(await outcome(engine.update('b', 1, { phase: null }))).to.equal('stored');
    });

    it('keeps odd names and states as text', async () => {
      const states = ['__proto__', '`${process.exit(3)}` \'"', 'a\\b\n*/ c'];
      await sql(
        `create table [2 odd-things] ([the code] varchar(9) primary key, [é b] integer not null, e_b integer,
           [constructor] integer, [a.b] integer, status varchar(40))`,
        'create table field (id integer primary key)',
      );
      for (const [i, status] of states.entries()) {
        await db.knex('2 odd-things').insert({ 'the code': `k${i}`, 'é b': 1, status });
      }
      const drafted = await draft('2 odd-things', 'field');
      const { fields, primaryKey } = drafted.objects._2_odd_things;
      expect(Object.keys(fields)).to.eql([primaryKey, 'e_b_2', 'e_b', 'constructor_2', 'status']);
      expect(fields.status.options).to.eql(states);
      await expectToTypeCheck(drafted);
      expect(await outcome(drafted.engine.insert('_2_odd_things', { e_b_2: 1 }))).to.equal(
        'the_code required',
      );
    });

    it('takes a unique column or the id of a view for a missing key', async () => {
      await sql(
        'create table tag (slug varchar(9) not null unique, uses integer)',
        'create table log (line text)',
        'create table item (id integer primary key, n integer not null)',
        'create view shown as select * from item',
        'create view total as select count(*) as n from item',
      );
      const { objects, skipped } = await draft('tag', 'log', 'shown', 'total');
      expect([Object.keys(objects), objects.tag.primaryKey]).to.eql([['tag', 'shown'], 'slug']);
      expect(skipped.map(({ table }) => table)).to.eql(['log', 'total']);
    });

    // MariaDB has neither kind.
    if (db.dialect !== 'mysql') {
      it('names the unique indexes that are partial or on an expression', async () => {
        await sql(
          'create table account (id integer primary key, email text, code text unique)',
          'create unique index any_case on account (lower(email))',
          'create unique index while_coded on account (email) where code is not null',
          'create index for_speed on account (upper(email))',
        );
        const { objects, notes } = await draft('account');
        expect(objects.account.fields.email).to.eql({ type: 'text' });
        expect(notes).to.eql([
          'The unique index any_case is left to the database: it is partial, or is on an expression.',
          'The unique index while_coded is left to the database: it is partial, or is on an expression.',
        ]);
      });
    }

    if (db.dialect === 'sqlite') {
      it("gives way to rows that their columns' types do not describe, and says so", async () => {
        await sql(
          'create table old (id integer primary key, due date, n integer not null, big integer, up integer references old)',
          'pragma foreign_keys = off',
          "insert into old values (1, 'soon', 'many', 9007199254740993, 99)",
        );
        const { objects, notes } = await draft('old');
        expect(objects.old.fields).to.eql({
          id: { type: 'number' },
          big: { type: 'number', exact: true },
          up: { type: 'number' },
        });
        expect(notes.map((note) => note.split(/[,.]/)[0])).to.have.members([
          'up is not a lookup',
          'Skipped the column due',
          'Skipped the column n',
        ]);
      });
    }

    // The rest is the command's own doing, and is alike on every database.
    if (db.dialect !== 'sqlite') return;

    it('writes nothing if a name is wrong, no table can be drafted, or a file cannot be written', async () => {
      await sql('create table item (id integer primary key, day date)', 'create table log (line text)');
      const cwd = folder({ taken: '' });
      symlinkSync('nowhere/config.ts', join(cwd, 'writegate.config.ts'));
      for (const [args, message] of [
        [['item', 'itme'], 'The table itme does not exist.'],
        [['log'], 'Skipped the table log. It has no primary key.'],
        [['item', '--field', 'dya'], 'There is no column "dya" in item.'],
        [['item', '--field', 'day'], 'item.day cannot hold states.'],
        [['item'], 'Nothing was written: EEXIST'],
      ]) {
        const { code, stderr } = await init(cwd, '--from-table', ...args);
        expect(stderr).to.include(message);
        expect([code > 0, readdirSync(cwd)]).to.eql([true, ['taken', 'writegate.config.ts']]);
      }
    });
  },
  ({ name }) => name !== 'sqlite3',
);
