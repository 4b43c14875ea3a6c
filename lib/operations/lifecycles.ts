// A lifecycle's views and transitions, each put to `authorize`.
import { asState } from '../rules/machines.js';
import { hasCode, type Problem } from '../schema/errors.js';
import { lifecycleColumnsFor, type CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { declaredPart, denied, type Call } from './call.js';
import { create, type CreateOptions } from './create.js';
import { computeEtag } from './etag.js';
import { findConflict, type Expected } from './expected.js';
import { vetTransitions } from './moves.js';
import { GatheredWarnings } from './warnings.js';
import type { CreatedBody, ViewBody } from './wire.js';

export interface FireRequest {
  readonly transition: string;
  readonly input?: Row;
  readonly requestId?: string;
  readonly expectVersion?: number;
  readonly dryRun?: boolean;
}

/** After a write, the rest of the view is there only if the actor may read the record. */
type ViewAfterWrite = Partial<ViewBody> & Pick<ViewBody, 'version'> & { warnings: Problem[] };

/** A request that finds its record changed may still be a replay. With this version, it can be nothing else. */
const NO_VERSION = -1;

/** A record's view as the actor may see it, or undefined. */
async function readPermittedView(
  call: Call,
  name: string,
  object: CheckedObject,
  id: Key,
): Promise<ViewBody | undefined> {
  const view = await call.engine.lifecycles.view(name, id, call.actor);
  const { record, available, history } = view;
  if (!(await call.can('read', { object, record }))) return undefined;
  await vetTransitions(call, object, record, available);
  // What a handler gave may be a secret of the application's.
  if (!(await call.can('recover', { object, record })))
    for (const run of history.effectRuns) run.result = null;
  history.transitions = await call.historyFor(object, record, history.transitions);
  return {
    ...view,
    record: declaredPart(object, record),
    etag: computeEtag(call.compiled(object.name), record),
  };
}

/** A write that has taken its record out of the actor's scope, as a soft delete does, has still succeeded. */
async function readViewAfterWrite(
  call: Call,
  name: string,
  object: CheckedObject,
  id: Key,
): Promise<ViewBody | undefined> {
  try {
    return await readPermittedView(call, name, object, id);
  } catch (error) {
    if (hasCode(error, 'RECORD_NOT_FOUND')) return undefined;
    throw error;
  }
}

export const objectOf = (call: Call, lifecycle: string): CheckedObject =>
  call.object(call.lifecycle(lifecycle).object);

export async function readView(call: Call, name: string, id: Key): Promise<ViewBody> {
  const view = await readPermittedView(call, name, objectOf(call, name), id);
  if (!view) throw denied('You may not read this.');
  return view;
}

/** A replay is a read, so to an actor who may not read the record it gives no version either. */
export async function createInLifecycle(
  call: Call,
  name: string,
  values: Row,
  options: CreateOptions = {},
): Promise<Partial<ViewBody> & Pick<CreatedBody, 'id' | 'warnings' | 'replayed'>> {
  const object = objectOf(call, name);
  const { id, record, ...outcome } = await create(call, object, values, options);
  const versionColumn = lifecycleColumnsFor(call.lifecycle(name).field).version;
  const made = record && !outcome.replayed && { version: Number(record[versionColumn] ?? 0) };
  return { id, ...made, ...(await readViewAfterWrite(call, name, object, id)), ...outcome };
}

/** A dry run leaves no trace, so it must not show a record that the actor could read only after the transition. */
async function showRehearsed(call: Call, name: string, id: Key, result: Row): Promise<Partial<ViewBody>> {
  const object = objectOf(call, name);
  const stored = await call.engine.get(object.name, id, call.ctx);
  const record = stored && (await call.visible(object, stored)) && (await call.visible(object, result));
  return record ? { record, state: asState(record[call.lifecycle(name).field]) } : {};
}

/** Fires a manual transition, whoever the actor is. */
export async function fireTransition(
  call: Call,
  name: string,
  id: Key,
  { transition, input, requestId, expectVersion, dryRun }: FireRequest,
  expected: Expected = {},
): Promise<ViewAfterWrite & { replayed: boolean; dryRun?: true }> {
  const object = objectOf(call, name);
  const warnings = new GatheredWarnings(call, object);
  const { record, version, replayed } = await call.change(
    'fire',
    object,
    id,
    { transition },
    async (values, seen) => {
      const conflict = await findConflict(call, object, seen, expected);
      const expect = { version: conflict ? NO_VERSION : expectVersion, values };
      return call.engine.lifecycles
        .fire(name, id, transition, {
          ...call.writeCtx,
          input,
          requestId,
          expect,
          onWarning: warnings.add,
          dryRun,
          manual: true,
        })
        .catch((error: unknown) => {
          throw conflict && hasCode(error, 'CONFLICT') ? conflict : error;
        });
    },
  );
  const view = dryRun
    ? { dryRun, ...(await showRehearsed(call, name, id, record)) }
    : await readViewAfterWrite(call, name, object, id);
  return { version, ...view, replayed, warnings: await warnings.disclose() };
}
