// An insert that can be asked for again, under an idempotency key, and still makes only one record.
import { createHash, createHmac } from 'node:crypto';
import type { CallContext, Context } from '../db/context.js';
import { listScopes } from '../pipeline/actor-scopes.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { actorIdOf } from '../schema/actor.js';
import { WritegateError } from '../schema/errors.js';
import { invalidInput, Is } from '../schema/options.js';
import { canonicalJson, type Key, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import {
  findKey,
  listExpiredKeys,
  lockKey,
  removeKeys,
  saveKey,
  type StoredKey,
} from '../system/idempotency-keys.js';
import { toMarks } from '../system/scope-marks.js';
import { readTableSchema } from '../system/table-schema.js';
import { insertOne } from './insert.js';

const KEY_LIFETIME_MS = 24 * 60 * 60 * 1000;

export interface Inserted {
  readonly id: Key;
  /** Left out if an earlier request made the record. */
  readonly record?: Row;
}

export class KeyedInsert {
  private readonly ctx: CallContext;
  private readonly requestHash: string;

  constructor(
    private readonly core: EngineCore,
    private readonly object: string,
    private readonly values: Row,
    private readonly key: string,
    ctx: Context,
  ) {
    if (!Is.identifier.accepts(key)) {
      throw invalidInput(`An idempotency key must be ${Is.identifier.expected}, not ${show(key)}.`);
    }
    this.ctx = core.contexts.resolve(ctx);
    this.requestHash = createHmac('sha256', key)
      .update(canonicalJson([object, values]))
      .digest('hex');
  }

  /** The record that this request has made already, if any. It takes no lock, so `run` looks again. */
  findEarlier(): Promise<Inserted | undefined> {
    return this.core.read(this.object, this.ctx, async (read) => {
      return this.recall(await findKey(read.unit, await this.hashKey(read)));
    });
  }

  /** The key commits with the record, so an insert that is refused leaves it unused. */
  async run(): Promise<Inserted> {
    const { core, requestHash } = this;
    await this.clearExpired();
    return core.write(this.object, this.ctx, async (write) => {
      const expiresMs = core.now().getTime() + KEY_LIFETIME_MS;
      const fresh = { keyHash: await this.hashKey(write), requestHash, recordId: null, expiresMs };
      const earlier = this.recall(await lockKey(write.unit, fresh));
      if (earlier) return earlier;

      const [record] = await write.complete([await insertOne(write, this.values)]);
      const id = record![write.compiled.key] as Key;
      await saveKey(write.unit, { ...fresh, recordId: id });
      return { id, record };
    });
  }

  /** Each actor has keys of their own in each scope, and in each tenant's schema. */
  private async hashKey({ unit, table }: ObjectRead): Promise<string> {
    const { actor } = this.ctx;
    const marks = toMarks(listScopes(this.core, actor).values());
    const owner = [actorIdOf(actor), actor?.isSystem === true, marks, await unit.run(readTableSchema(table))];
    return createHash('sha256')
      .update(canonicalJson([owner, this.key]))
      .digest('hex');
  }

  private recall(stored: StoredKey | undefined): Inserted | undefined {
    if (!stored || stored.recordId === null || stored.expiresMs <= this.core.now().getTime())
      return undefined;
    if (stored.requestHash === this.requestHash) return { id: stored.recordId };
    throw new WritegateError(
      'REQUEST_REUSED',
      `The idempotency key ${show(this.key)} was used for another request. Give each record a key of its own.`,
    );
  }

  /** This has its own transaction, so that the insert holds no lock on another request's key. */
  private async clearExpired(): Promise<void> {
    const { core, ctx } = this;
    const expired = await core.readOwn((unit) => listExpiredKeys(unit, core.now().getTime()), ctx);
    if (expired.length > 0) await core.writeOwn((unit) => removeKeys(unit, expired), ctx);
  }
}
