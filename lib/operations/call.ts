import { setTimeout as sleep } from 'node:timers/promises';
import type { LifecycleOutline } from '../automation/lifecycle/outline.js';
import type { Engine } from '../engine.js';
import { compile, type CompiledObject } from '../rules/compile.js';
import { compileAll } from '../rules/link-objects.js';
import { SYSTEM_ACTOR, type Actor } from '../schema/actor.js';
import { hasCode, ValidationError, WritegateError } from '../schema/errors.js';
import { lookUp } from '../schema/look-up.js';
import type { CheckedObject } from '../schema/object.js';
import { Refusal, sameValue, type Key, type Row } from '../schema/row.js';
import type { WriteNote } from '../system/history-entry.js';
import type { HistoryEntry } from '../system/history.js';
import { notFound } from '../pipeline/read.js';
import type { AccessRequest, Action, Authorize } from './access.js';
import { Disclosure } from './disclosure.js';
import { heldPart } from './seen.js';

type About = Omit<AccessRequest, 'actor' | 'action'>;

const MOST_ATTEMPTS = 40;

/** Whether a write failed because the record is no longer as it was read, and not over the caller's own expectation. */
function hasChangedSince(record: Row, error: unknown): boolean {
  if (!hasCode(error, 'CONFLICT')) return false;
  const { field, expected } = error.details;
  return typeof field === 'string' && sameValue(expected, record[field]);
}

export const denied = (message: string): WritegateError => new WritegateError('PERMISSION_DENIED', message);

/** A record without the columns that its object does not declare. */
export function declaredPart(object: CheckedObject, record: Row): Row {
  if (!object.additionalFields) return record;
  const { fields, computed } = compile(object);
  return Object.fromEntries([...fields.keys(), ...computed.keys()].map((name) => [name, record[name]]));
}

/** Refuses values for undeclared columns, which some objects would let a program write. */
export function assertDeclared(object: CheckedObject, values: Row): void {
  if (!object.additionalFields && object.enforce !== 'report') return;
  const unknown = Object.keys(values).filter(
    (name) => !compile(object).fields.has(name) && !Object.hasOwn(object.fields, name),
  );
  const problems = unknown.map((field) => ({
    field,
    code: 'unknown_field',
    message: `${field.slice(0, 60)} is not a field of ${object.name}.`,
  }));
  if (problems.length > 0) throw new ValidationError(object.name, problems);
}

/**
 * Sent values as they would be stored, so that `"true"` cannot slip past a check for `true`, and a total that the
 * caller has made up cannot pass for the record's.
 */
function asRead(object: CheckedObject, values: Row): Row {
  const { fields, computed } = compile(object);
  const read = Object.fromEntries(Object.entries(values).filter(([name]) => !computed.has(name)));
  for (const name in read) {
    const checked = fields.get(name)?.check(read[name]);
    if (checked !== undefined && !(checked instanceof Refusal)) read[name] = checked;
  }
  return read;
}

/** What the calls to one handler share. */
export class Api {
  /** The engine's objects, compiled together so that each summary knows its children. */
  readonly objects: ReadonlyMap<string, CompiledObject>;
  readonly lifecycles: ReadonlyMap<string, LifecycleOutline>;

  constructor(
    readonly engine: Engine,
    readonly authorize: Authorize,
  ) {
    this.objects = new Map(Object.entries(compileAll(engine.objects)));
    this.lifecycles = new Map(engine.lifecycles.list().map((outline) => [outline.name, outline]));
  }
}

/** One authenticated request. */
export class Call {
  readonly engine: Engine;

  constructor(
    readonly api: Api,
    readonly actor: Actor,
    private readonly note: WriteNote = {},
  ) {
    this.engine = api.engine;
  }

  compiled(object: string): CompiledObject {
    return lookUp(this.api.objects, 'object', object);
  }

  object(name: string): CheckedObject {
    return this.compiled(name).object;
  }

  lifecyclesOf(object: CheckedObject): LifecycleOutline[] {
    return [...this.api.lifecycles.values()].filter((lifecycle) => lifecycle.object === object.name);
  }

  lifecycle(name: string): LifecycleOutline {
    return lookUp(this.api.lifecycles, 'lifecycle', name);
  }

  /** Every engine call takes this, since the actor decides which records the call reaches. */
  get ctx(): { actor: Actor } {
    return { actor: this.actor };
  }

  /** The context of a call that may add to history. */
  get writeCtx(): { actor: Actor } & WriteNote {
    return { ...this.ctx, ...this.note };
  }

  async can(action: Action, about: About = {}): Promise<boolean> {
    const asked = { actor: this.actor, action, ...about };
    if (about.changes) asked.changes = asRead(about.object!, about.changes);
    if (about.operation === 'create') asked.record = asRead(about.object!, about.record!);
    return (await this.api.authorize(asked)) === true;
  }

  async allow(action: Action, about: About = {}): Promise<void> {
    if (!(await this.can(action, about))) throw denied(`You may not ${action} this.`);
  }

  /** A stored record, if the actor may do this to it. */
  async record(action: Action, object: CheckedObject, id: Key, about?: About): Promise<Row> {
    const record = (await this.engine.get(object.name, id, this.ctx)) ?? notFound(object.name, id);
    await this.allow(action, { ...about, object, record });
    return record;
  }

  /**
   * Runs a write that the actor may make to a record. The write expects the values that `authorize` saw, and
   * if they have changed, it is asked again. That way no transaction is open while `authorize` runs.
   */
  async change<T>(
    action: Action,
    object: CheckedObject,
    id: Key,
    about: About,
    write: (expect: Row, record: Row) => Promise<T>,
  ): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const record = await this.record(action, object, id, about);
      try {
        return await this.write(object, () => write(heldPart(this.compiled(object.name), record), record));
      } catch (error) {
        if (!hasChangedSince(record, error)) throw error;
        // The engine's own error has the stored value, which the caller may not be one to read.
        if (attempt === MOST_ATTEMPTS)
          throw new WritegateError('CONFLICT', 'The record keeps changing. Try again.');
        await sleep(Math.random() * attempt * 2);
      }
    }
  }

  /** Runs a write. If it is refused, the error shows nothing of another record that the actor may not read. */
  async write<T>(object: CheckedObject, write: () => Promise<T>): Promise<T> {
    try {
      return await write();
    } catch (error) {
      throw await this.disclosure(object).error(error);
    }
  }

  disclosure(object: CheckedObject): Disclosure {
    return new Disclosure(object.name, (name, id) => this.mayRead(name, id));
  }

  private async mayRead(name: string, id: Key): Promise<boolean> {
    // A transition's callback may have thrown the error of another engine.
    if (!this.api.objects.has(name)) return false;
    const record = await this.engine.get(name, id, this.ctx);
    return record !== null && this.can('read', { object: this.object(name), record });
  }

  /** The history of a record's declared fields. What the system fed to a transition may be a handler's result, which takes `recover` to see. */
  async historyFor(object: CheckedObject, record: Row, entries: HistoryEntry[]): Promise<HistoryEntry[]> {
    const history = entries.filter(({ field }) => compile(object).fields.has(field));
    const isSystems = ({ actorId, input }: HistoryEntry): boolean =>
      actorId === SYSTEM_ACTOR.id && input !== undefined;
    if (!history.some(isSystems) || (await this.can('recover', { object, record }))) return history;
    return history.map((entry) => (isSystems(entry) ? { ...entry, input: undefined } : entry));
  }

  /** A record as the actor may see it, or null. */
  async visible(object: CheckedObject, record: Row): Promise<Row | null> {
    return (await this.can('read', { object, record })) ? declaredPart(object, record) : null;
  }
}
