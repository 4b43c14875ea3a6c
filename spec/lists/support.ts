import { allowUsers, createHandler } from 'writegate/http';

/** Sends GETs as the actor `ann`, and gives each answer's body. */
export function getterFor(engine, authorize = allowUsers) {
  const handler = createHandler(engine, { authenticate: () => ({ id: 'ann' }), authorize });
  return async (path) => (await handler(new Request(`http://localhost/api/v1${path}`))).json();
}

/** The records of all the pages from a cursor on. */
export async function readAll(get, path, cursor = undefined) {
  const records = [];
  do {
    const page = await get(cursor ? `${path}&cursor=${cursor}` : path);
    if (page.error) throw new Error(page.error);
    records.push(...page.records);
    cursor = page.nextCursor;
  } while (cursor !== null);
  return records;
}

export const idsOf = (records) => records.map(({ id }) => id);

/** The manual's example, which allows whatever has no record. */
export const ownersOnly = (asked) =>
  allowUsers(asked) && (!asked.record?.owner || asked.record.owner === asked.actor.id);
