// A row may point to a later row of its file, however far on. So a row whose target is not known yet waits in memory,
// and the rows are written in an order that has each after those that it points to.
import type { ObjectRead } from '../pipeline/object-read.js';
import type { CompiledObject } from '../rules/compile.js';
import { findReachable, sortByNeeds } from '../schema/graphs.js';
import { addTo } from '../schema/groups.js';
import type { ImportMemory } from './import-memory.js';
import { NeedsFinder, type Needs, type Node } from './import-needs.js';
import type { BatchPlan } from './import-options.js';
import { BatchBuilder, type SourceRow } from './import-source.js';

const MOST_WAITING = { rows: 200_000, characters: 50_000_000 };

const TOO_MANY_WAIT = {
  field: '_record',
  code: 'too_many_waiting',
  message:
    'The row that it points to has not come yet, and too many rows are waiting for theirs. ' +
    'Put rows after those that they point to, or import the refused rows again.',
};

export class ImportOrder {
  private readonly finder: NeedsFinder;
  private waiting: SourceRow[] = [];
  private waitingSize = 0;
  private leftLastTime = 0;

  constructor(
    compiled: CompiledObject,
    private readonly plan: BatchPlan,
    memory: ImportMemory | undefined,
    private readonly read: (work: (read: ObjectRead) => Promise<Needs>) => Promise<Needs>,
  ) {
    this.finder = new NeedsFinder(compiled, plan, memory);
  }

  /** Gives the batches to write. Each must have been written before the next is asked for. */
  async *arrange(batches: AsyncIterable<SourceRow[]>): AsyncGenerator<SourceRow[]> {
    if (this.finder.lookups.length === 0) {
      yield* batches;
      return;
    }
    for await (const rows of batches) {
      this.wait(rows);
      // The rows that are left are looked at again only when as many new ones have come, which keeps the work linear.
      if (this.waiting.length >= 2 * this.leftLastTime) yield* this.release(false);
      if (this.isOverLimit(1)) yield* this.makeRoom();
    }
    yield* this.release(true);
    // What these point to was not in the file. It may yet be found under another spelling, or by a default value.
    yield* this.toBatches((await this.takeWaiting(true)).nodes);
  }

  private wait(rows: readonly SourceRow[]): void {
    for (const row of rows) {
      this.waiting.push(row);
      this.waitingSize += row.size;
    }
  }

  private takeRows(): SourceRow[] {
    this.waitingSize = 0;
    return this.waiting.splice(0);
  }

  private async takeWaiting(takesNamesAsSeen: boolean): Promise<Needs> {
    const rows = this.takeRows();
    if (rows.length === 0) return { nodes: [], unready: [] };
    return this.read((read) => this.finder.find(read, rows, takesNamesAsSeen));
  }

  private isOverLimit(share: number): boolean {
    return (
      this.waiting.length > share * MOST_WAITING.rows || this.waitingSize > share * MOST_WAITING.characters
    );
  }

  /** Names are taken for what they fit so far. If that frees too little, the rows that have waited longest are refused. */
  private async *makeRoom(): AsyncGenerator<SourceRow[]> {
    yield* this.release(true);
    if (!this.isOverLimit(0.9)) return;
    const rows = this.takeRows();
    const oldest = rows.splice(0, Math.ceil(rows.length / 4));
    this.wait(rows);
    this.leftLastTime = rows.length;
    const refused = oldest.map((row) => ({ ...row, read: { ...row.read, problems: [TOO_MANY_WAIT] } }));
    yield* this.toBatches(refused.map((row) => ({ row, needs: [] })));
  }

  /** Gives the rows whose targets are all stored, or are given with them. */
  private async *release(takesNamesAsSeen: boolean): AsyncGenerator<SourceRow[]> {
    const { nodes, unready } = await this.takeWaiting(takesNamesAsSeen);
    const dependants = new Map<Node, Node[]>();
    for (const node of nodes) for (const needed of node.needs) addTo(dependants, needed, node);
    const held = findReachable(unready, (node) => dependants.get(node));
    this.wait(nodes.filter((node) => held.has(node)).map(({ row }) => row));
    this.leftLastTime = held.size;
    yield* this.toBatches(nodes.filter((node) => !held.has(node)));
  }

  /** The rows of a cycle stay in one batch, since none of them can be written without the others. */
  private *toBatches(nodes: readonly Node[]): Generator<SourceRow[]> {
    const batch = new BatchBuilder();
    const batchNumbers = new Map<Node, number>();
    const awaited = new Set<Node>();
    let batchNumber = 0;
    for (const node of withRepeatsInOrder(sortByNeeds(nodes, ({ needs }) => needs))) {
      const mustFollow = node.needs.some(
        (needed) => batchNumbers.get(needed) === batchNumber && this.needsStored(node, needed),
      );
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

  /** A batch writes its repeats after all its other rows, and matches a row before it has written that row's parent. */
  private needsStored(node: Node, needed: Node): boolean {
    if (needed.repeats && needed.repeats === node.repeats) return false;
    const isRepeat = needed.repeats !== undefined && needed.repeats[0] !== needed;
    return isRepeat || this.finder.lookups.some(({ field }) => this.plan.matchFields.includes(field));
  }
}

/** A cycle may have been opened between two rows for one record. They swap places, since the later must win. */
function withRepeatsInOrder(nodes: readonly Node[]): Node[] {
  const placed = new Map<Node[], number>();
  return nodes.map((node) => {
    if (!node.repeats) return node;
    const count = placed.get(node.repeats) ?? 0;
    placed.set(node.repeats, count + 1);
    return node.repeats[count]!;
  });
}
