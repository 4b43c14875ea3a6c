// Sends one record's saves and moves, so that none of them overwrites what someone else has written.
import type { RecordBody, WrittenBody } from '../operations/wire.js';
import type { Problem } from '../schema/errors.js';
import type { Row } from '../schema/row.js';
import { ApiError, request, withQuery, type ClientOptions, type WriteOptions } from './client.js';
import { findOverwritten, SeenRecord } from './seen-record.js';

export interface SaveOptions<R = Row> extends WriteOptions {
  /** The record as it was when the user began to edit it. Without it, the hook goes by all that it has shown. */
  readonly base?: Partial<R>;
}

export interface Loaded extends RecordBody {
  /** How many of the writer's writes had been answered when it was asked for. */
  readonly writeCount: number;
}

interface Move {
  readonly state: Row;
  /** What the user was looking at. */
  readonly shown: Pick<Loaded, 'etag' | 'writeCount'> | undefined;
}

const MOST_ATTEMPTS = 10;

function conflict(names: readonly string[] = []): ApiError {
  const fields = names.map((field) => ({
    field,
    code: 'CONFLICT',
    message: `Someone else has changed ${field}.`,
  }));
  const error = `Someone else has changed ${names.join(', ') || 'this record'}. Read it again.`;
  return new ApiError(412, { error, code: 'CONFLICT', fields });
}

export class RecordWriter {
  readonly seen = new SeenRecord();
  private computed: readonly string[] = [];
  /** The tags that each of its writes led from and to. */
  private readonly writes: { from: string | undefined; to: string }[] = [];
  private queue: Promise<unknown> = Promise.resolve();
  private isSending = false;
  /** Reads and writes are numbered, so that a slow answer cannot pass for a later change. */
  private asked = 0;
  private noted = 0;

  constructor(readonly path: string) {}

  async load(client: ClientOptions): Promise<Loaded> {
    const turn = ++this.asked;
    const writeCount = this.writes.length;
    const body = await request<RecordBody>(client, 'GET', this.path);
    this.computed = body.computed ?? [];
    // While a write is under way, there is no telling its changes from someone else's.
    if (turn > this.noted && !this.isSending) {
      this.noted = turn;
      this.seen.noteRead(body.record!, body.etag!);
    }
    return { ...body, writeCount };
  }

  /**
   * A tag covers the whole record. So when it is refused, the record is read again, and the save is sent under the
   * new tag if its own fields are as they were. No value has to fit in a URL or a header that way.
   */
  save(client: ClientOptions, values: object, options: SaveOptions): Promise<Problem[]> {
    const { seen } = this;
    return this.withChanges(values, options, async (changes) => {
      if (Object.keys(changes).length === 0) return [];
      const before = seen.latest;
      for (let attempt = 1; ; attempt++) {
        try {
          return await this.patch(client, changes, {}, seen.etag, options);
        } catch (error) {
          if ((error as ApiError).status !== 412 || attempt === MOST_ATTEMPTS) throw error;
        }
        await this.load(client);
        this.refuse(findOverwritten(changes, before, seen.latest));
      }
    });
  }

  move(
    client: ClientOptions,
    values: object,
    { state, shown }: Move,
    options: SaveOptions,
  ): Promise<Problem[]> {
    return this.withChanges(values, options, (changes) => {
      if (!shown) throw conflict();
      // The user's own saves since then are no surprise to them.
      let { etag } = shown;
      for (const { from, to } of this.writes.slice(shown.writeCount)) if (from === etag) etag = to;
      return this.patch(client, changes, state, etag, options);
    });
  }

  /** Writes take turns, or one would take the other for someone else's. */
  private withChanges(
    values: object,
    { base }: SaveOptions,
    write: (changes: Row) => Promise<Problem[]>,
  ): Promise<Problem[]> {
    const asSent = (given: object): Row => JSON.parse(JSON.stringify(given)) as Row;
    const sent = asSent(values);
    const start = base && asSent(base);
    const writing = this.queue.then(() => {
      for (const name of this.computed) delete sent[name];
      const { changes, conflicts } = this.seen.plan(sent, start);
      this.refuse(conflicts);
      return write(changes);
    });
    this.queue = writing.catch(() => undefined);
    return writing;
  }

  private refuse(conflicts: readonly string[]): void {
    if (conflicts.length === 0) return;
    this.seen.noteReported(conflicts);
    throw conflict(conflicts);
  }

  private async patch(
    client: ClientOptions,
    changes: Row,
    state: Row,
    from: string | undefined,
    { reason }: WriteOptions,
  ): Promise<Problem[]> {
    const url = withQuery(this.path, { reason });
    const headers = from === undefined ? undefined : { 'if-match': from };
    this.isSending = true;
    try {
      const { record, etag, warnings } = await request<WrittenBody>(
        client,
        'PATCH',
        url,
        { ...changes, ...state },
        headers,
      );
      this.noted = ++this.asked;
      if (record && etag) {
        this.writes.push({ from, to: etag });
        this.seen.noteWritten(record, etag, Object.keys(changes));
      }
      return warnings;
    } finally {
      this.isSending = false;
    }
  }
}
