import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Report } from '../../db/dialects/capture/capture.js';
import type { Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { Captured, RowChange } from '../../records/captured.js';
import type { Row } from '../../schema/row.js';
import { captureMissing, findReportReader } from '../../system/capture.js';

/** No page can be judged until the statement has ended. Past this many characters, they wait compressed. */
const MOST_PLAIN = 8_000_000;

/** The result is copied, since zlib gives a part of a larger buffer, which would stay in memory with it. */
export const compress = (page: string | Buffer): Uint8Array =>
  new Uint8Array(deflateRawSync(page, { level: 1 }));

/** What one write to one table has reported. */
interface Reported extends Pick<Report, 'object' | 'event' | 'layout'> {
  readonly pages: Record<Report['side'], (string | Uint8Array)[]>;
}

/** What a statement has reported, however that was gathered. */
export type Gathered = Pick<Reports, 'count' | 'read'>;

/** Gathers the reports of one statement as they arrive. */
export class Reports {
  private readonly writes: Reported[] = [];
  private characters = 0;

  /** How many writes have reported and not been taken back, as far as the reports themselves show. */
  get count(): number {
    return this.writes.length;
  }

  /** Drops all writes but the first `count`, since they have been rolled back. */
  keepFirst(count: number): void {
    this.writes.splice(count);
  }

  add(report: Report): void {
    const { object, event, layout, side, number, rows } = report;
    // A write that takes an earlier one's number shows that the earlier one has been rolled back.
    if (report.page === 0 && (side === 'old' || event === 'insert')) {
      this.keepFirst(number - 1);
      this.writes.push({ object, event, layout, pages: { old: [], new: [] } });
    }
    this.characters += rows.length;
    this.writes.at(-1)!.pages[side].push(this.characters > MOST_PLAIN ? compress(rows) : rows);
  }

  /** The changes, to be decoded a page at a time. */
  *read(core: EngineCore, unit: UnitOfWork): Steps<Captured[]> {
    const captured: Captured[] = [];
    for (const { object, event, layout, pages } of this.writes) {
      const registered = core.objects.get(object);
      if (!registered)
        throw captureMissing(`The capture triggers report ${object}, which is not a registered object`, {
          object,
        });
      const read = findReportReader(yield* core.catalog.table(unit, registered.compiled.object), layout);
      if (!read)
        throw captureMissing(`The capture triggers of ${object} were made for other fields`, { object });
      const decode = (page: string | Uint8Array | undefined): Row[] =>
        page === undefined ? [] : read(typeof page === 'string' ? page : inflateRawSync(page).toString());
      const readPage = (i: number): RowChange[] => pair(decode(pages.old[i]), decode(pages.new[i]));
      const first = readPage(0);
      captured.push({
        registered,
        event,
        isSingle: first.length === 1,
        *readPages() {
          yield first;
          for (let i = 1; i < Math.max(pages.old.length, pages.new.length); i++) yield readPage(i);
        },
      });
    }
    return captured;
  }
}

/** An update reports its rows in one order on both sides. */
function pair(before: readonly Row[], after: readonly Row[]): RowChange[] {
  const length = Math.max(before.length, after.length);
  return Array.from({ length }, (_, i) => ({ previous: before[i] ?? null, record: after[i] ?? null }));
}
