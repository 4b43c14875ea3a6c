import { deserialize, serialize } from 'node:v8';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { CapturedEvent } from '../../../db/dialects/capture/capture.js';
import type { RegisteredObject } from '../../../pipeline/registered-object.js';
import type { Captured, RowChange } from '../../../records/captured.js';
import type { Reader } from '../../../tables/table.js';

const ROWS_PER_PAGE = 1000;
/** No page can be judged until the statement has ended. Past this many, they wait compressed. */
const MOST_PLAIN_PAGES = 20;

/** What one trigger reports. */
export interface Source {
  readonly registered: RegisteredObject;
  readonly event: CapturedEvent;
  readonly reader: Reader;
}

/** A row's old values and then its new ones, as far as it has either. Both begin with its key. */
type Values = unknown[];

/** Changes from one trigger, in which no row occurs twice. */
class Changes implements Captured {
  readonly registered: RegisteredObject;
  readonly event: CapturedEvent;
  readonly keys = new Set<unknown>();
  private readonly fullPages: (Values[] | Buffer)[] = [];
  private page: Values[] = [];

  constructor(private readonly source: Source) {
    this.registered = source.registered;
    this.event = source.event;
  }

  get isSingle(): boolean {
    return this.page.length === 1 && this.fullPages.length === 0;
  }

  add(values: Values): void {
    const { fullPages, page } = this;
    if (page.length === ROWS_PER_PAGE) {
      fullPages.push(fullPages.length < MOST_PLAIN_PAGES ? page : compress(page));
      this.page = [];
    }
    this.keys.add(values[0]);
    this.page.push(values);
  }

  *readPages(): Iterable<RowChange[]> {
    for (const page of [...this.fullPages, this.page]) {
      const rows = Array.isArray(page) ? page : (deserialize(inflateRawSync(page)) as Values[]);
      yield rows.map((values) => this.decode(values));
    }
  }

  private decode(values: Values): RowChange {
    const { event, reader } = this.source;
    const first = reader.read(values);
    if (event === 'insert') return { previous: null, record: first };
    return { previous: first, record: event === 'update' ? reader.read(values.slice(reader.width)) : null };
  }
}

/** It is copied, since zlib gives a part of a larger buffer, which would stay in memory with it. */
const compress = (page: Values[]): Buffer => Buffer.from(deflateRawSync(serialize(page), { level: 1 }));

/** Gathers the rows that one statement changes, as its triggers report them. */
export class ChangedRows {
  private readonly all: Changes[] = [];
  private readonly latest = new Map<Source, Changes>();

  add(source: Source, values: Values): void {
    let changes = this.latest.get(source);
    if (!changes || changes.keys.has(values[0])) {
      changes = new Changes(source);
      this.all.push(changes);
      this.latest.set(source, changes);
    }
    changes.add(values);
  }

  /** Ends the gathering. */
  finish(): Captured[] {
    for (const { keys } of this.all) keys.clear();
    return this.all;
  }
}
