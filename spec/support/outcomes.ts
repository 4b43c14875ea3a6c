import { expect } from 'chai';

/** The error that a promise, a query builder or a function fails with. */
export async function failure(work) {
  try {
    await (typeof work === 'function' ? work() : work);
  } catch (error) {
    return error;
  }
  return expect.fail('It was expected to fail, and did not.');
}

export const codeOf = async (work) => (await failure(work)).code;

/** A refusal's problems, each as `field:code`. */
export async function refusal(work) {
  const error = await failure(work);
  if (error.code !== 'VALIDATION_FAILED') throw error;
  return error.fields.map(({ field, code }) => `${field}:${code}`);
}

/** The names of the rules that refuse a write. */
export async function brokenRules(work) {
  const error = await failure(work);
  if (error.code !== 'VALIDATION_FAILED') throw error;
  return error.fields.map(({ rule, code }) => rule ?? code);
}

/** A record's history, each entry as `from>to`. */
export async function pathOf(engine, object, id) {
  return (await engine.history(object, id)).map(({ from, to }) => `${from ?? ''}>${to ?? ''}`);
}

export const range = (count) => Array.from({ length: count }, (_, i) => i);

export const pick = (record, ...names) => Object.fromEntries(names.map((name) => [name, record[name]]));

/** A clock that moves only when it is told to. */
export function fakeClock(start = '2030-01-15T12:00:00.000Z') {
  let now = Date.parse(start);
  return Object.assign(() => new Date(now), { advance: (ms) => void (now += ms) });
}

/** Runs `work` with the process in another time zone. */
export async function inZone(zone, work) {
  const before = process.env.TZ;
  process.env.TZ = zone;
  try {
    return await work();
  } finally {
    if (before === undefined) delete process.env.TZ;
    else process.env.TZ = before;
  }
}

/** Waits for something that another process or a running worker brings about. */
export async function until(check, ms = 30_000) {
  for (
    const end = Date.now() + ms;
    Date.now() < end;
    await new Promise((resolve) => setTimeout(resolve, 10))
  ) {
    const result = await check();
    if (result) return result;
  }
  return expect.fail(`This never came true: ${check}`);
}

/** A promise that the spec settles itself, with `open`. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
