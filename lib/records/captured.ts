// Takes the rows that one statement of another data layer has changed through the pipeline, before that commits.
import type { CapturedEvent } from '../db/dialects/capture/capture.js';
import type { UnitOfWork } from '../db/unit-of-work.js';
import { Batch } from '../pipeline/batch.js';
import { findWritten } from '../pipeline/captured.js';
import type { Intent } from '../pipeline/change.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { Overlay } from '../pipeline/overlay.js';
import { PendingKeys } from '../pipeline/pending-keys.js';
import { publishRefusal } from '../pipeline/refusal-channel.js';
import { pointsToItsKind, type RegisteredObject } from '../pipeline/registered-object.js';
import { outOfScope } from '../pipeline/row-scope.js';
import type { Stage } from '../pipeline/stage.js';
import type { Warnings } from '../pipeline/warnings.js';
import type { DeletingStatement } from '../pipeline/write-context.js';
import { addTo } from '../schema/groups.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import { cannotJudge } from '../tables/cannot-judge.js';
import { inPages } from '../tables/chunks.js';
import { readConstantDefaults } from '../tables/constant-defaults.js';
import { Deletion } from './deletion.js';

/** One row before and after. Null is a row that is not there. */
export interface RowChange {
  readonly previous: Row | null;
  readonly record: Row | null;
}

/** Changes of one kind to one object. */
export interface Captured {
  readonly registered: RegisteredObject;
  readonly event: CapturedEvent;
  /** Whether it is one row alone. */
  readonly isSingle: boolean;
  /** Unless this is set, no row occurs twice. */
  readonly mayRepeatRows?: boolean;
  readPages(): Iterable<readonly RowChange[]>;
}

type DeletedRows = ReadonlyMap<RegisteredObject, Row[]>;

/** What the guard of a driver gives the pipeline, besides the rows. */
export interface CaptureCall {
  readonly warnings: Warnings;
  /** The time with which triggers have stamped the rows, if they have. */
  readonly now?: Date;
  /** Runs steps of the pipeline's own with capture on, and gives what they have changed. */
  watch<T>(steps: Stage<T>): Stage<{ result: T; captured: readonly Captured[] }>;
}

/** Triggers that write each other's tables could go on for ever. */
const MOST_ROUNDS = 8;
const ENDLESS = 'each time that its rows are stamped, triggers write more rows that need stamps.';

/** Judges and records the changes, and throws if the statement must be rolled back. */
export function* acceptCaptured(
  core: EngineCore,
  unit: UnitOfWork,
  reported: readonly Captured[],
  call: CaptureCall,
): Stage<void> {
  if (reported.length === 0) return;
  const waiting = [...reported];
  function* watchTriggers<T>(object: string, keys: readonly unknown[], steps: Stage<T>): Stage<T> {
    const { result, captured } = yield* call.watch(steps);
    waiting.push(
      ...captured.flatMap((each) => (each.registered.name === object ? without(each, keys) : each)),
    );
    return result;
  }

  const ctx = { ...unit.ctx, now: call.now, watchTriggers };
  const first = yield* core.open(unit, reported[0]!.registered, ctx, call.warnings);
  try {
    for (let round = 0; waiting.length > 0; round++) {
      if (round === MOST_ROUNDS) throw cannotJudge(waiting[0]!.registered.name, ENDLESS);
      yield* acceptChanges(first, waiting.splice(0));
    }
    yield* first.judgeResult();
  } catch (error) {
    publishRefusal(first.registered.name, unit.ctx, error);
    throw error;
  }
}

/** Leaves out the rows that the pipeline has completed, since it reads those back. */
function without(captured: Captured, keys: readonly unknown[]): Captured[] {
  const { key } = captured.registered.compiled;
  const completed = new Set(keys);
  const others = listChanges(captured).filter(({ record }) => !completed.has(record?.[key]));
  if (others.length === 0) return [];
  return [{ ...captured, isSingle: others.length === 1, readPages: () => inPages(others) }];
}

function* acceptChanges(first: ObjectWrite, reported: readonly Captured[]): Stage<void> {
  const byObject = Map.groupBy(reported, ({ registered }) => registered);
  const captured = [...byObject.values()].flatMap((alike) =>
    alike.length > 1 || alike[0]!.mayRepeatRows ? toNetChanges(alike) : alike,
  );
  const gone = new Map(
    captured
      .filter(({ event }) => event === 'delete')
      .map((each) => [each.registered, listChanges(each).map(({ previous }) => previous!)]),
  );
  const written = captured.filter(({ event }) => event !== 'delete');
  const ctx = gone.size > 0 ? { ...first.ctx, statement: describeStatement(gone, written) } : first.ctx;
  if (gone.size > 0) yield* acceptDeletes(yield* first.forObject(first.registered, ctx), gone);
  for (const each of written) {
    const isFirst = each.registered === first.registered && ctx === first.ctx;
    yield* acceptWrites(isFirst ? first : yield* first.forObject(each.registered, ctx), each);
  }
}

const listChanges = (captured: Captured): RowChange[] => [...captured.readPages()].flat();

function describeStatement(gone: DeletedRows, written: readonly Captured[]): DeletingStatement {
  const before = new Overlay();
  const deleted = new Set<string>();
  for (const [registered, rows] of gone) {
    for (const row of rows) {
      const key = row[registered.compiled.key] as Key;
      before.set(registered, key, row);
      deleted.add(`${registered.name} ${key}`);
    }
  }
  for (const each of written) {
    for (const { previous, record } of listChanges(each)) {
      before.set(each.registered, (previous ?? record!)[each.registered.compiled.key] as Key, previous);
    }
  }
  return { before, hasDeleted: (object, key) => deleted.has(`${object} ${String(key)}`) };
}

function* acceptWrites(write: ObjectWrite, captured: Captured): Stage<void> {
  const columnDefaults = captured.event === 'insert' ? yield* readConstantDefaults(write.table) : undefined;
  const toIntents = (page: readonly RowChange[]): Intent[] =>
    page.flatMap(({ previous, record }) => {
      if (previous) assertInScope(write, previous);
      const data = findWritten(previous, record!);
      return Object.keys(data).length > 0 ? [{ previous, data, stored: record!, columnDefaults }] : [];
    });

  const pendingKeys = findUnstampedKeys(write, captured);
  if (captured.isSingle && !pendingKeys) {
    for (const intent of [...captured.readPages()].flatMap(toIntents)) yield* write.apply(intent);
    return;
  }
  const batch = new Batch(write, pendingKeys);
  for (const page of captured.readPages()) yield* batch.apply(toIntents(page));
  yield* batch.finish();
}

/** New rows may point to each other, and none is in the scope until it has been stamped. */
function findUnstampedKeys(write: ObjectWrite, captured: Captured): PendingKeys | undefined {
  const { scope, registered } = write;
  if (!scope || captured.event !== 'insert' || !pointsToItsKind(registered)) return undefined;
  return PendingKeys.among(
    write,
    listChanges(captured).map(({ record }) => record),
  );
}

function* acceptDeletes(first: ObjectWrite, gone: DeletedRows): Stage<void> {
  for (const [registered, rows] of gone) {
    const write = yield* first.forObject(registered);
    for (const row of rows) assertInScope(write, row);
  }
  yield* new Deletion(first).acceptDeleted(gone);
}

/** What follows from a delete may reach the tenant's own rows that a null hides, as it does in the engine. */
function assertInScope({ scope, registered, ctx }: ObjectWrite, row: Row): void {
  if (!scope || scope.includes(row)) return;
  const follows = registered.lookups.some(({ field, to }) =>
    ctx.statement?.hasDeleted(to.name, row[field.name]),
  );
  if (!follows || !scope.owns(row)) throw outOfScope(registered.name);
}

/**
 * A function, a trigger or an upsert may write one table several times, and its reports need not come in that order.
 * Each state that a row has both reached and left cancels out, which leaves where it started and where it ended.
 */
export function toNetChanges(alike: readonly Captured[]): Captured[] {
  const { registered } = alike[0]!;
  const { key } = registered.compiled;
  const byKey = new Map<unknown, RowChange[]>();
  for (const captured of alike) {
    for (const page of captured.readPages()) {
      for (const change of page) addTo(byKey, (change.previous ?? change.record!)[key], change);
    }
  }

  const net = [...byKey.values()].flatMap((steps) => {
    const reached = steps.map(({ record }) => record);
    const left = steps
      .map(({ previous }) => previous)
      .filter((previous) => {
        const place = reached.findIndex((record) => sameValue(record, previous));
        if (place !== -1) reached.splice(place, 1);
        return place === -1;
      });
    // Steps that do not join up are each judged by themselves.
    return left.length > 1 ? steps : left.map((previous) => ({ previous, record: reached[0] ?? null }));
  });
  return [...Map.groupBy(net, toEvent)].map(([event, changes]) => ({
    registered,
    event,
    isSingle: net.length === 1,
    readPages: () => inPages(changes),
  }));
}

function toEvent({ previous, record }: RowChange): CapturedEvent {
  if (!previous) return 'insert';
  return record ? 'update' : 'delete';
}
