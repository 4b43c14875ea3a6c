import { isStale } from '../db/retry.js';
import type { ReadRow } from '../files/records.js';
import type { Intent } from '../pipeline/change.js';
import { asStored } from '../pipeline/expect.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { holdRefusedRow } from '../pipeline/refusal-channel.js';
import {
  assertKeptOnInsert,
  inRounds,
  lockByKeys,
  matchRows,
  planWrites,
  type Decision,
  type GivenRow,
  type MatchedRow,
  type PlannedWrites,
} from '../records/match.js';
import { writeEach, type Outcome } from '../records/write-each.js';
import { toProblem } from '../rules/draft.js';
import type { Problem } from '../schema/errors.js';
import { isBlank, Refusal, type Key, type Row } from '../schema/row.js';
import type { RowResult, SnapshotContent } from '../system/import-jobs.js';
import { lockName } from '../system/named-lock.js';
import { takeSnapshots, type WrittenRow } from './snapshots.js';

export type WriteMode = 'insert' | 'update' | 'upsert';

export interface BatchPlan {
  readonly writeMode: WriteMode;
  readonly matchFields: readonly string[];
  /** Says whether a row may be written: the stored record for an update, the row's own values for an insert. */
  readonly permit?: (
    action: 'create' | 'update',
    record: Row,
    changes?: Row,
  ) => boolean | PromiseLike<boolean>;
}

type RowIntent = Intent & GivenRow;

/** One batch of an import. Each of its rows succeeds or fails by itself. */
export class ImportBatch {
  /** One for each row, in order. */
  readonly results: RowResult[] = [];
  readonly snapshots: SnapshotContent[] = [];
  /** A row that is refused may be tried again, so only its last problems count. */
  private readonly problems = new Map<number, readonly Problem[]>();
  private round: readonly MatchedRow[] = [];

  constructor(
    private write: ObjectWrite,
    private readonly plan: BatchPlan,
    private readonly rows: readonly ReadRow[],
    private readonly firstRowNumber: number,
  ) {}

  async run(): Promise<void> {
    const { write } = this;
    const { writeMode, matchFields } = this.plan;
    const usable = this.refuseUnusableRows();
    if (writeMode === 'upsert') {
      assertKeptOnInsert(write, matchFields);
      // With no unique index to stop them, two loads could both find no match and both insert.
      await lockName(write.unit, `load ${write.registered.name}`);
    }
    await inRounds(write, matchFields, usable, (round) => this.writeRound(round));
    for (const [index, problems] of this.problems) {
      const { ok, id } = this.results[index]!;
      if (!ok) holdRefusedRow(write, problems, id === undefined ? {} : { ids: [id], event: 'update' });
    }
  }

  /** Refuses the rows that could not be read, or cannot be matched, and gives the rest. */
  private refuseUnusableRows(): GivenRow[] {
    const usable: GivenRow[] = [];
    for (const [index, row] of this.rows.entries()) {
      const problems = row.problems ?? this.findMatchProblems(row.data);
      if (problems.length > 0) this.refuse(index, problems);
      else usable.push({ data: row.data, index });
    }
    return usable;
  }

  /** Why a row's match fields cannot find a record. A blank key is no fault in an upsert: the row is new. */
  private findMatchProblems(data: Row): Problem[] {
    const problems: Problem[] = [];
    for (const field of this.plan.matchFields) {
      if (!isBlank(data[field])) {
        const value = asStored(this.write, field, data[field]);
        if (value instanceof Refusal) problems.push(toProblem(field, value));
      } else if (this.plan.writeMode !== 'upsert' || field !== this.write.compiled.key) {
        const message = `${field} is required, since rows are matched by it.`;
        problems.push({ field, code: 'required', message });
      }
    }
    return problems;
  }

  /** Gives the rows that must wait for another round. */
  private async writeRound(round: readonly GivenRow[]): Promise<GivenRow[]> {
    const { write } = this;
    const { writeMode, matchFields, permit } = this.plan;
    const matched = await matchRows(write, writeMode === 'insert' ? [] : [matchFields], round);
    this.round = matched;
    const plan = (): Promise<PlannedWrites<MatchedRow>> =>
      planWrites(write, matched, (row) => this.decide(row));
    const { inserts, updates, postponed } = await (permit ? write.runCallbacks(plan) : plan());

    await this.writeStep(inserts);
    await this.writeStep(updates);
    if (updates.length > 0) {
      // An update may have given up the unique value that a new row wanted.
      await this.writeStep(inserts.filter(({ index }) => this.results[index]!.code === 'unique_violation'));
    }
    return postponed;
  }

  private decide(row: MatchedRow): Decision | Promise<Decision> {
    const { writeMode, matchFields, permit } = this.plan;
    if (row.records.length > 1) {
      const message = `Several records have this ${matchFields.join(' and ')}.`;
      this.refuse(row.index, [{ field: matchFields[0]!, code: 'ambiguous_match', message }]);
      return undefined;
    }
    if (row.records.length === 0 && writeMode === 'update') {
      this.report(row.index, { ok: true, action: 'skipped', code: 'no_match' });
      return undefined;
    }
    return permit ? this.askPermission(permit, row) : row;
  }

  private async askPermission(permit: NonNullable<BatchPlan['permit']>, row: MatchedRow): Promise<Decision> {
    const [stored] = row.records;
    const data = row.data as Row;
    if (await (stored ? permit('update', stored, data) : permit('create', data, undefined))) return row;
    const message = 'You may not write this record.';
    this.refuse(row.index, [{ field: '_record', code: 'PERMISSION_DENIED', message }]);
    return undefined;
  }

  /** Writes rows that are all inserts or all updates. One that points to another of them is tried again after it. */
  private async writeStep(given: readonly RowIntent[]): Promise<void> {
    const awaitsSibling = ({ code, constraint }: Problem): boolean =>
      code === 'reference_not_found' && constraint?.object === this.write.registered.name;
    let intents = given;
    while (intents.length > 0) {
      const outcomes = await (this.plan.permit
        ? this.writePermitted(intents)
        : writeEach(this.write, intents));
      const written = this.reportOutcomes(intents, outcomes);
      if (written.length === 0) return;
      this.snapshots.push(...(await takeSnapshots(this.write, written)));
      intents = intents.filter((_, i) => outcomes[i]!.problems?.every(awaitsSibling));
    }
  }

  /**
   * A batch that finds a table changed is normally run again, but `permit` must not be asked twice. So the
   * tables are read again here, and only the write is repeated.
   */
  private async writePermitted(intents: readonly RowIntent[]): Promise<Outcome[]> {
    try {
      return await this.write.unit.savepoint(() => writeEach(this.write, intents));
    } catch (error) {
      if (!isStale(error)) throw error;
    }
    await this.rereadTable();
    return writeEach(this.write, intents);
  }

  /** The records that the round has matched are brought up to date too, since they may have gained a column. */
  private async rereadTable(): Promise<void> {
    const { core, registered, compiled } = this.write;
    core.database.forget();
    this.write = await this.write.forObject(registered);
    const matched = this.round.flatMap(({ records }) => records);
    const keys = matched.map((record) => record[compiled.key]);
    for (const [i, record] of (await lockByKeys(this.write, keys)).entries())
      Object.assign(matched[i]!, record);
  }

  /** Gives each row its result, and gives back those that were written. */
  private reportOutcomes(intents: readonly RowIntent[], outcomes: readonly Outcome[]): WrittenRow[] {
    const { key } = this.write.compiled;
    const written: WrittenRow[] = [];
    for (const [i, outcome] of outcomes.entries()) {
      const { previous, index } = intents[i]!;
      if (outcome.problems) {
        this.refuse(index, outcome.problems, previous?.[key] as Key | undefined);
        continue;
      }
      const { record } = outcome;
      this.report(index, { ok: true, action: previous ? 'updated' : 'created', id: record[key] as Key });
      written.push({ record, before: previous ? pickOverwritten(previous, outcome.written) : undefined });
    }
    return written;
  }

  private refuse(index: number, problems: readonly Problem[], id?: Key): void {
    this.problems.set(index, problems);
    const { field, code } = problems[0]!;
    const error = problems.map(({ message }) => message).join(' ');
    const result = { ok: false, action: 'failed', field, code, error } as const;
    this.report(index, id === undefined ? result : { ...result, id });
  }

  private report(index: number, result: Omit<RowResult, 'row' | 'line'>): void {
    const row = this.firstRowNumber + index;
    const { line } = this.rows[index]!;
    this.results[index] = line === undefined ? { row, ...result } : { row, line, ...result };
  }
}

function pickOverwritten(previous: Row, written: Row): Row {
  const overwritten: Row = {};
  for (const name in written) overwritten[name] = previous[name];
  return overwritten;
}
