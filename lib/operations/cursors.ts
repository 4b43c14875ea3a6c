// A cursor holds the position of a record, so it outlives that record. Where the actor may not read the record, the
// position is encrypted. The key is kept in the database, so that every host has it.
import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto';
import { coreOf } from '../pipeline/engine-core.js';
import { findPlaced } from '../records/list.js';
import type { CheckedObject } from '../schema/object.js';
import { invalidInput } from '../schema/options.js';
import { isRow, type Key } from '../schema/row.js';
import { changeSetting, readSetting } from '../system/settings.js';
import { SortedRows, type Position, type SortKey } from '../tables/sorted.js';
import type { Call } from './call.js';
import { reading } from './scan.js';

const SETTING = 'cursor_key';
const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** What is encrypted is padded to a multiple of this, so that its length tells little. */
const PADDED_TO = 256;
/** A longer position would not fit in a URL, which many servers cut off at 8 KB. */
const LONGEST_POSITION_BYTES = 4096;

/** Stands for a position that is too long, which is then read again from its record. */
interface Pointer {
  readonly key: Key;
  readonly digest: string;
}

const digest = (text: string): string => hash('sha256', text, 'base64url').slice(0, 8);
const notACursor = (): Error =>
  invalidInput('cursor is not valid. Pass the nextCursor of the page before, unchanged.');

const isPart = (value: unknown): boolean => value === null || ['string', 'number'].includes(typeof value);

/** The cursors of one order of one object. Each has three parts: which order, the position, and a checksum. */
export class Cursors {
  private readonly order: string;

  constructor(
    private readonly call: Call,
    private readonly object: CheckedObject,
    private readonly keys: readonly SortKey[],
  ) {
    this.order = digest(JSON.stringify([object.name, keys]));
  }

  async write(position: Position, isHidden: boolean): Promise<string> {
    const json = JSON.stringify(position);
    const isLong = Buffer.byteLength(json) > LONGEST_POSITION_BYTES;
    const content = isLong
      ? JSON.stringify({ key: position.at(-1)!, digest: digest(json) } satisfies Pointer)
      : json;
    // A pointer that anyone could make would let them test a guess at a hidden record's values.
    const body =
      isHidden || isLong
        ? `s${(await this.seal(content)).toString('base64url')}`
        : `p${Buffer.from(content).toString('base64url')}`;
    return `${this.order}.${body}.${digest(this.order + body)}`;
  }

  async read(cursor: string): Promise<Position> {
    const [order = '', body = '', checksum, more] = cursor.split('.');
    if (checksum !== digest(order + body) || more !== undefined) throw notACursor();
    if (order !== this.order)
      throw invalidInput(
        'cursor belongs to another sort or object. Keep the sort as it was, or start again with no cursor.',
      );
    const bytes = Buffer.from(body.slice(1), 'base64url');
    const key = body.startsWith('s') ? await this.findKey() : undefined;
    let position: unknown;
    try {
      position = JSON.parse((key ? unseal(bytes, key) : bytes).toString());
    } catch {
      throw notACursor();
    }
    if (key && isRow(position)) return this.follow(position as unknown as Pointer);
    if (!Array.isArray(position) || position.length !== this.keys.length || !position.every(isPart))
      throw notACursor();
    return position as Position;
  }

  private async follow(pointer: Pointer): Promise<Position> {
    const found = await reading(this.call, this.object, (read) =>
      findPlaced(read, new SortedRows(read.table, this.keys), pointer.key),
    );
    if (found && digest(JSON.stringify(found.position)) === pointer.digest) return found.position;
    throw invalidInput('The record that cursor stops at has changed or gone. Start again with no cursor.');
  }

  private async seal(json: string): Promise<Buffer> {
    const plain = Buffer.alloc(Math.ceil(Buffer.byteLength(json) / PADDED_TO) * PADDED_TO, ' ');
    plain.write(json);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, (await this.findKey()) ?? (await this.makeKey()), nonce);
    return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  private async findKey(): Promise<Buffer | undefined> {
    const setting = await coreOf(this.call.engine).readOwn(async (unit) => unit.run(readSetting(SETTING)));
    return typeof setting?.key === 'string' ? Buffer.from(setting.key, 'base64') : undefined;
  }

  private async makeKey(): Promise<Buffer> {
    const key = randomBytes(32).toString('base64');
    // Another host may have made one in the meantime, and that one stands.
    await coreOf(this.call.engine).writeOwn((unit) =>
      changeSetting(unit, SETTING, (stored) => ({ key, ...stored })),
    );
    return (await this.findKey())!;
  }
}

function unseal(bytes: Buffer, key: Buffer): Buffer {
  const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), {
    authTagLength: TAG_BYTES,
  });
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}
