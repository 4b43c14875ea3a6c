import { onEachDatabase } from '../support/databases.js';
import { playModel } from '../support/model.js';

const rows = (ids, state) => ids.map((id) => ({ id, state }));

const throughEngine = (engine, name) => ({
  insert: (ids, state) =>
    ids.length > 1 ? engine.insertMany(name, rows(ids, state)) : engine.insert(name, { id: ids[0], state }),
  upsert: (ids, state) => engine.upsert(name, rows(ids, state), { on: ['id'] }),
  update: (ids, state) =>
    ids.length > 1
      ? engine.updateMany(name, (query) => query.whereIn('id', ids), { state })
      : engine.update(name, ids[0], { state }),
  delete: ([id]) => engine.delete(name, id),
});

onEachDatabase('Random writes on random machines', (db) => {
  it('agree with the model through the engine', () => playModel(db, throughEngine, { seed: 1 }));

  it('agree with the model through the engine, with triggers on', () =>
    playModel(db, throughEngine, { seed: 2, triggers: true }));
});
