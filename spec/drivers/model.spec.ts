import { onEachDatabase } from '../support/databases.js';
import { DRIVERS, suiting } from '../support/layers/index.js';
import { playModel } from '../support/model.js';

const rows = (ids, state) => ids.map((id) => ({ id, state }));

const throughKysely = (opening, name) => ({
  insert: async (ids, state) => (await opening).insert(name, rows(ids, state)),
  upsert: async (ids, state) => (await opening).upsertAll(name, rows(ids, state), { state }),
  update: async (ids, state) =>
    (await opening).client.updateTable(name).set({ state }).where('id', 'in', ids).execute(),
  delete: async (ids) => (await opening).client.deleteFrom(name).where('id', 'in', ids).execute(),
});

for (const [driver, { layers }] of Object.entries(DRIVERS).filter(([, { layers }]) => layers.Kysely)) {
  onEachDatabase(
    'Random writes on random machines',
    (db) => {
      it(`agree with the model through Kysely on a guarded ${driver}`, async () => {
        // Each machine has an engine of its own, and so a pool of its own.
        const closings = [];
        let opening;
        const close = () => opening?.then((layer) => layer.close());
        const door = (engine, name) => {
          closings.push(close());
          opening = layers.Kysely(db.url, engine);
          return throughKysely(opening, name);
        };
        try {
          await playModel(db, door, { seed: 17, capture: true });
        } finally {
          await Promise.all([...closings, close()]);
        }
      });
    },
    suiting(driver),
  );
}
