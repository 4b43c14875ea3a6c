// Makes the planner's steps happen in a real database.
import { pick } from '../outcomes.js';

const rowsFor = ({ ids, values }) => ids.map((id) => ({ id, ...values }));

const THROUGH_ENGINE = {
  async insert(engine, step, ctx) {
    const rows = rowsFor(step);
    if (rows.length === 1) await engine.insert(step.object, rows[0], ctx);
    else await engine.insertMany(step.object, rows, ctx);
  },
  async update(engine, { object, ids, values }, ctx) {
    if (ids.length === 1) await engine.update(object, ids[0], values, ctx);
    else await engine.updateMany(object, (query) => query.whereIn('id', ids), values, ctx);
  },
  async upsert(engine, step, ctx) {
    await engine.upsert(step.object, rowsFor(step), { on: ['id'] }, ctx);
  },
  async delete(engine, { object, ids }, ctx) {
    await engine.delete(object, ids[0], ctx);
  },
  async seed(engine, { object, records }, ctx) {
    const report = await engine.seed([{ object, externalId: 'id', records }], ctx);
    return pick(report, 'created', 'updated', 'skipped');
  },
  async fire(engine, { id, transition, options }, ctx) {
    const fired = await engine.lifecycles.fire('delivery', id, transition, { ...options, ...ctx });
    return pick(fired, 'version', 'replayed');
  },
};

/** A filter on one key is spelt as most programs spell it, since the guard has a short path for that. */
const whereKeys = (query, ids) => (ids.length === 1 ? query.where({ id: ids[0] }) : query.whereIn('id', ids));

const THROUGH_GUARD = {
  insert: (query, step) => query.insert(rowsFor(step)),
  update: (query, { ids, values }) => whereKeys(query, ids).update(values),
  upsert: (query, step) => query.insert(rowsFor(step)).onConflict('id').merge(),
  increment: (query, { ids, field }) => whereKeys(query, ids).increment(field, 1),
  delete: (query, { ids }) => whereKeys(query, ids).del(),
};

async function send(engine, step, trx) {
  if (step.through === 'engine') return THROUGH_ENGINE[step.kind](engine, step, { ...step.ctx, trx });
  const query = engine.guard(step.ctx)(step.object);
  await THROUGH_GUARD[step.kind](trx ? query.transacting(trx) : query, step);
  return undefined;
}

const REFUSALS = [
  'DELETE_RESTRICTED',
  'RECORD_NOT_FOUND',
  'REQUEST_REUSED',
  'CONFLICT',
  'INVALID_STATE',
  'GUARD_REJECTED',
];

/** Gives `{ result }`, or `{ reasons }` for a step that is refused, in the model's terms. */
export async function perform(engine, step, trx) {
  try {
    return { result: await send(engine, step, trx) };
  } catch (error) {
    if (REFUSALS.includes(error.code)) return { reasons: [error.code] };
    if (error.code !== 'VALIDATION_FAILED') throw error;
    return { reasons: [...new Set(error.fields.map(({ field, code }) => `${field}:${code}`))].sort() };
  }
}
