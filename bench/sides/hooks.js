import assert from 'node:assert/strict';
import { millisecondsOf, range, serveSide } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';

async function writegate(object) {
  const { beforeInsert, beforeUpdate } = (await import('../../dist/lib/core.js')).compile(object);
  return { insert: beforeInsert, update: beforeUpdate };
}

async function objectstack(object) {
  const { validateRecord, evaluateValidationRules } = await import('@objectstack/objectql');
  const judge = (data, mode, previous) => {
    validateRecord(object, data, mode);
    evaluateValidationRules(object, data, mode, { previous });
  };
  return {
    insert: (data) => judge(data, 'insert'),
    update: (previous, patch) => judge(patch, 'update', previous),
  };
}

await serveSide(async (name) => {
  const { insert, update } = await { writegate, objectstack }[name](ticket());
  assert.throws(() => insert({ ...rowOf(0), amount: 1e6 }), { code: 'VALIDATION_FAILED' });
  assert.throws(() => update(rowOf(0), { status: 'closed', resolution: 'Done.' }), {
    code: 'VALIDATION_FAILED',
  });
  const rows = range(1000).map((i) => rowOf(i));
  return async (operation) => {
    let [ms, calls] = [0, 0];
    const judge = operation === 'insert' ? (row) => insert(row) : (row) => update(row, { status: 'working' });
    for (; ms < 300; calls += rows.length) ms += await millisecondsOf(() => rows.forEach(judge));
    return calls / (ms / 1000);
  };
});
