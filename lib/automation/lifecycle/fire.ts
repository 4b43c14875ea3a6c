// Makes a named transition. It is an update like any other, once the steps here have decided what it writes.
import type { Intent } from '../../pipeline/change.js';
import { namesComputed } from '../../pipeline/complete.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import { assertExpected } from '../../pipeline/expect.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { findRecord, notFound, readForUpdate } from '../../pipeline/read.js';
import { Warnings } from '../../pipeline/warnings.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import { rehearse } from '../../records/check.js';
import { asState } from '../../rules/machines.js';
import { WritegateError } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import type { RowToUpdate } from '../../tables/select.js';
import type { Transition } from './definition.js';
import type { CompiledLifecycle } from './lifecycle.js';
import { buildPatch, hasCallbacks } from './patch.js';
import { isReplay } from './replay.js';
import { describeRequest, noteRequest, type FireRequest } from './request.js';
import { hasMovedSince } from './visits.js';

export interface Fired<R = Row> {
  record: R;
  version: number;
  /** Whether this `requestId` had been applied already. */
  replayed: boolean;
}

export async function fire(write: ObjectWrite, request: FireRequest): Promise<Fired> {
  try {
    const found = await readRecord(write, request);
    if (await isReplay(write, request, found.previous)) {
      return await toFired(write, request.lifecycle, found.previous, true);
    }
    const expectsComputed = namesComputed(write, request.expect?.values);
    assertAsExpected(
      write,
      request,
      expectsComputed ? await readWhole(write, found.previous) : found.previous,
    );
    return await toFired(write, request.lifecycle, await move(write, request, found), false);
  } catch (error) {
    noteRequest(error, request);
    throw error;
  }
}

/** Fires for real, and rolls that back. Only so can a callback, a parent and the database all give their verdicts. */
export function rehearseFire(core: EngineCore, ctx: WriteContext, request: FireRequest): Promise<Fired> {
  return rehearse(
    (work) => core.write(request.lifecycle.object, ctx, work),
    async (write: ObjectWrite) => {
      await write.unit.ensureOpen();
      const fired = await fire(write, request);
      await write.run(write.judgeResult());
      await checkDeferred(write);
      // The caller is told of the warnings, and the log is not.
      write.warnings.passTo(new Warnings());
      return fired;
    },
  );
}

/** A dry run never reaches the commit that would check these. In a caller's transaction, a real fire leaves them too. */
async function checkDeferred({ unit, table }: ObjectWrite): Promise<void> {
  if (!unit.dialect.checkDeferred || unit.isJoined) return;
  try {
    await unit.query(unit.dialect.checkDeferred);
  } catch (error) {
    throw table.explain(error);
  }
}

/** The second half of `fire`. A timer and an effect's continuation start here, with a record that they have locked. */
export async function move(write: ObjectWrite, request: FireRequest, found: RowToUpdate): Promise<Row> {
  try {
    const transition = findTransition(request);
    assertStartsFrom(request, transition, found.previous);
    const shown = hasCallbacks(transition) ? await readWhole(write, found.previous) : found.previous;
    const data = await buildPatch(write, request, transition, shown);
    const previous = hasCallbacks(transition)
      ? await readAgain(write, request, found.previous)
      : found.previous;
    return await update(write, request, { previous, data, version: found.version });
  } catch (error) {
    noteRequest(error, request);
    throw error;
  }
}

export async function toFired(
  write: ObjectWrite,
  lifecycle: CompiledLifecycle,
  row: Row,
  replayed: boolean,
): Promise<Fired> {
  const [record] = await write.complete([row]);
  return { record: record!, version: lifecycle.versionOf(row), replayed };
}

/** The locked row with its formulas and summaries, for something that decides whether it moves. */
async function readWhole(write: ObjectWrite, row: Row): Promise<Row> {
  return (await write.complete([row], true))[0]!;
}

async function readRecord(
  write: ObjectWrite,
  { lifecycle, id, name, requestId }: FireRequest,
): Promise<RowToUpdate> {
  const transition = lifecycle.transitions.get(name);
  // An update that read with no lock starts again if it loses a race. Callbacks cannot, and a replay writes nothing.
  if (hasCallbacks(transition) || requestId !== undefined) await write.unit.ensureOpen();
  const found = await readForUpdate(write, id, { [lifecycle.columns.field]: transition?.to });
  return found ?? notFound(lifecycle.object, id);
}

function assertAsExpected(write: ObjectWrite, request: FireRequest, record: Row): void {
  const { version, values } = request.expect ?? {};
  if (version !== undefined) assertVersion(write, request, record, version);
  if (values !== undefined) assertExpected(write, record, values);
}

function assertVersion(write: ObjectWrite, { lifecycle }: FireRequest, record: Row, expected: number): void {
  const column = lifecycle.columns.version;
  assertExpected(write, { ...record, [column]: lifecycle.versionOf(record) }, { [column]: expected });
}

function findTransition(request: FireRequest): Transition {
  const { lifecycle, name } = request;
  const transition = lifecycle.transitions.get(name);
  if (transition) return transition;
  const hint = didYouMean(name, lifecycle.transitions.keys());
  const message = `${describeRequest(request)}: there is no such transition.${hint}`;
  throw new WritegateError('UNKNOWN_TRANSITION', message, { transition: name });
}

function assertStartsFrom(request: FireRequest, transition: Transition, record: Row): void {
  const state = asState(record[request.lifecycle.columns.field]);
  const from = [transition.from].flat();
  if (state !== null && from.includes(state)) return;
  const message = `${describeRequest(request)}: the record is ${show(state)}, and this starts from ${formatList(from)}.`;
  throw new WritegateError('INVALID_STATE', message, { state, from });
}

/** A callback shares the transaction, so the lock does not keep it from this very record. It may edit it, but not move it. */
async function readAgain(write: ObjectWrite, request: FireRequest, before: Row): Promise<Row> {
  const { lifecycle, id } = request;
  const record =
    (await findRecord(write, before[write.compiled.key], 'update')) ?? notFound(lifecycle.object, id);
  if (await hasMovedSince(write, lifecycle, record, before)) {
    assertVersion(write, request, record, lifecycle.versionOf(before));
  }
  return record;
}

/** Sends the patch through the pipeline. `firing` is what lets it move the lifecycle's field. */
async function update(
  write: ObjectWrite,
  request: FireRequest,
  intent: Intent & { data: Row },
): Promise<Row> {
  const { lifecycle, name, input, requestId, restartsWait } = request;
  const transitionWrite = await write.run(
    write.forObject(write.registered, {
      ...write.ctx,
      source: 'transition',
      firing: { field: lifecycle.columns.field, transition: name, input, requestId, restartsWait },
      trusted: Object.keys(intent.data),
      // These may be defaults that were meant for the plain writes around this call.
      skipStateMachine: false,
      expect: undefined,
    }),
  );
  return write.run(transitionWrite.apply(intent));
}
