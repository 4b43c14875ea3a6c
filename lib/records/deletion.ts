import { Batch } from '../pipeline/batch.js';
import { readAgain, type RowsAfter, type Watched } from '../pipeline/cascades.js';
import { maySkipReadBackOfDelete } from '../pipeline/choose-way.js';
import { assertOwn, assertOwnOutcome } from '../pipeline/foreign-rows.js';
import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import type { Link, RegisteredObject } from '../pipeline/registered-object.js';
import type { Stage } from '../pipeline/stage.js';
import { forConsequences, type WriteContext } from '../pipeline/write-context.js';
import { WritegateError } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { inPages } from '../tables/chunks.js';
import { deleteByKeys } from '../tables/delete-rows.js';
import { excludeNewReferrers } from '../tables/key-locks.js';
import { lockRows } from '../tables/select.js';
import { DeleteVerdicts } from './delete-verdicts.js';
import { referringRows } from './referrers.js';

/** What must happen before some rows can go, as the lookups that point to them say. */
export interface Plan {
  /** The rows to delete with them, each after those that it points to. */
  readonly cascades: { readonly link: Link; readonly rows: Row[] }[];
  /** The rows that point to any of these through another kind of lookup. */
  readonly pointing: Map<Link, Set<Key>>;
  /** The lookups through which other tenants' rows restrict the delete. Those rows are not in `pointing`. */
  readonly restrictedByOthers: Set<Link>;
  /** Whether any row at all points to them. */
  hasReferrers: boolean;
}

const keyOf = ({ compiled }: RegisteredObject, row: Row): Key => row[compiled.key] as Key;

/** One delete, with all that follows from it through lookups and through the database's own foreign keys. */
export class Deletion {
  /** The keys of the rows that are to go, or have gone. Nothing needs doing about where those point. */
  private readonly deleting = new Map<RegisteredObject, Set<string>>();
  private readonly ctx: WriteContext;

  constructor(
    private readonly first: ObjectWrite,
    private readonly verdicts = new DeleteVerdicts(),
  ) {
    this.ctx = forConsequences(first.ctx);
  }

  /** Throws unless the rules let these locked rows go. With `isBatch`, each problem says which row it belongs to. */
  *judge(write: ObjectWrite, rows: readonly Row[], isBatch = rows.length > 1): Stage<void> {
    yield* this.verdicts.judge(write, rows);
    this.verdicts.enforce(write, rows, isBatch);
  }

  /** Judges the rows that a foreign key may be about to delete. Give the verdicts to whichever deletion accepts them. */
  *judgeWatched(watched: Watched): Stage<DeleteVerdicts> {
    for (const [registered, rows] of watched) {
      const undecided = rows.filter((row) => !this.isDeleting(registered, keyOf(registered, row)));
      const write = yield* this.first.forObject(registered, this.ctx);
      // If another tenant's row does go, `acceptCascades` refuses the delete.
      yield* this.verdicts.judge(
        write,
        undecided.filter((row) => write.scope?.owns(row) ?? true),
      );
    }
    return this.verdicts;
  }

  /** Marks rows as going, and gives those that were not so already. */
  markDeleting(registered: RegisteredObject, rows: readonly Row[]): Row[] {
    const keys = this.deleting.get(registered) ?? new Set<string>();
    this.deleting.set(registered, keys);
    const fresh = rows.filter((row) => !keys.has(String(keyOf(registered, row))));
    for (const row of fresh) keys.add(String(keyOf(registered, row)));
    return fresh;
  }

  /** Locks whatever points to these marked rows, and marks and judges what is to go with them. It writes nothing. */
  *plan(registered: RegisteredObject, rows: readonly Row[]): Stage<Plan> {
    const { core, unit } = this.first;
    const plan: Plan = {
      cascades: [],
      pointing: new Map(),
      restrictedByOthers: new Set(),
      hasReferrers: false,
    };
    const queue = [{ registered, rows }];
    for (const going of queue) {
      const keys = going.rows.map((row) => keyOf(going.registered, row));
      if (going.registered.referrers.length === 0) continue;
      const table = yield* core.catalog.table(unit, going.registered.compiled.object);
      yield* excludeNewReferrers(table, keys);
      for (const link of going.registered.referrers) {
        const found = yield* referringRows(this.first, link, keys);
        if (found.length === 0) continue;
        plan.hasReferrers = true;
        const write = yield* this.first.forObject(link.from, this.ctx);
        const { scope } = write;
        const { deleteBehavior } = link.field.definition;
        if (deleteBehavior === 'cascade' || deleteBehavior === 'set_null') assertOwn(scope, found);
        if (deleteBehavior === 'cascade') {
          const fresh = this.markDeleting(link.from, found);
          yield* this.judge(write, fresh, true);
          plan.cascades.push({ link, rows: fresh });
          queue.push({ registered: link.from, rows: fresh });
        } else {
          const pointing = plan.pointing.get(link) ?? new Set<Key>();
          for (const row of found) {
            if (!scope || scope.owns(row)) pointing.add(keyOf(link.from, row));
            else plan.restrictedByOthers.add(link);
          }
          plan.pointing.set(link, pointing);
        }
      }
    }
    return plan;
  }

  /** Refuses the delete, clears lookups and deletes rows, as a plan says. */
  *carryOut({ pointing, restrictedByOthers, cascades }: Plan): Stage<void> {
    for (const [link, keys] of pointing) {
      const staying = [...keys].filter((key) => !this.isDeleting(link.from, key));
      if (staying.length === 0) continue;
      if (link.field.definition.deleteBehavior === 'set_null') yield* this.unlink(link, staying);
      else this.restrict(link, staying.length);
    }
    for (const link of restrictedByOthers) this.restrict(link);
    // Children go first, for the sake of any foreign keys that the tables have.
    for (const { link, rows } of cascades.toReversed()) {
      const vetoed = yield* this.remove(link.from, rows);
      if (vetoed.length > 0) this.restrict(link, vetoed.length);
    }
  }

  /** Deletes locked, marked and judged rows and records it. Gives those that a trigger or a policy has kept, as they now are. */
  *remove(registered: RegisteredObject, rows: readonly Row[]): Stage<Row[]> {
    const write = yield* this.first.forObject(registered, this.ctx);
    const { core, unit, table } = write;
    const vetoed: Row[] = [];
    for (const page of inPages(rows)) {
      core.catalog.assertWritable(table);
      const keys = page.map((row) => keyOf(registered, row));
      const watched = yield* core.cascades.watchKeys(unit, table, keys, 'delete');
      if (watched.size > 0) yield* this.judgeWatched(watched);
      const count = yield* deleteByKeys(table, keys);
      const areAllGone = count === page.length && maySkipReadBackOfDelete(write, core.shortPaths);
      const outcome = areAllGone ? { deleted: page, kept: [] } : yield* readAgain(table, page);
      yield* this.accept(write, outcome);
      yield* this.acceptCascades(watched);
      for (const { record } of outcome.kept) vetoed.push(record);
    }
    return vetoed;
  }

  /** Judges and records what foreign keys have done to some rows, and then follows the lookups to those that went. */
  *acceptCascades(watched: Watched): Stage<void> {
    const gone = new Map<RegisteredObject, Row[]>();
    for (const [registered, rows] of watched) {
      const write = yield* this.first.forObject(registered, this.ctx);
      const undecided = rows.filter((row) => !this.isDeleting(registered, keyOf(registered, row)));
      const outcome = yield* readAgain(write.table, undecided);
      yield* assertOwnOutcome(write, outcome);
      this.verdicts.enforce(write, outcome.deleted);
      yield* this.accept(write, outcome);
      gone.set(registered, this.markDeleting(registered, outcome.deleted));
    }
    for (const [registered, rows] of gone) yield* this.carryOut(yield* this.plan(registered, rows));
  }

  /** Judges and records rows that another data layer has deleted, and then follows the lookups to them. */
  *acceptDeleted(gone: ReadonlyMap<RegisteredObject, Row[]>): Stage<void> {
    for (const [registered, rows] of gone) {
      const write = yield* this.first.forObject(registered, this.ctx);
      yield* this.judge(write, this.markDeleting(registered, rows), gone.size > 1 || rows.length > 1);
      yield* this.accept(write, { deleted: rows, kept: [] });
    }
    for (const [registered, rows] of gone) yield* this.carryOut(yield* this.plan(registered, rows));
  }

  /** A row that was kept may have been changed instead, as by a trigger that only marks rows as deleted. */
  private *accept(write: ObjectWrite, { deleted, kept }: RowsAfter): Stage<void> {
    yield* write.acceptMade(kept);
    for (const page of inPages(deleted)) {
      const records = page.map((row) => this.verdicts.recordOf(row));
      yield* write.record(records.map((record) => ({ event: 'delete', previous: record, record })));
      for (const record of records) this.ctx.noteDeleted?.({ object: write.registered.name, record });
    }
  }

  private isDeleting(registered: RegisteredObject, key: Key): boolean {
    return this.deleting.get(registered)?.has(String(key)) === true;
  }

  /** Other tenants' rows are given no `count`. */
  private restrict({ from, field, to }: Link, count?: number): void {
    const who =
      count === 1 ? `a ${from.name} record points` : `${count ?? 'other'} ${from.name} records point`;
    const message = `${to.name} cannot be deleted while ${who} to it through ${field.name}.`;
    if (to.compiled.object.enforce !== 'report') {
      throw new WritegateError('DELETE_RESTRICTED', message, {
        object: to.name,
        by: from.name,
        field: field.name,
        ...(count !== undefined && { count }),
      });
    }
    this.first.warnings.add(to.name, { field: '_record', code: 'delete_restricted', message });
  }

  private *unlink(link: Link, keys: readonly Key[]): Stage<void> {
    const { from, field, to } = link;
    const write = yield* this.first.forObject(from, { ...this.ctx, trusted: [field.name] });
    const remaining = (row: Row): unknown =>
      field.kind === 'references' ? keysIn(row[field.name]).filter((key) => !this.isDeleting(to, key)) : null;
    const stillPoints = (row: Row): boolean =>
      keysIn(row[field.name]).some((key) => this.isDeleting(to, key));
    let kept = 0;
    const batch = new Batch(write);
    // The rows are read again, since another of their lookups may have been cleared by now.
    for (const page of inPages(keys)) {
      const rows = yield* lockRows(write.table, page);
      const intents = rows.map((previous) => ({ previous, data: { [field.name]: remaining(previous) } }));
      // A trigger may pass over the update, or put the value back. Either way the stored row shows it.
      kept += (yield* batch.apply(intents, () => undefined)).filter(stillPoints).length;
    }
    yield* batch.finish();
    if (kept > 0) this.restrict(link, kept);
  }
}
