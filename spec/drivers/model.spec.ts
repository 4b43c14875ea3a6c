import pg from 'pg';
import { guardPg } from 'writegate/drivers';
import { onEachDatabase } from '../support/databases.js';
import { isPostgres } from '../support/layers/index.js';
import { connect } from '../support/layers/kysely.js';
import { playModel } from '../support/model.js';

const rows = (ids, state) => ids.map((id) => ({ id, state }));

const throughKysely = (kysely, name) => ({
  insert: (ids, state) => kysely.insertInto(name).values(rows(ids, state)).execute(),
  upsert: (ids, state) =>
    kysely
      .insertInto(name)
      .values(rows(ids, state))
      .onConflict((on) => on.column('id').doUpdateSet({ state }))
      .execute(),
  update: (ids, state) => kysely.updateTable(name).set({ state }).where('id', 'in', ids).execute(),
  delete: (ids) => kysely.deleteFrom(name).where('id', 'in', ids).execute(),
});

onEachDatabase(
  'Random writes on random machines',
  (db) => {
    it('agree with the model through Kysely on a guarded pg', async () => {
      // Each machine has an engine of its own, and so a pool of its own.
      const closings = [];
      let layer;
      const door = (engine, name) => {
        closings.push(layer?.close());
        layer = connect(guardPg(engine, pg), db.url);
        return throughKysely(layer.client, name);
      };
      try {
        await playModel(db, door, { seed: 17, capture: true });
      } finally {
        await Promise.all([...closings, layer?.close()]);
      }
    });
  },
  isPostgres,
);
