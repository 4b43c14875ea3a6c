import { TAKE_WRITE_LOCK, type UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { isCaptureOn } from '../../system/capture.js';
import { TRUSTED_MS } from '../drivers/capture-guard.js';
import type { StatementKind } from '../drivers/statement-kinds.js';

/**
 * Whether capture is on. Another process may switch it on, so an answer of no is soon asked for again. An answer of yes
 * stands, so that writes are refused if the triggers go missing.
 */
export class CaptureSetting {
  private readonly known: () => { isOn?: boolean; askedAt: number };

  constructor(private readonly core: EngineCore) {
    this.known = core.database.untilStale(() => ({ askedAt: -Infinity }));
  }

  /** A read does not ask again, since it may be after what the last statement left, such as MySQL's FOUND_ROWS(). */
  isKnownOff(kind: StatementKind): boolean {
    const { isOn, askedAt } = this.known();
    return isOn === false && (kind === 'read' || performance.now() - askedAt < TRUSTED_MS);
  }

  /** `needsLock` is for a transaction that is about to write. On SQLite, one that has read cannot wait for the write lock. */
  async isOn(unit: UnitOfWork, needsLock = false): Promise<boolean> {
    const { database, objects } = this.core;
    const known = this.known();
    if (known.isOn) return true;
    // If the lock cannot be had, the user's own statement is the one to say so.
    if (needsLock && database.dialect.hasSingleWriter)
      await unit.rows(TAKE_WRITE_LOCK).catch(() => undefined);
    const registered = [...objects.values()].map(({ compiled }) => compiled.object);
    known.isOn = await isCaptureOn(database, unit, registered);
    known.askedAt = performance.now();
    return known.isOn;
  }
}
