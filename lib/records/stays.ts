// Works out from history how long records stay in each state, in memory that does not grow with their number.
import type { Key } from '../schema/row.js';
import type { Move } from '../system/history-moves.js';

export interface StateStats<S = string> {
  /** Null stands for the records that have no state. */
  state: S | null;
  /** How many records are in it now. */
  count: number;
  /** How many stays in it have ended. The median and the 90th percentile are of those, and null if there are none. */
  stays: number;
  medianMs: number | null;
  p90Ms: number | null;
  /** The records that have been in it for longest, with the ISO time at which each came. */
  longestWaiting: { id: Key; since: string; waitedMs: number }[];
}

/** Past this many different lengths, each is rounded. That leaves at most 900 for each power of ten. */
const MOST_EXACT = 20_000;
const ROUNDED_DIGITS = 3;

/** How many stays have had each length. */
class Lengths {
  total = 0;
  private counts = new Map<number, number>();
  private isRounded = false;

  add(ms: number, count = 1): void {
    const length = this.isRounded ? Number(ms.toPrecision(ROUNDED_DIGITS)) : ms;
    this.counts.set(length, (this.counts.get(length) ?? 0) + count);
    this.total += count;
    if (this.isRounded || this.counts.size <= MOST_EXACT) return;

    const exact = this.counts;
    this.counts = new Map();
    this.total = 0;
    this.isRounded = true;
    for (const [each, times] of exact) this.add(each, times);
  }

  /** Between two stays it is interpolated, as SQL's `percentile_cont` does. */
  percentile(percent: number): number | null {
    if (this.total === 0) return null;
    const place = ((this.total - 1) * percent) / 100;
    const below = this.at(Math.floor(place));
    const above = this.at(Math.ceil(place));
    return Math.round(below + (above - below) * (place % 1));
  }

  private at(place: number): number {
    let passed = 0;
    const lengths = Float64Array.from(this.counts.keys()).sort();
    return lengths.find((length) => (passed += this.counts.get(length)!) > place)!;
  }
}

/** The stay that a record's history has reached. */
interface Stay {
  readonly state: string | null;
  readonly sinceMs: number;
}

interface Tally {
  count: number;
  readonly lengths: Lengths;
  /** Earliest first. */
  readonly waiting: { id: Key; sinceMs: number }[];
}

/** Takes the moves of some records, then those records, and so on. */
export class Stays {
  private readonly tallies = new Map<string | null, Tally>();
  private readonly open = new Map<string, Stay>();

  /** The `states` come first in the report, even if no record has held them. */
  constructor(
    states: readonly string[],
    private readonly mostWaiting: number,
  ) {
    for (const state of states) this.tallyOf(state);
  }

  /** One record's moves must come oldest first. */
  addMove({ key, from, to, atMs, source }: Move): void {
    const before = this.open.get(key);
    // After a move that outside SQL has made, nobody knows when the record came to its state.
    const stay = before?.state === from ? before : undefined;
    if (source !== 'rename') {
      if (stay) this.tallyOf(from).lengths.add(Math.max(0, atMs - stay.sinceMs));
      this.open.set(key, { state: to, sinceMs: atMs });
    } else if (stay) this.open.set(key, { state: to, sinceMs: stay.sinceMs });
    else this.open.delete(key);
  }

  addRecord(id: Key, state: string | null): void {
    const tally = this.tallyOf(state);
    const stay = this.open.get(String(id));
    this.open.delete(String(id));
    tally.count++;
    if (stay?.state !== state) return;
    const place = tally.waiting.findLastIndex(({ sinceMs }) => sinceMs <= stay.sinceMs) + 1;
    tally.waiting.splice(place, 0, { id, sinceMs: stay.sinceMs });
    tally.waiting.splice(this.mostWaiting);
  }

  report(now: Date): StateStats[] {
    return [...this.tallies].map(([state, { count, lengths, waiting }]) => ({
      state,
      count,
      stays: lengths.total,
      medianMs: lengths.percentile(50),
      p90Ms: lengths.percentile(90),
      longestWaiting: waiting.map(({ id, sinceMs }) => ({
        id,
        since: new Date(sinceMs).toISOString(),
        waitedMs: Math.max(0, now.getTime() - sinceMs),
      })),
    }));
  }

  private tallyOf(state: string | null): Tally {
    return this.tallies.getOrInsertComputed(state, () => ({ count: 0, lengths: new Lengths(), waiting: [] }));
  }
}
