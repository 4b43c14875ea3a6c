import { CLEAR_PAGES, COLLECT, selectPages } from '../../../db/dialects/capture/mysql-protocol.js';
import { unjudgeable } from '../unjudgeable.js';
import { Changes } from './changes.js';
import { send, type NativeConnection } from './native.js';
import type { SessionVariables } from './variables.js';

type Collected = [rest: Buffer | null, pageCount: unknown, insertId: string, doSettingsSuit: unknown];

/** Fetches the lines that the triggers have written for the last statement, and what LAST_INSERT_ID() gave after it. */
export async function collect(
  wire: NativeConnection,
  variables: SessionVariables,
): Promise<{ changes: Changes; insertId: string }> {
  const [[rest, pageCount, insertId, doSettingsSuit]] = await send<[Collected]>(wire, COLLECT);
  await variables.noteCollected(Number(doSettingsSuit) === 1);
  // MySQL gives null for a text that is too long to send, and a trigger that fails leaves null too.
  if (rest === null)
    throw unjudgeable(
      "one of its rows is larger than the server's max_allowed_packet, or a function has hidden the failure of a capture trigger. If a migration has changed its table, sync again.",
    );
  const changes = new Changes();
  const total = Number(pageCount);
  for (let count = 0; count < total;) {
    const pages = (await send(wire, selectPages(count))).slice(0, total - count);
    if (pages.length === 0) throw unjudgeable('some of its rows went unreported.');
    for (const [page] of pages) changes.addPage(String(page));
    count += pages.length;
  }
  if (total > 0) await send(wire, CLEAR_PAGES);
  changes.addPage(String(rest));
  return { changes, insertId };
}
