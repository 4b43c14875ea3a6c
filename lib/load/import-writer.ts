import { isStale } from '../db/retry.js';
import type { Intent } from '../pipeline/change.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { CycleRefused, insertCycle } from '../records/insert-cycle.js';
import { lockByKeys } from '../records/match.js';
import { writeEach, writeTogether, type Outcome } from '../records/write-each.js';
import type { Problem } from '../schema/errors.js';
import { findReachable } from '../schema/graphs.js';
import { addTo } from '../schema/groups.js';
import type { Key, Row } from '../schema/row.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import type { Permit } from './import-options.js';
import type { BatchResults } from './import-results.js';
import { fillIds, isComplete, listAwaited, splitIntoRuns, splitIntoWaves } from './import-waves.js';
import { targetIsRefused, type LinkedRow } from './linked-row.js';
import { takeSnapshots, type WrittenRow } from './snapshots.js';

interface RowIntent extends Intent {
  readonly data: Row;
  readonly row: LinkedRow;
}

const DENIED: Problem = {
  field: '_record',
  code: 'PERMISSION_DENIED',
  message: 'You may not write this record.',
};

const isMissingTarget = ({ code }: Problem): boolean => code === 'reference_not_found';

function toIntent(row: LinkedRow): RowIntent {
  return { previous: row.records[0] ?? null, data: fillIds(row), index: row.index, row };
}

/** Writes the rows of one batch that have been matched and linked, and keeps what would undo that. */
export class ImportWriter {
  readonly snapshots: SnapshotContent[] = [];
  /** The stored records that the round is to update. */
  private matched: Row[] = [];
  private readonly permitted = new Map<LinkedRow, boolean>();

  constructor(
    public write: ObjectWrite,
    private readonly results: BatchResults,
    private readonly permit: Permit | undefined,
  ) {}

  /** No two of the rows are for one record. Inserts go first, since an update may point to one. */
  async writeRound(inserts: readonly LinkedRow[], updates: readonly LinkedRow[]): Promise<void> {
    this.matched = updates.map(({ records }) => records[0]!);
    // A row whose target has no id yet is asked about once it has.
    if (this.permit) {
      const complete = [...inserts, ...updates].filter(isComplete);
      await this.askPermission(complete.sort((a, b) => a.index - b.index).map(toIntent));
    }
    if (this.mayShareParents(inserts, updates)) {
      await this.writeByResult(inserts, updates);
    } else {
      await this.writeAlike(inserts);
      await this.writeAlike(updates);
    }
    const again = this.findWorthRetrying(inserts, updates);
    await this.writeAlike(inserts.filter((row) => again.has(row)));
    await this.writeAlike(updates.filter((row) => again.has(row)));
  }

  /** Whether an insert and an update may bear on one summary. Rows that point to each other must keep to their waves. */
  private mayShareParents(inserts: readonly LinkedRow[], updates: readonly LinkedRow[]): boolean {
    if (this.write.registered.feeds.length === 0 || inserts.length === 0 || updates.length === 0)
      return false;
    return [...inserts, ...updates].every((row) => row.targets.length === 0 && isComplete(row));
  }

  /** Writes all the rows if their parents accept the result, and otherwise those that fit, in the file's order. */
  private async writeByResult(inserts: readonly LinkedRow[], updates: readonly LinkedRow[]): Promise<void> {
    // Undo goes backwards, and so removes the new rows before it gives the others their old values.
    const lists = [
      await this.askPermission(updates.map(toIntent)),
      await this.askPermission(inserts.map(toIntent)),
    ];
    const outcomes = await this.writePermitted((write) => writeTogether(write, lists));
    if (!outcomes) {
      for (const run of splitIntoRuns([...inserts, ...updates])) await this.writeAlike(run);
      return;
    }
    for (const [i, intents] of lists.entries()) {
      const rows = intents.map(({ row }) => row);
      await this.keepSnapshots(this.reportOutcomes(rows, outcomes[i]!));
    }
  }

  /**
   * An update may have given up the unique value that a new row wanted. And where the database refuses one row,
   * the rest are written in parts, which may divide rows that point to each other.
   */
  private findWorthRetrying(inserts: readonly LinkedRow[], updates: readonly LinkedRow[]): Set<LinkedRow> {
    const { problems } = this.results;
    const refused = [...inserts, ...updates].filter(({ index }) => problems.has(index));
    const mayPassNow = ({ index, targets, records }: LinkedRow): boolean =>
      problems
        .get(index)!
        .some((problem) =>
          problem.code === 'unique_violation'
            ? records.length === 0 && updates.length > 0
            : isMissingTarget(problem) && targets.length > 0,
        );
    // The id of a row that stays refused may be another record's by now, so what hangs on it stays refused too.
    const dependants = new Map<LinkedRow, LinkedRow[]>();
    for (const row of refused) for (const target of row.targets) addTo(dependants, target.row, row);
    const lost = findReachable(
      refused.filter((row) => !mayPassNow(row)),
      (row) => dependants.get(row),
    );
    return new Set(refused.filter((row) => !lost.has(row)));
  }

  /** Writes rows that are all inserts or all updates. */
  private async writeAlike(rows: readonly LinkedRow[]): Promise<void> {
    const written: WrittenRow[][] = [];
    let left = rows;
    while (left.length > 0) {
      const stuck: LinkedRow[] = [];
      for (const wave of splitIntoWaves(left)) {
        for (const row of wave) if (!isComplete(row) && !this.refuseIfHopeless(row)) stuck.push(row);
        written.push(await this.writeWave(wave.filter(isComplete)));
      }
      // What is stuck is in a cycle, or hangs on one. The rows that it needs come first, so the first is in one.
      const cycle = findReachable(stuck.slice(0, 1), (row) => listAwaited(row).map((target) => target.row));
      const isHopeless = [...cycle].filter((row) => this.refuseIfHopeless(row)).length > 0;
      if (cycle.size > 0 && !isHopeless) written.push(await this.writeCycle([...cycle]));
      left = stuck.filter((row) => (isHopeless ? !this.results.problems.has(row.index) : !cycle.has(row)));
    }
    await this.keepSnapshots(written.flat());
  }

  private async keepSnapshots(rows: readonly WrittenRow[]): Promise<void> {
    if (rows.length > 0) this.snapshots.push(...(await takeSnapshots(this.write, rows)));
  }

  /** Refuses a row that has a bad lookup, or awaits the id of one that is refused. It gives whether it did. */
  private refuseIfHopeless(row: LinkedRow): boolean {
    const refused = listAwaited(row).filter((target) => this.results.problems.has(target.row.index));
    const problems = [...row.problems, ...refused.map(targetIsRefused)];
    if (problems.length > 0 && !this.results.problems.has(row.index)) this.refuse(row, problems);
    return problems.length > 0;
  }

  private async writeWave(rows: readonly LinkedRow[]): Promise<WrittenRow[]> {
    if (rows.length === 0) return [];
    const intents = await this.askPermission(rows.map(toIntent));
    const outcomes = await this.writePermitted((write) => writeEach(write, intents));
    return this.reportOutcomes(
      intents.map(({ row }) => row),
      outcomes,
    );
  }

  private async writeCycle(rows: readonly LinkedRow[]): Promise<WrittenRow[]> {
    const { key } = this.write.compiled;
    const unlinked = rows.map((row) => ({
      data: fillIds(row),
      unsettled: listAwaited(row).map(({ link }) => link.field.name),
    }));
    const outcomes = await insertCycle(this.write, unlinked, async (ids) => {
      for (const [i, row] of rows.entries()) row.id = ids[i];
      const intents = rows
        .map(toIntent)
        .map((intent) => ({ ...intent, data: { ...intent.data, [key]: intent.row.id } }));
      if ((await this.askPermission(intents)).length === rows.length) return intents;
      throw new CycleRefused(rows.map((row) => (this.permitted.get(row) ? [] : [DENIED])));
    });
    // The ids of rows that have been rolled back may be given to others.
    for (const row of rows) row.id = undefined;
    const explained = outcomes.map((outcome, i) =>
      outcome.problems?.length === 0 ? { problems: [targetIsRefused(listAwaited(rows[i]!)[0]!)] } : outcome,
    );
    return this.reportOutcomes(rows, explained);
  }

  /** Gives the rows that may be written. Nobody is asked twice about a row. */
  private async askPermission(intents: RowIntent[]): Promise<RowIntent[]> {
    const { permit, permitted } = this;
    if (!permit) return intents;
    const unasked = intents.filter(({ row }) => !permitted.has(row));
    if (unasked.length > 0) {
      const stored = unasked.flatMap(({ previous }) => (previous ? [previous] : []));
      const records = (await this.write.complete(stored, true)).values();
      await this.write.runCallbacks(async () => {
        for (const { previous, data, row } of unasked) {
          permitted.set(
            row,
            await (previous
              ? permit('update', records.next().value!, data)
              : permit('create', data, undefined)),
          );
          if (!permitted.get(row)) this.results.refuse(row.index, [DENIED]);
        }
      });
    }
    return intents.filter(({ row }) => permitted.get(row));
  }

  /**
   * A batch that finds a table changed is normally run again, but `permit` must not be asked twice. So the
   * tables are read again here, and only the write is repeated.
   */
  private async writePermitted<T>(work: (write: ObjectWrite) => Promise<T>): Promise<T> {
    if (!this.permit) return work(this.write);
    try {
      return await this.write.unit.savepoint(() => work(this.write));
    } catch (error) {
      if (!isStale(error)) throw error;
    }
    await this.rereadTable();
    return work(this.write);
  }

  /** The records that the round has matched are brought up to date too, since they may have gained a column. */
  private async rereadTable(): Promise<void> {
    const { core, registered, compiled } = this.write;
    core.database.forget();
    this.write = await this.write.run(this.write.forObject(registered));
    const keys = this.matched.map((record) => record[compiled.key]);
    for (const [i, record] of (await lockByKeys(this.write, keys)).entries())
      Object.assign(this.matched[i]!, record);
  }

  /** Gives each row its result, and gives back those that were written. */
  private reportOutcomes(rows: readonly LinkedRow[], outcomes: readonly Outcome[]): WrittenRow[] {
    const written: WrittenRow[] = [];
    for (const [i, outcome] of outcomes.entries()) {
      const row = rows[i]!;
      const [previous] = row.records;
      if (outcome.problems) {
        this.refuse(
          row,
          outcome.problems.map((problem) => inTermsOfFile(row, problem)),
        );
        continue;
      }
      const { record } = outcome;
      row.id = record[this.write.compiled.key] as Key;
      this.results.report(row.index, { ok: true, action: previous ? 'updated' : 'created', id: row.id });
      written.push({ record, before: previous ? pickOverwritten(previous, outcome.written) : undefined });
    }
    return written;
  }

  private refuse({ index, records }: LinkedRow, problems: readonly Problem[]): void {
    this.results.refuse(index, problems, records[0]?.[this.write.compiled.key] as Key | undefined);
  }
}

/** The id of a row that was never written means nothing to someone who gave its name. */
function inTermsOfFile({ targets }: LinkedRow, problem: Problem): Problem {
  const target =
    isMissingTarget(problem) && targets.find(({ row }) => String(row.id) === problem.constraint?.id);
  return target ? targetIsRefused(target) : problem;
}

function pickOverwritten(previous: Row, written: Row): Row {
  const overwritten: Row = {};
  for (const name in written) overwritten[name] = previous[name];
  return overwritten;
}
