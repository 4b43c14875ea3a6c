import { expect } from 'chai';
import { Field } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { isPostgres, withGuardedClient } from '../support/layers/index.js';
import { brokenRules, pathOf } from '../support/outcomes.js';

const note = { name: 'note', fields: { title: Field.text(), tenant: Field.text() } };
const card = {
  name: 'card',
  fields: { status: Field.text() },
  validations: [{ type: 'state_machine', name: 'flow', field: 'status', transitions: { a: ['b'], b: [] } }],
};
const ann = { actor: { id: 'ann', tenant: 'acme' } };

/** The statement that has each update of a note run some SQL. */
const ON_UPDATE = {
  postgres: (
    sql,
  ) => `create function act() returns trigger language plpgsql as $$ begin ${sql}; return null; end $$;
    create trigger act after update on note for each row execute function act()`,
  mysql: (sql) => `create trigger act after update on note for each row ${sql}`,
};

onEachDatabase(
  "A table's own trigger, under a guarded driver,",
  (db) => {
    const site = withGuardedClient(db);
    const asAnn = (sql) => site.engine.withContext(ann, () => site.query(sql));
    async function open(sql, options) {
      await db.engine([note, card]);
      await db.knex('card').insert({ id: '1', status: 'a' });
      await db.knex.raw('create table log (n integer)');
      await db.knex.raw(ON_UPDATE[db.dialect](sql));
      await site.open({ objects: [note, card], ...options });
    }

    it('fires once for a write that gets only audit stamps', async () => {
      await open('insert into log values (1)');
      await asAnn("insert into note (id) values ('a')");
      await asAnn("update note set title = 'x'");
      await asAnn("update note set title = 'y'");
      expect([await db.count('log'), (await site.engine.get('note', 'a')).updated_by]).to.eql([2, 'ann']);
    });

    it("leaves the layer's own stamps alone, and has its rows stamped, when the scope's values are set", async () => {
      const scope = ({ object, actor }) => (object.name === 'note' ? { tenant: actor.tenant } : undefined);
      await open("insert into card (id, status) values ('2', 'a')", { scope });
      await db.knex.raw("alter table card add check (id = '1' or created_by is not null)");
      const own = '2020-01-01T00:00:00.000Z';
      await asAnn(
        `insert into note (id, updated_at) values ('a', '${isPostgres(db) ? own : own.slice(0, -1)}')`,
      );
      const stored = await site.engine.withContext(ann, () => site.engine.get('note', 'a'));
      expect([stored.updated_at, await db.count('card')]).to.eql([own, 2]);
    });

    it("has what it writes judged and recorded, when the scope's values are set", async () => {
      const scope = ({ object, actor }) => (object.name === 'note' ? { tenant: actor.tenant } : undefined);
      await open('update card set status = new.title', { scope });
      expect(await brokenRules(asAnn("insert into note (id, title) values ('a', 'lost')"))).to.eql(['flow']);
      expect(await db.count('note')).to.equal(0);
      await asAnn("insert into note (id, title) values ('a', 'b')");
      expect(await pathOf(site.engine, 'card', '1')).to.eql(['a>b']);
      expect((await site.engine.get('card', '1')).updated_by).to.equal('ann');
    });
  },
  ({ dialect }) => dialect in ON_UPDATE,
);
