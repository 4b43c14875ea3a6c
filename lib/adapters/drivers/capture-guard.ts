import type { Capture, CaptureFault } from '../../db/dialects/capture/capture.js';
import { quoteTable } from '../../db/dialects/quoting.js';
import { DatabaseError } from '../../db/failures.js';
import { waitFor, type Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { Stage } from '../../pipeline/stage.js';
import type { Warnings } from '../../pipeline/warnings.js';
import { acceptCaptured } from '../../records/captured.js';
import { WritegateError } from '../../schema/errors.js';
import { formatList } from '../../schema/wording.js';
import { captureMissing, requireCapture } from '../../system/capture.js';
import { isRefusalOf } from '../../system/triggers.js';
import { physicalTable } from '../../tables/table-spec.js';
import { readLearningTimes, unlearnTimes } from './guessed-times.js';
import type { Gathered } from './reports.js';
import type { Writer } from './session.js';
import { kindsOf, type StatementKinds } from './statement-kinds.js';
import { unjudgeable } from './unjudgeable.js';

/** How long what is known of the triggers and their tables is trusted, since another process may change them. */
export const TRUSTED_MS = 1000;

const WRITTEN_TABLE = /^\s*(?:update|insert\s+into|delete\s+from)\s+(?:\S+\.)?["`]?([^\s"`(]+)/i;

const REASONS: Record<Exclude<CaptureFault, 'broken'>, string> = {
  unwatched:
    'it comes from a cursor, a COPY, a deferred trigger, a MySQL procedure, a text that also begins or ends a transaction, or a connection whose transaction cannot be followed. Send it as a statement of its own.',
  truncate: 'a truncate shows no rows. Use delete.',
  namesake:
    'it is in another schema than the one that the search path finds. Set the search path to that schema.',
  oversize: 'its rows are too large to be reported together. Write fewer at a time.',
};

/** What all the guarded connections of one engine share. */
export class CaptureGuard {
  readonly capture: Capture;
  readonly kinds: StatementKinds;
  private readonly tables: readonly string[];
  private verifiedAt = -Infinity;
  private rollbackVerifiedAt = -Infinity;

  constructor(readonly core: EngineCore) {
    const { dialect, knex } = core.database;
    this.capture = requireCapture(core.database);
    this.kinds = kindsOf(core.database);
    this.tables = [...core.objects.values()].map(({ compiled }) =>
      quoteTable(dialect, physicalTable(knex, compiled.object)),
    );
  }

  /** It comes before a write, since afterwards it would be too late to refuse one. */
  *assertCanRollBack(unit: UnitOfWork): Steps<void> {
    const { findWithoutRollback } = this.capture;
    if (!findWithoutRollback || performance.now() - this.rollbackVerifiedAt < TRUSTED_MS) return;
    const found = yield* waitFor(() => findWithoutRollback(unit.rows, this.tables));
    if (found) {
      const [table, engine] = found;
      throw unjudgeable(
        `the engine of ${table}, ${engine}, cannot roll a write back. Convert the table to InnoDB.`,
      );
    }
    this.rollbackVerifiedAt = performance.now();
  }

  /** Judges and records what a statement has reported, and throws if it must be rolled back. */
  *judge(
    unit: UnitOfWork,
    reports: Gathered,
    session: Writer,
    warnings: Warnings,
    now: Date | undefined,
  ): Stage<void> {
    const { core } = this;
    // A write that reports nothing may have changed no row of ours, or have met no trigger.
    if (reports.count === 0 || performance.now() - this.verifiedAt > TRUSTED_MS) yield* this.verify(unit);
    const captured = yield* readLearningTimes(core, unit, reports);
    try {
      yield* acceptCaptured(core, unit, captured, {
        warnings,
        now,
        *watch(steps) {
          const { result, reports: later } = yield* session.watch(steps);
          return { result, captured: later ? yield* later.read(core, unit) : [] };
        },
      });
    } catch (error) {
      unlearnTimes(core, unit, captured);
      throw error;
    }
  }

  /** Has the triggers checked before the next write is kept. */
  distrustTriggers(): void {
    this.verifiedAt = -Infinity;
  }

  /** Whether a statement plainly writes a registered table. One that does so in another way shows it by its reports. */
  seemsToWriteOurs(sql: string): boolean {
    const name = WRITTEN_TABLE.exec(sql)?.[1];
    return name !== undefined && this.core.catalog.claims.named(name).length > 0;
  }

  /**
   * The object whose database triggers have refused a statement, if any have. They know of no exemption and give no
   * `ValidationError`, so the statement is sent again under a bypass, for the pipeline to judge.
   */
  findRefusingObject(error: unknown): string | undefined {
    return this.core.objects.values().find(({ compiled }) => isRefusalOf(compiled.object, error))?.name;
  }

  /** The error to give to the data layer. What the database itself has refused stays the driver's own. */
  explain(thrown: unknown): unknown {
    const original =
      thrown instanceof DatabaseError && thrown.diagnosis.code === 'CONFLICT' ? thrown.cause : undefined;
    const fault = this.capture.findFault(thrown ?? {});
    const error = fault ? describeFault(fault, thrown) : (original ?? thrown);
    // Prisma makes a new error of any that has a code, and keeps only its `meta`.
    if (error instanceof WritegateError)
      Object.defineProperty(error, 'meta', { value: { writegate: error }, configurable: true });
    return error;
  }

  private *verify(unit: UnitOfWork): Steps<void> {
    const { findUncaptured } = this.capture;
    if (!findUncaptured) return;
    this.verifiedAt = -Infinity;
    const tables = yield* waitFor(() =>
      findUncaptured(async (sql, params) => (await unit.query(sql, params)).rows, this.tables),
    );
    if (tables.length > 0) {
      const { mayBeHidden } = this.core.database.dialect.triggers;
      const state = mayBeHidden
        ? 'missing, or hidden from a user without the TRIGGER privilege'
        : 'missing or disabled';
      throw captureMissing(`The capture triggers of ${formatList(tables)} are ${state}`, {
        tables,
      });
    }
    this.verifiedAt = performance.now();
  }
}

function describeFault(fault: CaptureFault, cause: unknown): WritegateError {
  if (fault === 'broken') return captureMissing('The capture triggers no longer fit their table', {}, cause);
  return unjudgeable(REASONS[fault], cause);
}

const guards = new WeakMap<EngineCore, CaptureGuard>();

export const guardOf = (core: EngineCore): CaptureGuard =>
  guards.getOrInsertComputed(core, () => new CaptureGuard(core));
