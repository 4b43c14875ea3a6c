import { deserialize, serialize } from 'node:v8';
import { inflateRawSync } from 'node:zlib';
import type { CapturedEvent } from '../../../db/dialects/capture/capture.js';
import type { Steps } from '../../../db/steps.js';
import type { UnitOfWork } from '../../../db/unit-of-work.js';
import type { EngineCore } from '../../../pipeline/engine-core.js';
import type { RegisteredObject } from '../../../pipeline/registered-object.js';
import type { Captured, RowChange } from '../../../records/captured.js';
import { listColumns, termOf } from '../../../system/capture.js';
import type { Table } from '../../../tables/table.js';
import { RepeatedKeys } from '../repeated-keys.js';
import { compress, type Gathered } from '../reports.js';

/** The objects of a larger page outlive the young generation, and a million rows then take twice the memory. */
const ROWS_PER_PAGE = 200;
/** No page can be judged until the statement has ended. Past this many, they wait compressed. */
const MOST_PLAIN_PAGES = 50;

/** What one trigger reports. */
export interface Source {
  readonly registered: RegisteredObject;
  readonly event: CapturedEvent;
  /** As it was known when the trigger was made. */
  readonly table: Table;
}

/** A row's old values and then its new ones, as far as it has either. Both begin with its key. */
type Values = unknown[];

const listSelected = (table: Table): string =>
  table.cached('selected', () => listColumns(table).map(termOf).join());

/** The changes that one trigger has reported. */
export class Changes implements Captured {
  readonly registered: RegisteredObject;
  readonly event: CapturedEvent;
  mayRepeatRows = false;
  private table: Table;
  private readonly keys = new RepeatedKeys();
  private readonly fullPages: (Values[] | Uint8Array)[] = [];
  private page: Values[] = [];

  constructor(source: Source) {
    this.registered = source.registered;
    this.event = source.event;
    this.table = source.table;
  }

  get isSingle(): boolean {
    return this.page.length === 1 && this.fullPages.length === 0;
  }

  add(values: Values): void {
    const { fullPages, page } = this;
    if (page.length === ROWS_PER_PAGE) {
      fullPages.push(fullPages.length < MOST_PLAIN_PAGES ? page : compress(serialize(page)));
      this.page = [];
    }
    this.keys.add(String(values[0]));
    this.page.push(values);
  }

  finish(): this {
    this.mayRepeatRows = this.keys.mayHaveAny();
    return this;
  }

  /** The engine may have learnt since how the table's times are stored. */
  decodeAs(table: Table): void {
    if (listSelected(table) === listSelected(this.table)) this.table = table;
  }

  *readPages(): Iterable<RowChange[]> {
    for (const page of [...this.fullPages, this.page]) {
      const rows = Array.isArray(page) ? page : (deserialize(inflateRawSync(page)) as Values[]);
      yield rows.map((values) => this.decode(values));
    }
  }

  private decode(values: Values): RowChange {
    const { event } = this;
    const reader = this.table.whole;
    const first = reader.read(values);
    if (event === 'insert') return { previous: null, record: first };
    return { previous: first, record: event === 'update' ? reader.read(values.slice(reader.width)) : null };
  }
}

/** Gathers the rows that one statement changes, as its triggers report them. */
export class ChangedRows implements Gathered {
  private readonly bySource = new Map<Source, Changes>();

  get count(): number {
    return this.bySource.size;
  }

  add(source: Source, values: Values): void {
    this.bySource.getOrInsertComputed(source, () => new Changes(source)).add(values);
  }

  /** Ends the gathering. */
  finish(): Changes[] {
    return [...this.bySource.values()].map((changes) => changes.finish());
  }

  *read({ catalog }: EngineCore, unit: UnitOfWork): Steps<Captured[]> {
    const captured = [...this.bySource.values()];
    for (const changes of captured)
      changes.decodeAs(yield* catalog.table(unit, changes.registered.compiled.object));
    return captured;
  }
}
