// A row may point to a later row of its file, however far on. So a row whose target is not known yet waits in memory,
// and the rows are written in an order that has each after those that it points to.
import type { ObjectRead } from '../pipeline/object-read.js';
import type { RegisteredObject } from '../pipeline/registered-object.js';
import { findReferenced } from '../records/references.js';
import { keyText, referencesIn, type Lookup } from '../rules/natural-keys.js';
import { findReachable, sortByNeeds } from '../schema/graphs.js';
import { addTo } from '../schema/groups.js';
import { isBlank } from '../schema/row.js';
import { listLookups } from './import-links.js';
import type { BatchPlan } from './import-options.js';
import { BatchBuilder, type SourceRow } from './import-source.js';
import { areUnique, asText, findNameFields, RowNames, takesIds } from './row-names.js';

const MOST_WAITING = { rows: 200_000, characters: 50_000_000 };

const TOO_MANY_WAIT = {
  field: '_record',
  code: 'too_many_waiting',
  message:
    'The row that it points to has not come yet, and 200,000 rows or 50 MB are waiting for theirs. ' +
    'Put rows after those that they point to, or import the refused rows again.',
};

interface Node {
  readonly row: SourceRow;
  /** The rows that must be written before it, or with it. */
  readonly needs: Node[];
}

/** The rows, by each reference that none of the rows in memory answers. */
type OpenReferences = Map<unknown, Node[]>;

export class ImportOrder {
  private readonly lookups: readonly Lookup[];
  private readonly nameFields: readonly string[] | undefined;
  /** Whether a later row may have the name that an earlier one was found by, which would make that name ambiguous. */
  private readonly mayRepeatNames: boolean;
  private readonly takesIds: boolean;
  private waiting: SourceRow[] = [];
  private waitingSize = 0;
  private leftLastTime = 0;

  constructor(
    private readonly registered: RegisteredObject,
    private readonly plan: BatchPlan,
    private readonly read: <T>(work: (read: ObjectRead) => Promise<T>) => Promise<T>,
  ) {
    const { compiled } = registered;
    this.lookups = listLookups(registered).filter(({ target }) => target === compiled);
    const names = findNameFields(compiled, plan.lookupBy);
    const isMatchedByName =
      plan.writeMode !== 'insert' && plan.matchFields.every((name) => names?.includes(name));
    this.nameFields = names;
    this.takesIds = takesIds(compiled, plan.lookupBy);
    this.mayRepeatNames = names !== undefined && !areUnique(compiled, names) && !isMatchedByName;
  }

  /** Gives the batches to write. Each must have been written before the next is asked for. */
  async *arrange(batches: AsyncIterable<SourceRow[]>): AsyncGenerator<SourceRow[]> {
    if (this.lookups.length === 0) {
      yield* batches;
      return;
    }
    for await (const rows of batches) {
      this.wait(rows);
      // The rows that are left are looked at again only when as many new ones have come, which keeps the work linear.
      if (this.waiting.length >= 2 * this.leftLastTime) yield* this.release(this.mayRepeatNames);
      if (this.isOverLimit(1)) yield* this.makeRoom();
    }
    yield* this.release(false);
    // What these point to was not in the file. It may yet be found under another spelling, or by a default value.
    const last = this.takeWaiting();
    if (last.length > 0)
      yield* this.toBatches(await this.read(async (read) => this.connect(read, last, false).nodes));
  }

  private wait(rows: readonly SourceRow[]): void {
    for (const row of rows) {
      this.waiting.push(row);
      this.waitingSize += row.size;
    }
  }

  private takeWaiting(): SourceRow[] {
    this.waitingSize = 0;
    return this.waiting.splice(0);
  }

  private isOverLimit(share: number): boolean {
    return (
      this.waiting.length > share * MOST_WAITING.rows || this.waitingSize > share * MOST_WAITING.characters
    );
  }

  /** Names are taken for what they fit so far. If that frees too little, the rows that have waited longest are refused. */
  private async *makeRoom(): AsyncGenerator<SourceRow[]> {
    yield* this.release(false);
    if (!this.isOverLimit(0.9)) return;
    const rows = this.takeWaiting();
    const oldest = rows.splice(0, Math.ceil(rows.length / 4));
    this.wait(rows);
    this.leftLastTime = rows.length;
    const refused = oldest.map((row) => ({ ...row, read: { ...row.read, problems: [TOO_MANY_WAIT] } }));
    yield* this.toBatches(refused.map((row) => ({ row, needs: [] })));
  }

  /** Gives the rows whose targets are all stored, or are given with them. */
  private async *release(holdsNames: boolean): AsyncGenerator<SourceRow[]> {
    const rows = this.takeWaiting();
    if (rows.length === 0) return;
    const { nodes, unready } = await this.read(async (read) => {
      const { nodes, open, named } = this.connect(read, rows, holdsNames);
      return { nodes, unready: [...named, ...(await this.findUnanswered(read, open, holdsNames))] };
    });
    const dependants = new Map<Node, Node[]>();
    for (const node of nodes) for (const needed of node.needs) addTo(dependants, needed, node);
    const held = findReachable(unready, (node) => dependants.get(node));
    this.wait(nodes.filter((node) => held.has(node)).map(({ row }) => row));
    this.leftLastTime = held.size;
    yield* this.toBatches(nodes.filter((node) => !held.has(node)));
  }

  /** Ties each row to those that it points to. `named` has those that must wait in case a name comes again. */
  private connect(
    read: ObjectRead,
    rows: readonly SourceRow[],
    holdsNames: boolean,
  ): { nodes: Node[]; open: OpenReferences; named: Node[] } {
    const nodes = rows.map((row): Node => ({ row, needs: [] }));
    const usable = nodes.filter(({ row }) => !row.read.problems);
    const names = new RowNames<Node>(read, this.nameFields);
    for (const node of usable) names.add(node.row.read.data, node);
    this.keepRepeatsInOrder(usable);

    const open: OpenReferences = new Map();
    const named: Node[] = [];
    for (const node of usable) {
      for (const lookup of this.lookups) {
        for (const reference of referencesIn(lookup, node.row.read.data[lookup.field])) {
          const byId = this.takesIds ? names.findById(reference).slice(0, 1) : [];
          // Two are enough to show that a name is ambiguous.
          const targets = byId.length > 0 ? byId : names.findByName(reference).slice(0, 2);
          node.needs.push(...targets);
          if (targets.length === 0) addTo(open, reference, node);
          else if (byId.length === 0 && holdsNames) named.push(node);
        }
      }
    }
    return { nodes, open, named };
  }

  /** Of two rows for one record, the later must be written last. */
  private keepRepeatsInOrder(nodes: readonly Node[]): void {
    const { compiled } = this.registered;
    const { writeMode, matchFields } = this.plan;
    const fields = writeMode === 'insert' ? [compiled.key] : matchFields;
    const latest = new Map<string, Node>();
    for (const node of nodes) {
      const values = fields.map((name) => node.row.read.data[name]);
      if (values.some(isBlank)) continue;
      const record = keyText(compiled, fields, values);
      const earlier = latest.get(record);
      if (earlier) node.needs.push(earlier);
      latest.set(record, node);
    }
  }

  /** The rows that have a reference which no stored record answers either. */
  private async findUnanswered(read: ObjectRead, open: OpenReferences, holdsNames: boolean): Promise<Node[]> {
    const byId = this.takesIds ? [read.compiled.key] : undefined;
    let references = [...open.keys()];
    for (const fields of [byId, holdsNames ? undefined : this.nameFields]) {
      if (!fields) continue;
      const found = await findReferenced(read, fields, references.map(asText), { lock: 'none' });
      references = references.filter((_, i) => found[i]!.length === 0);
    }
    return references.flatMap((reference) => open.get(reference)!);
  }

  /** The rows of a cycle stay in one batch, since none of them can be written without the others. */
  private *toBatches(nodes: readonly Node[]): Generator<SourceRow[]> {
    // A row that is matched by its parent can be matched only once that parent has been written.
    const needsStoredTargets = this.lookups.some(({ field }) => this.plan.matchFields.includes(field));
    const batch = new BatchBuilder();
    const batchNumbers = new Map<Node, number>();
    const awaited = new Set<Node>();
    let batchNumber = 0;
    for (const node of sortByNeeds(nodes, ({ needs }) => needs)) {
      const mustFollow =
        needsStoredTargets && node.needs.some((needed) => batchNumbers.get(needed) === batchNumber);
      if ((batch.isFull || mustFollow) && awaited.size === 0) {
        yield batch.take();
        batchNumber++;
      }
      batch.add(node.row);
      batchNumbers.set(node, batchNumber);
      awaited.delete(node);
      for (const needed of node.needs) if (!batchNumbers.has(needed)) awaited.add(needed);
    }
    if (!batch.isEmpty) yield batch.take();
  }
}
