import { expect } from 'chai';
import { createEngine, Field } from 'writegate';
import { onOwnServers } from '../support/databases.js';
import { FLOW } from '../support/objects.js';
import { codeOf, gate, pathOf, range, refusal, until } from '../support/outcomes.js';

const Profile = { name: 'profile', systemFields: false, fields: { name: Field.text() } };
const Ticket = { name: 'ticket', systemFields: false, fields: { assignee: Field.lookup('profile') } };
const Lead = {
  name: 'lead',
  systemFields: false,
  additionalFields: true,
  fields: { status: Field.text(), tenant: Field.text() },
  validations: [FLOW],
};

onOwnServers(
  'A role with few rights',
  (db) => {
    /** Gives an engine of the owner and one of the role, which `limits` has taken rights from. */
    async function setUp(objects, limits) {
      const owner = await db.engine(objects);
      const knex = await db.connectAsApp();
      await db.knex.raw(limits);
      await owner.sync();
      return { owner, app: createEngine({ knex, objects }) };
    }

    const LIMITS = {
      'may only read': 'revoke insert, update, delete on profile from app',
      'may see and not update': `alter table profile enable row level security;
        create policy reading on profile for select using (true); create policy own on profile for update using (id = 'me')`,
    };
    for (const [title, limits] of Object.entries(LIMITS)) {
      it(`can point to a record that it ${title}, and a delete waits for it`, async () => {
        const { owner, app } = await setUp([Profile, Ticket], limits);
        await owner.insert('profile', { id: 'other' });
        expect(await refusal(app.insert('ticket', { assignee: 'nobody' }))).to.eql([
          'assignee:reference_not_found',
        ]);

        const inserted = gate();
        const isWaiting = async () => (await db.knex('pg_locks').where({ granted: false })).length > 0;
        const adding = app.transaction(async () => {
          await app.insert('ticket', { assignee: 'other' });
          inserted.open();
          await until(isWaiting);
        });
        await Promise.race([inserted, adding]);
        expect(await codeOf(owner.delete('profile', 'other'))).to.equal('DELETE_RESTRICTED');
        await adding;
      });
    }

    it('does not make deletes of different records wait for each other', async () => {
      const { owner } = await setUp([Profile, Ticket], LIMITS['may only read']);
      await owner.insertMany(
        'profile',
        range(3000).map((i) => ({ id: `p${i}`, name: String(i % 2) })),
      );
      await db.knex.transaction(async (trx) => {
        await owner.guard()('profile').where({ name: '0' }).del().transacting(trx);
        expect(await owner.guard()('profile').where({ name: '1' }).del().timeout(20_000)).to.equal(1500);
      });
    });

    it('can pass over a conflict in a table that it may not update', async () => {
      const { app } = await setUp([Profile], 'revoke update, delete on profile from app');
      const insert = () => app.guard()('profile').insert({ id: 'a' }).onConflict('id').ignore();
      expect([(await insert()).rowCount, (await insert()).rowCount]).to.eql([1, 0]);
    });

    it('cannot set a second identity column by way of an insert that it may not read', async () => {
      await db.knex.raw(
        'create table lead (id serial primary key, status text, tenant text, place int generated always as identity)',
      );
      const { app } = await setUp(
        [Lead],
        'alter table lead enable row level security; create policy anyone on lead for insert with check (true)',
      );
      expect(await codeOf(app.guard()('lead').insert({ place: 7 }))).to.equal('428C9');
    });

    it('can delete a record that only a table which it may not write could point to', async () => {
      const { app } = await setUp([Profile, Ticket], 'revoke insert, update, delete on ticket from app');
      await app.insert('profile', { id: 'a' });
      expect(await app.delete('profile', 'a')).to.eql({ id: 'a', name: null });
    });

    const HIDING = {
      'a policy for inserts alone':
        'alter table lead enable row level security; create policy anyone on lead for insert with check (true)',
      'a policy that checks less than it shows':
        "alter table lead enable row level security; create policy own on lead using (tenant = 'me') with check (true)",
      'no right to read': 'revoke select, update, delete on lead from app',
    };
    for (const [title, limits] of Object.entries(HIDING)) {
      for (const key of ['serial', 'int generated always as identity']) {
        it(`can insert with ${title}, where the key is ${key}`, async () => {
          await db.knex.raw(
            `create table lead (id ${key} primary key, status text default 'draft', tenant text, note text)`,
          );
          const { owner, app } = await setUp([Lead], limits);
          expect((await app.guard()('lead').insert({ note: 'first' })).rowCount).to.equal(1);
          expect(await app.insert('lead', { tenant: 'a' })).to.eql({
            id: 2,
            status: 'draft',
            tenant: 'a',
            note: null,
          });
          const [, last] = await app.insertMany('lead', [{}, { note: 'last' }]);
          expect([await owner.get('lead', last.id), await pathOf(owner, 'lead', 1)]).to.eql([
            last,
            ['>draft'],
          ]);
          expect(
            await refusal(
              app
                .guard()('lead')
                .insert({ status: db.knex.raw("'approved'") }),
            ),
          ).to.eql(['status:invalid_initial_state']);
          expect(await db.count('lead')).to.equal(4);
        });
      }

      it(`can insert a row with a key of ours, with ${title}`, async () => {
        const { owner, app } = await setUp([Lead], limits);
        const record = await app.insert('lead', { status: 'draft' });
        expect([await owner.get('lead', record.id), await pathOf(owner, 'lead', record.id)]).to.eql([
          record,
          ['>draft'],
        ]);
      });
    }

    describe('under a policy for its own tenant', () => {
      const OWN_TENANT =
        "alter table lead enable row level security; create policy own on lead using (tenant = 'a')";

      it('is shown no history of a row that the policy hides', async () => {
        const { owner, app } = await setUp([Lead], OWN_TENANT);
        await owner.insertMany(
          'lead',
          ['a', 'b'].map((id) => ({ id, tenant: id, status: 'draft' })),
        );
        expect([await pathOf(app, 'lead', 'a'), await pathOf(app, 'lead', 'b')]).to.eql([['>draft'], []]);
        await owner.delete('lead', 'b');
        expect([await pathOf(app, 'lead', 'b'), await pathOf(owner, 'lead', 'b')]).to.eql([[], ['>draft']]);
      });

      it('is refused just the rows that the policy refuses', async () => {
        const { app } = await setUp([Lead], OWN_TENANT);
        expect(await codeOf(app.insert('lead', { tenant: 'b' }))).to.equal('PERMISSION_DENIED');
        expect(await codeOf(app.guard()('lead').insert({ tenant: 'b' }))).to.equal('42501');
        const { results } = await app.imports.run('lead', { csv: 'tenant\na\nb\na\n' });
        const refused = results
          .filter(({ ok }) => !ok)
          .map(({ row, error }) => [row, /row-level security/.test(error)]);
        expect([refused, await db.count('lead')]).to.eql([[[2, true]], 2]);
      });
    });

    it('is told by sync of a lookup that a policy could hide from a delete', async () => {
      await setUp([Profile, Ticket], 'alter table ticket enable row level security');
      expect(db.logged).to.have.length(1);
      expect(db.logged[0]).to.include('may leave their assignee dangling');
    });
  },
  ({ dialect }) => dialect === 'postgres',
);
