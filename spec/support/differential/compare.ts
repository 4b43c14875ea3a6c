import { expect } from 'chai';
import {
  CHANGES,
  CONFLICTS,
  ENGINE_CALLS,
  ENGINE_CONFLICTS,
  ILLEGAL,
  ILLEGAL_CONFLICTS,
  INSERTS,
} from './calls.js';
import { STALE_ROW_NUMBER } from './twins.js';

/** What a caller sees: the result, or the code of the error. */
async function outcomeOf(call, side) {
  try {
    const result = await call(side);
    // Where nothing is returned, knex gives the whole of pg's own result.
    return { result: result?.command ? [result.command, result.rowCount, result.rows] : result };
  } catch (error) {
    return { code: error.code ?? error.errno, error };
  }
}

async function expectSameRows(twins, title) {
  expect(await twins.readRows(twins.guarded), `the rows after ${title}`).to.eql(
    await twins.readRows(twins.plain),
  );
}

async function compareCalls(twins, calls) {
  for (const [title, call] of Object.entries(calls)) {
    await twins.levelCounters();
    const { error: plainError, ...plain } = await outcomeOf(call, twins.plain);
    // An error with no code is a mistake in the call, which both sides would share.
    if (plainError && !plain.code) throw plainError;
    const { error, ...guarded } = await outcomeOf(call, twins.guarded);
    if (plain.result?.[0] === STALE_ROW_NUMBER) plain.result = [Number(guarded.result?.[0])];
    expect(guarded, [title, (error ?? plainError)?.message].filter(Boolean).join(': ')).to.eql(plain);
    await expectSameRows(twins, title);
  }
}

async function compareEngineCalls(twins, calls) {
  const { engine, name } = twins.guarded;
  for (const [title, call] of Object.entries(calls)) {
    await twins.levelCounters();
    await call.plain(twins.plain);
    const records = [await call.engine(twins.guarded)].flat();
    const stored = await Promise.all(records.map(({ id }) => engine.get(name, id)));
    expect(records, `what the engine's ${title} gives`).to.eql(stored);
    await expectSameRows(twins, `the engine's ${title}`);
  }
}

async function expectRefusals(twins, calls, code) {
  const before = await twins.readAll();
  for (const [title, call] of Object.entries(calls)) {
    const { error } = await outcomeOf(call, twins.guarded);
    expect(error?.code, `${title}: ${error?.message}`).to.equal(code);
    expect(await twins.readAll(), `what ${title} leaves`).to.eql(before);
  }
}

async function expectHistoryToEndInStoredStates({ guarded: { engine, name } }) {
  for (const { id, ref, status } of await engine.list(name)) {
    const history = await engine.history(name, id);
    expect(history.at(-1)?.to ?? null, `the history of ${ref}`).to.equal(status);
  }
}

async function expectRecord({ guarded: { engine, name, keyOf } }, ref, expected) {
  expect(await engine.get(name, await keyOf(ref))).to.deep.include(expected);
}

/** Makes the usual calls and a case's own, and fails at the first that Writegate gets wrong. */
export async function compareTwins(twins, example) {
  const { calls = {}, engineCalls = {}, refused = {}, reads, hasUsualCalls = true, merges = true } = example;
  if (hasUsualCalls) {
    await compareCalls(twins, INSERTS);
    if (reads) await expectRecord(twins, 'r1', reads);
    await compareCalls(twins, CHANGES);
    if (merges) await compareCalls(twins, CONFLICTS);
    await compareEngineCalls(twins, { ...ENGINE_CALLS, ...(merges && ENGINE_CONFLICTS) });
    await expectRefusals(twins, { ...ILLEGAL, ...(merges && ILLEGAL_CONFLICTS) }, 'VALIDATION_FAILED');
  }
  await compareCalls(twins, calls);
  await compareEngineCalls(twins, engineCalls);
  for (const [code, illegal] of Object.entries(refused)) await expectRefusals(twins, illegal, code);
  await expectHistoryToEndInStoredStates(twins);
}
