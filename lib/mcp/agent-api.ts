// What an agent may do: what `authorize` allows, as an ordinary actor, and writes only to the objects that are named.
import type { Engine } from '../engine.js';
import type { Authorize } from '../operations/access.js';
import { Api, Call, denied } from '../operations/call.js';
import { coreOf } from '../pipeline/engine-core.js';
import type { Actor } from '../schema/actor.js';
import { lookUp } from '../schema/look-up.js';
import { formatList } from '../schema/wording.js';

/** An agent is not the system even if its user is, since the system may set readonly fields and skip some rules. */
function asOrdinary(actor: Actor): Actor {
  return actor.isSystem ? { ...actor, id: actor.id, isSystem: false } : actor;
}

export class AgentApi extends Api {
  /** The objects in which `authorize` may allow a write. */
  readonly writable: ReadonlySet<string>;

  constructor(engine: Engine, authorize: Authorize, write: readonly string[]) {
    const writable = new Set(write);
    super(engine, (request) => {
      const { action, object } = request;
      const isWrite = action === 'write' || action === 'fire';
      const isOffered = isWrite ? writable.has(object!.name) : action === 'read';
      return isOffered && authorize(request);
    });
    for (const name of writable) lookUp(this.objects, 'object', name);
    this.writable = writable;
  }

  get isReadOnly(): boolean {
    return this.writable.size === 0;
  }

  callAs(actor: Actor, reason: string | undefined): Call {
    return new Call(this, asOrdinary(actor), { reason, via: 'mcp' });
  }

  /** Runs a write, and keeps what foreign keys make of it within the writable ones. */
  confine<T>(write: () => T | Promise<T>): Promise<T> {
    return coreOf(this.engine).contexts.within({ writable: this.writable }, write);
  }

  /** `authorize` would refuse the write too, but could not say that no other try will do better. */
  assertWritable(object: string): void {
    if (this.isReadOnly) throw denied('This server is read-only.');
    if (this.writable.has(object)) return;
    throw denied(`${object} is read-only on this server. It writes only ${formatList([...this.writable])}.`);
  }
}
