import { DatabaseError } from '../db/failures.js';
import type { Batch } from '../pipeline/batch.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { hasCode } from '../schema/errors.js';
import { invalidInput } from '../schema/options.js';
import type { Row } from '../schema/row.js';
import { formatList, show } from '../schema/wording.js';
import { latest } from '../system/history.js';
import { inPages } from '../tables/chunks.js';
import { bisect } from './bisect.js';
import { inBatchOf, toGivenRows } from './insert.js';
import {
  assertKeptOnInsert,
  inRounds,
  matchRows,
  planWrites,
  type Decision,
  type GivenRow,
  type MatchedRow,
  type PlannedWrite,
} from './match.js';

export interface UpsertPlan {
  /** For a row, the unique keys by which it may match a record. */
  readonly keys: readonly (readonly string[])[];
  /** The patch for a row that matches a record, or undefined to leave the record alone. Without this, all are left alone. */
  readonly patch?: (data: Row, stored: Row) => Row | undefined | Promise<Row | undefined>;
  /** Whether to pass over a row that breaks a unique index which `keys` cannot name, such as a partial one. */
  readonly ignoresViolations?: boolean;
  /** Whether a row may match a record outside the call's scope. `patch` must then refuse that record. */
  readonly ignoresScope?: boolean;
}

/** What became of one row. A refused row has no outcome. */
export interface Upserted {
  readonly action: 'created' | 'updated' | 'skipped';
  readonly record: Row;
}

/** How often a single row is matched and written before its unique violation is taken to be its own fault. */
const MOST_TRIES = 3;

/** The fields of `on`, if the database holds them unique. Otherwise two writers could both insert. */
export function requireUniqueKey({ table, registered }: ObjectWrite, on: unknown): readonly string[] {
  const names: unknown[] = [on].flat();
  const key = table.uniqueKeys.find(
    (fields) => fields.length === names.length && fields.every((name) => names.includes(name)),
  );
  if (key) return key;
  const given = on === undefined ? 'nothing' : names.map(show).join(' + ');
  const known = formatList(table.uniqueKeys.map((fields) => fields.join(' + ')));
  throw invalidInput(
    `${registered.name}: an upsert's \`on\` must be a unique key, not ${given}. There are: ${known}.`,
  );
}

/** Writes each row as the insert or the update that it turns out to be. Outcomes are in the rows' order. */
export function upsert(write: ObjectWrite, rows: readonly unknown[], plan: UpsertPlan): Promise<Upserted[]> {
  return inBatchOf(write, rows, async (batch) => {
    const [fields = [write.compiled.key]] = plan.keys;
    if (plan.keys.length === 1) assertKeptOnInsert(write, fields);
    const rounds = new UpsertRounds(batch, plan);
    for (const page of inPages(toGivenRows(rows))) {
      await inRounds(write, fields, page, (round) => rounds.write(round));
    }
    return rounds.outcomes;
  });
}

/** A row was refused as a new record, though it may be a legal update of one that the snapshot lacks. */
class MayBeStored extends Error {}

/** Writes the rounds of one upsert, and keeps their outcomes. */
class UpsertRounds {
  readonly outcomes: Upserted[] = [];
  private postponed: GivenRow[] = [];
  /**
   * Two transactions that have each locked the gap where their new keys go would deadlock on inserting them. So
   * there, a row is taken to be new until that fails.
   */
  private looksFirst: boolean;

  constructor(
    private readonly batch: Batch,
    private readonly plan: UpsertPlan,
  ) {
    this.looksFirst = batch.write.table.dialect.locksGaps;
  }

  /**
   * Gives the rows that must wait for another round. A row that does not exist cannot be locked, so another
   * writer may insert it first; and a collation may make two of our own rows one. Matching again, in ever
   * smaller parts, settles both.
   */
  async write(round: readonly GivenRow[]): Promise<GivenRow[]> {
    this.postponed = [];
    await bisect(round, (part) => this.tryPart(part));
    return this.postponed;
  }

  private async tryPart(part: readonly GivenRow[]): Promise<boolean> {
    // No row may overtake one that waits.
    if (this.postponed.length > 0) {
      this.postponed.push(...part);
      return true;
    }
    for (let tries = 1; ; tries++) {
      const violation = await this.matchAndWrite(part);
      if (!violation) return true;
      if (part.length > 1) return false;
      if (tries < MOST_TRIES) continue;
      if (this.plan.ignoresViolations) return true;
      throw violation;
    }
  }

  /** Gives the unique violation that an insert may have caused, in which case nothing has been written. */
  private async matchAndWrite(part: readonly GivenRow[]): Promise<Error | undefined> {
    const { write } = this.batch;
    // A record that will be left alone need only be seen, and the role may have no right to lock it.
    const lock = this.plan.patch ? 'update' : latest(write.table.dialect);
    const incoming = part.map(({ data }) => data);
    const locking = { lock, looksFirst: this.looksFirst, ignoresScope: this.plan.ignoresScope, incoming };
    const matched = await matchRows(write, this.plan.keys, part, locking);
    const { inserts, updates, postponed } = await planWrites(write, matched, (row) =>
      row.records.length === 0 ? row : this.decideUpdate(row),
    );
    const store = async (): Promise<void> => {
      await this.store('created', inserts);
      await this.store('updated', updates);
      this.postponed.push(...postponed);
    };
    try {
      await (inserts.length > 0 ? write.unit.savepoint(store) : store());
      return undefined;
    } catch (error) {
      const mayBeStored =
        error instanceof MayBeStored ||
        hasCode(error, 'UNIQUE_VIOLATION') ||
        hasCode(error, 'CONSTRAINT_VIOLATION');
      if (this.looksFirst && inserts.length > 0 && mayBeStored) {
        this.looksFirst = false;
        return this.matchAndWrite(part);
      }
      if (inserts.length > 0 && this.isConflict(error)) return error;
      throw error;
    }
  }

  /** No row can be merged into the one that an exclusion constraint finds, but it can be passed over. */
  private isConflict(error: unknown): error is Error {
    if (hasCode(error, 'UNIQUE_VIOLATION')) return true;
    const isExclusion = error instanceof DatabaseError && error.diagnosis.isExclusion === true;
    return isExclusion && this.plan.ignoresViolations === true;
  }

  private async decideUpdate({ data, index, records }: MatchedRow): Promise<Decision> {
    const record = records[0]!;
    const patch = await this.plan.patch?.(data as Row, record);
    if (patch !== undefined) return { data: patch };
    this.outcomes[index] = { action: 'skipped', record };
    return undefined;
  }

  private async store(
    action: Upserted['action'],
    writes: readonly PlannedWrite<MatchedRow>[],
  ): Promise<void> {
    const drafts = await this.batch.write.run(this.batch.judge(writes));
    if (this.looksFirst && action === 'created' && drafts.some(({ problems }) => problems.length > 0))
      throw new MayBeStored();
    const records = await this.batch.write.run(this.batch.accept(drafts));
    for (const [i, record] of records.entries()) this.outcomes[writes[i]!.index] = { action, record };
  }
}
