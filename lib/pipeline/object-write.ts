import { debuglog } from 'node:util';
import { waitFor, type Steps } from '../db/steps.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import type { Row } from '../schema/row.js';
import { append } from '../tables/append.js';
import { writeInOneStatement } from '../tables/one-statement.js';
import type { Table } from '../tables/table.js';
import { markRemainders, saveRemainders } from './captured.js';
import { hasChanged, toChanges, type Change, type Intent, type MadeUpdate, type RowDraft } from './change.js';
import { changesOnlyItsRows, chooseWay, type Way } from './choose-way.js';
import { recordWhole, rememberSummaries } from './complete.js';
import { HeldRecords } from './held-records.js';
import { closeVerdicts } from './close-verdicts.js';
import { judgeMadeUpdates, judgeStored, markRewrites } from './judge.js';
import { ObjectRead, type EngineParts, type JudgeOptions } from './object-read.js';
import { noteWaiting, openVerdictsOf, takeOpenVerdicts } from './open-verdicts.js';
import { persist, predict } from './persist.js';
import { isWaiting } from './postponed.js';
import { Refusals } from './refusals.js';
import type { RegisteredObject } from './registered-object.js';
import type { Stage } from './stage.js';
import { savePastTriggers } from './triggers.js';
import { assertNoConflicts } from './unique.js';
import { saveWithCascades } from './update-cascades.js';
import { raiseMissedVersions } from './versions.js';
import { explainVeto } from './vetoes.js';
import type { Warnings } from './warnings.js';
import type { WriteContext } from './write-context.js';

const debug = debuglog('writegate');

export interface StoreOptions extends Pick<JudgeOptions, 'pendingKeys' | 'held'> {
  /** Where the rows belong to a batch, that batch's refusals. */
  readonly refusals?: Refusals;
  /** Is given each draft that the database has passed over, as a trigger or a policy can. Without it, one is an error. */
  readonly onVetoed?: (draft: RowDraft) => void;
}

/** One call's writes to one object. Every entry point judges, persists and records its rows through here. */
export class ObjectWrite extends ObjectRead {
  constructor(
    core: EngineParts,
    unit: UnitOfWork,
    registered: RegisteredObject,
    table: Table,
    ctx: WriteContext,
    readonly warnings: Warnings,
  ) {
    super(core, unit, registered, table, ctx);
  }

  override get isWrite(): boolean {
    return true;
  }

  /** Judges and stores one row, and gives it. It throws if the row is refused. Many rows go through a `Batch`. */
  *apply(intent: Intent, options?: StoreOptions): Stage<Row> {
    if (this.registered.spansRecords) return yield* this.applyWithOthers(intent, options);
    const [record] = yield* this.store(yield* this.judge([intent]), options);
    return record!;
  }

  /**
   * Closes the verdicts that the unit's writes have left open, and throws if they must be rolled back. Whoever
   * opens a write calls this at its end.
   */
  *judgeResult(held?: HeldRecords): Stage<void> {
    const open = takeOpenVerdicts(this.unit);
    if (open) yield* closeVerdicts(this, open, held);
  }

  /** Runs writes that succeed or fail by themselves: in a savepoint, and judged by their own result. */
  async separately<T>(work: () => Promise<T>): Promise<T> {
    await this.run(this.judgeResult());
    try {
      return await this.unit.savepoint(async () => {
        const result = await work();
        await this.run(this.judgeResult());
        return result;
      });
    } finally {
      takeOpenVerdicts(this.unit);
    }
  }

  /** Stores judged drafts, all inserts or all updates, with their history and their runs. It throws if any is refused. */
  *store(drafts: readonly RowDraft[], options: StoreOptions = {}): Stage<Row[]> {
    const { refusals = new Refusals(this.registered, false) } = options;
    refusals.add(drafts);
    refusals.throwIfAny();
    if (drafts.length === 0) return [];
    this.core.catalog.assertWritable(this.table);
    if (this.table.needsConflictsFound) yield* assertNoConflicts(this, drafts);

    const isCaptured = drafts[0]!.stored !== undefined;
    if (isCaptured) markRemainders(this, drafts);
    const way = chooseWay(this, this.core.shortPaths, drafts);
    const save = (): Stage<Row[]> => this.save(drafts, way, refusals, options);
    try {
      // A captured row has passed the triggers already, and what its foreign keys did has been captured too.
      const records = yield* isCaptured
        ? saveRemainders(this, drafts, save)
        : saveWithCascades(this, drafts, () => savePastTriggers(this, drafts, way, save));
      this.passWarnings(drafts, refusals);
      return records;
    } catch (error) {
      throw this.table.explain(error);
    }
  }

  /** The second way in: judges and records updates that have been made, and throws if they must be rolled back. */
  *acceptMade(given: readonly MadeUpdate[]): Stage<void> {
    const updates = given.filter(hasChanged);
    if (updates.length === 0) return;
    if (this.compiled.versions.length > 0) yield* raiseMissedVersions(this.unit, this, updates);
    const drafts = yield* judgeMadeUpdates(this, updates);
    const refusals = new Refusals(this.registered, true);
    refusals.add(drafts);
    refusals.throwIfAny();
    yield* this.record(updates.map((update) => ({ event: 'update', ...update })));
    noteWaiting(
      this,
      drafts,
      updates.map(({ record }) => record),
    );
    this.passWarnings(drafts, refusals);
  }

  /** Writes the history and the runs of changes that have been accepted. */
  *record(changes: readonly Change[]): Stage<void> {
    if (this.registered.feeds.length > 0) openVerdictsOf(this.unit).noteChanges(this.registered, changes);
    yield* append(this.unit, yield* recordWhole(this, changes));
  }

  /** The same call's writes to another object, or with another context. */
  *forObject(registered: RegisteredObject, ctx: WriteContext = this.ctx): Steps<ObjectWrite> {
    const { core, unit, warnings } = this;
    const table = yield* core.catalog.table(unit, registered.compiled.object);
    return new ObjectWrite(core, unit, registered, table, ctx, warnings);
  }

  /** Keeps the warnings of stored rows, to be delivered once the call has succeeded. */
  passWarnings(drafts: readonly RowDraft[], refusals: Refusals): void {
    for (const draft of drafts) {
      for (const warning of draft.warnings)
        this.warnings.add(this.registered.name, refusals.place(draft, warning));
    }
  }

  /** What was read for one row's verdict serves for its result too, unless storing the row may have changed it. */
  private *applyWithOthers(intent: Intent, options: StoreOptions | undefined): Stage<Row> {
    const { registered, table } = this;
    const held = options?.held ?? new HeldRecords();
    const [record] = yield* this.store(yield* this.judge([intent], { held }), options);
    yield* this.judgeResult(changesOnlyItsRows(registered, table) ? held : undefined);
    return record!;
  }

  private *save(
    drafts: readonly RowDraft[],
    way: Way,
    refusals: Refusals,
    options: StoreOptions,
  ): Stage<Row[]> {
    const { unit, table } = this;
    const { versions } = this.compiled;
    if (debug.enabled) debug('%s is written by %s, since %s', this.registered.name, way.name, way.reason);

    const writes = drafts[0]!.remainder ? drafts.map(({ remainder }) => remainder!) : drafts;
    if (way.name === 'oneStatement') {
      const predicted = predict(table, writes);
      const appends = yield* recordWhole(this, toChanges(drafts, predicted), true);
      const stored = yield* waitFor(() =>
        writeInOneStatement(unit, table, writes[0]!, appends, way.hasUnknownValues),
      );
      return stored ? [stored] : predicted;
    }

    const { records, wereRead, vetoed } = yield* persist(
      unit,
      table,
      writes,
      way,
      drafts[0]!.previous ? versions : [],
    );
    for (const i of vetoed ?? []) {
      if (!options.onVetoed) throw explainVeto(table, drafts[i]!, records[i]!);
      options.onVetoed(drafts[i]!);
    }
    if (drafts[0]!.isProvisional) return records;
    const made = vetoed ? drafts.filter((_, i) => !vetoed.has(i)) : drafts;
    const stored = vetoed ? records.filter((_, i) => !vetoed.has(i)) : records;

    if (wereRead && versions.length > 0 && drafts[0]!.previous) {
      const updates = made.map(({ previous }, i) => ({ previous: previous!, record: stored[i]! }));
      yield* raiseMissedVersions(this.unit, this, updates);
    }
    if (wereRead) made.forEach((draft, i) => markRewrites(this, draft, stored[i]!));
    const { spansRecords } = this.registered;
    if (wereRead || way.hasUnknownValues || (spansRecords && made.some(isWaiting))) {
      yield* judgeStored(this, made, stored, options);
      refusals.add(made);
      refusals.throwIfAny();
    }
    if (spansRecords) {
      noteWaiting(this, made, stored);
      if (changesOnlyItsRows(this.registered, table))
        made.forEach(({ summaries }, i) => rememberSummaries(stored[i]!, summaries));
    }
    yield* this.record(toChanges(made, stored));
    return records;
  }
}
