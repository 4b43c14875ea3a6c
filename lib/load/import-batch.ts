// A batch is one transaction. It is written in rounds, each of which has at most one row for any record, so that a
// repeat sees what the row before it wrote. `import-waves.ts` says when a round is divided further.
import { asStored } from '../pipeline/expect.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { holdRefusedRow } from '../pipeline/refusal-channel.js';
import type { Link } from '../pipeline/registered-object.js';
import { withStamps } from '../pipeline/scope-stamps.js';
import {
  assertKeptOnInsert,
  inRounds,
  matchRows,
  planWrites,
  type Decision,
  type GivenRow,
} from '../records/match.js';
import { toProblem } from '../rules/draft.js';
import type { Problem } from '../schema/errors.js';
import { isBlank, Refusal, type Row } from '../schema/row.js';
import type { SnapshotContent } from '../system/import-jobs.js';
import { lockName } from '../system/named-lock.js';
import type { ImportLinks } from './import-links.js';
import type { BatchPlan } from './import-options.js';
import { BatchResults } from './import-results.js';
import type { SourceRow } from './import-source.js';
import { ImportWriter } from './import-writer.js';
import { LinkedRow } from './linked-row.js';

/** One batch of an import. Each of its rows succeeds or fails by itself. */
export class ImportBatch {
  readonly results: BatchResults;
  private readonly writer: ImportWriter;

  constructor(
    write: ObjectWrite,
    private readonly plan: BatchPlan,
    private readonly links: ImportLinks,
    private readonly rows: readonly SourceRow[],
  ) {
    this.results = new BatchResults(rows);
    this.writer = new ImportWriter(write, this.results, plan.permit);
  }

  get snapshots(): readonly SnapshotContent[] {
    return this.writer.snapshots;
  }

  async run(): Promise<void> {
    const { write } = this.writer;
    const { writeMode, matchFields } = this.plan;
    if (writeMode === 'upsert') {
      assertKeptOnInsert(write, matchFields);
      // With no unique index to stop them, two loads could both find no match and both insert.
      await lockName(write.unit, `load ${write.registered.name}`);
    }
    await inRounds(write, matchFields, await this.findUsableRows(), (round) => this.writeRound(round));
    this.links.memory?.note(this.rows, this.results.list);
    for (const [index, problems] of this.results.problems) {
      const { id } = this.results.list[index]!;
      holdRefusedRow(write, problems, id === undefined ? {} : { ids: [id], event: 'update' });
    }
  }

  /** Whether a lookup may point to another row of the batch. That can be settled only once both have been matched. */
  private isAmongSiblings({ from, to, field }: Link): boolean {
    return from === to && !this.plan.matchFields.includes(field.name);
  }

  /** Refuses the rows that could not be read, linked or matched, and gives the rest. */
  private async findUsableRows(): Promise<LinkedRow[]> {
    const { write } = this.writer;
    const readable: LinkedRow[] = [];
    for (const [index, { read }] of this.rows.entries()) {
      if (read.problems) this.results.refuse(index, read.problems);
      else readable.push(new LinkedRow(index, read.data));
    }
    for (const link of write.registered.lookups) {
      if (!this.isAmongSiblings(link)) await this.links.link(write, link, readable);
    }
    const usable: LinkedRow[] = [];
    for (const row of readable) {
      const problems = row.problems.length > 0 ? row.problems : this.findMatchProblems(row.data);
      if (problems.length > 0) this.results.refuse(row.index, problems);
      else usable.push(row);
    }
    return usable;
  }

  /** Why a row's match fields cannot find a record. A blank key is no fault in an upsert: the row is new. */
  private findMatchProblems(given: Row): Problem[] {
    const { write } = this.writer;
    const data = withStamps(write.scope, given);
    const problems: Problem[] = [];
    for (const field of this.plan.matchFields) {
      if (!isBlank(data[field])) {
        const value = asStored(write, field, data[field]);
        if (value instanceof Refusal) problems.push(toProblem(field, value));
      } else if (this.plan.writeMode !== 'upsert' || field !== write.compiled.key) {
        const message = `${field} is required, since rows are matched by it.`;
        problems.push({ field, code: 'required', message });
      }
    }
    return problems;
  }

  /** Gives the rows that must wait for another round. */
  private async writeRound(round: readonly GivenRow[]): Promise<GivenRow[]> {
    const { write } = this.writer;
    const { writeMode, matchFields } = this.plan;
    const matched = await matchRows(write, writeMode === 'insert' ? [] : [matchFields], round);
    const rows = matched.map(({ index, data, records }) => new LinkedRow(index, data as Row, records));
    const planned = await planWrites(write, rows, (row) => this.decide(row));
    const inserts = planned.inserts.map(({ row }) => row);
    const updates = planned.updates.map(({ row }) => row);
    this.links.memory?.note(this.rows, this.results.list);
    for (const link of write.registered.lookups) {
      if (!this.isAmongSiblings(link)) continue;
      const siblings = [...inserts, ...updates];
      await this.links.link(write, link, siblings, siblings);
    }
    await this.writer.writeRound(inserts, updates);
    return planned.postponed;
  }

  private decide(row: LinkedRow): Decision {
    const { writeMode, matchFields } = this.plan;
    if (row.records.length > 1) {
      const message = `Several records have this ${matchFields.join(' and ')}.`;
      this.results.refuse(row.index, [{ field: matchFields[0]!, code: 'ambiguous_match', message }]);
      return undefined;
    }
    if (row.records.length === 0 && writeMode === 'update') {
      this.results.report(row.index, { ok: true, action: 'skipped', code: 'no_match' });
      return undefined;
    }
    return row;
  }
}
