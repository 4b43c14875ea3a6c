import type { Dialect } from '../db/dialects/dialect.js';
import { isOwnTrigger, type ColumnFacts, type TableFacts, type TableName } from '../db/dialects/facts.js';
import { quoteTable } from '../db/dialects/quoting.js';
import { DatabaseError } from '../db/failures.js';
import type { Problem } from '../schema/errors.js';
import type { CheckedObject, StoredField } from '../schema/object.js';
import { SqlValue, Refusal, type Key, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Codec } from './codecs/codec.js';

/** A column, by the name that records use. One that the object does not declare has no `field`. */
export interface Column {
  readonly name: string;
  /** Its name in SQL, quoted. */
  readonly sql: string;
  readonly facts: ColumnFacts;
  readonly field: StoredField | undefined;
  readonly codec: Codec;
}

/** A select list, and how its rows become records. */
export interface Reader {
  readonly sql: string;
  readonly width: number;
  read(row: unknown[]): Row;
}

/** In a write's values: leave this column to the table's own default. */
export const COLUMN_DEFAULT = new SqlValue('default');

/** In an update's values: the database sets this column, and the write does not name it. */
export const DERIVED = new SqlValue('derived');

/** How the data layer that reaches a table spells names and values. */
export interface Spelling {
  readonly dialect: Dialect;
  /** A value that no field describes, as a parameter. */
  bind(value: unknown): unknown;
  /** The database's name for a column that the application calls this. */
  physicalName(name: string): string;
}

const MOST_CACHED = 300;

/** What is read in place of a table that is missing. */
const NO_ROWS = '(select 1 as one limit 0) writegate_missing';

/** An object's table as it really is: its columns, and what each can hold. */
export class Table {
  readonly dialect: Dialect;
  /** Its name in SQL, quoted. */
  readonly sql: string;
  /** Where a search path finds tables, an expression that tells this one from its namesakes in other schemas. */
  readonly schemaSql: string | undefined;
  readonly key: Column;
  /** The declared columns, the key first. */
  readonly declared: readonly Column[];
  /** The columns, other than the key, that are in an index. */
  readonly indexedColumns: readonly Column[];
  /** A column that the database numbers, and that is not the key. */
  readonly numberedColumn: Column | undefined;
  /** Reads whole records. */
  readonly whole: Reader;
  /** Whether the database gives an inserted row its key. */
  readonly generatesKey: boolean;
  /** Whether its keys come from a sequence that knows nothing of the keys which inserts supply. */
  readonly needsSequenceAdvanced: boolean;
  /** `COLUMN_DEFAULT` for each column that the database fills when an insert leaves it out. */
  readonly defaults: Row | undefined;
  /** The declared fields that the database sets on every update. */
  readonly derived: readonly string[];
  /** Whether a write to it is proven to run none of the user's own SQL: it is no view, and has no trigger but Writegate's. */
  readonly hasNoUserTriggers: boolean;
  /** The same, but for any triggers that are hidden from this user. */
  readonly hasNoKnownUserTriggers: boolean;
  /** Whether a row is always stored just as it was written. */
  readonly storesVerbatim: boolean;
  /** Whether an insert may pass over a row with no error. */
  readonly maySkipRows: boolean;
  /** What follows INSERT or UPDATE. A table may ask for a conflict to delete the other row, which nothing would judge. */
  readonly conflictClause: string;
  /** Set where that clause cannot be used, so that conflicts must be looked for before the write. */
  readonly needsConflictsFound: boolean;
  /** A record with every column null. */
  readonly blank: Row;
  /** The columns that take no null and have no default. A database may make up a value where an insert gives none. */
  readonly needed: readonly string[];
  private readonly cache = new Map<string, unknown>();

  constructor(
    readonly object: CheckedObject,
    readonly name: TableName,
    readonly facts: TableFacts,
    readonly columns: ReadonlyMap<string, Column>,
    private readonly spelling: Spelling,
  ) {
    const all = [...columns.values()];
    const visible = all.filter(({ field }) => field ?? object.additionalFields);
    this.dialect = spelling.dialect;
    this.sql = facts.isMissing ? NO_ROWS : quoteTable(this.dialect, name);
    const schemaSql = this.dialect.schemaUnlessBeside?.(this.sql, 'writegate_history');
    // A table whose definition names its schema is the same one under every search path.
    this.schemaSql = schemaSql !== undefined && name.schema !== undefined ? "''" : schemaSql;
    this.declared = all.filter(({ field }) => field);
    this.key = all[0]!;
    const indexed = facts.indexes.flatMap((index) => index.columns);
    this.indexedColumns = all.filter((column) => column !== this.key && indexed.includes(column.facts.name));
    this.numberedColumn = all.find((column) => column !== this.key && column.facts.auto);
    this.whole = this.reader(visible.map(({ name }) => name));
    this.blank = Object.fromEntries(visible.map(({ name }) => [name, null]));
    const { auto, defaultSql } = this.key.facts;
    // A view's columns may be renamed or computed, so an insert names only those that it is given.
    const mayHaveUnknownDefaults = facts.isView && this.dialect.supportsUpdatableViews;
    const hasIntegerKey = /^(tiny|small|medium|big)?int/.test(this.key.facts.type);
    this.generatesKey =
      auto ||
      (defaultSql !== undefined && this.dialect.supportsReturning && object.idType !== 'uuid') ||
      (mayHaveUnknownDefaults && hasIntegerKey && !this.key.field!.definition.required);
    this.needsSequenceAdvanced = auto && this.dialect.advanceSequence !== undefined;
    const isFilled = ({ facts: column }: Column): boolean =>
      mayHaveUnknownDefaults || column.defaultSql !== undefined || column.derived || column.auto;
    const filled = visible.filter((column) => (column === this.key ? this.generatesKey : isFilled(column)));
    this.defaults =
      filled.length > 0 ? Object.fromEntries(filled.map(({ name }) => [name, COLUMN_DEFAULT])) : undefined;
    this.derived = this.declared.filter(({ facts }) => facts.derived).map(({ name }) => name);
    this.needed = visible
      .filter((column) => !column.facts.nullable && !filled.includes(column))
      .map(({ name }) => name);
    this.hasNoKnownUserTriggers = !facts.isView && facts.triggers.every(isOwnTrigger);
    // A user who is shown any of a table's triggers is shown them all.
    this.hasNoUserTriggers =
      this.hasNoKnownUserTriggers && (!facts.mayHideTriggers || facts.triggers.length > 0);
    this.maySkipRows =
      facts.onConflict === 'ignore' || (!this.hasNoUserTriggers && this.dialect.triggers.canSkipRows);
    // The clause would also override those of the statements in the table's triggers.
    this.conflictClause = facts.onConflict === 'other' && this.hasNoUserTriggers ? this.dialect.orFail : '';
    this.needsConflictsFound = facts.onConflict === 'other' && !this.hasNoUserTriggers;
    this.storesVerbatim =
      this.hasNoUserTriggers &&
      !this.maySkipRows &&
      !facts.replacesNulls &&
      visible.every(({ facts: { derived } }) => !derived);
  }

  /** The column that the data layer would write for this name. */
  columnFor(name: string): Column | undefined {
    return this.cached(`column ${name}`, () => {
      const facts = findColumn(this.dialect, this.facts, this.spelling.physicalName(name));
      return [...this.columns.values()].find((column) => column.facts === facts);
    });
  }

  /** Builds a thing once for this table. The cache is bounded, since callers choose their columns. */
  cached<T>(key: string, build: () => T): T {
    let value = this.cache.get(key) as T | undefined;
    if (value === undefined) {
      if (this.cache.size >= MOST_CACHED) this.cache.clear();
      this.cache.set(key, (value = build()));
    }
    return value;
  }

  /** Reads these columns only. */
  reader(names: readonly string[]): Reader {
    return this.cached(`read ${names.join()}`, () => {
      const columns = names.map((name) => this.columns.get(name)!);
      const decoders = columns.map(({ codec }) => codec.decode);
      const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
      return {
        sql: columns.map(({ sql, codec }, i) => `${codec.select ?? sql} as writegate_${i}`).join(', '),
        width: names.length,
        read(row) {
          const record = { ...blank };
          for (let i = 0; i < names.length; i++) {
            const raw = row[i];
            const decode = decoders[i];
            if (raw !== null) record[names[i]!] = decode ? decode(raw) : raw;
          }
          return record;
        },
      };
    });
  }

  /** A value as its column would read it back, or a `Refusal`. */
  fit(column: Column, value: unknown, now?: Date): unknown {
    return column.codec.fit && value !== null ? column.codec.fit(value as never, now) : value;
  }

  encode({ codec }: Column, value: unknown): unknown {
    if (value === undefined || value === null) return null;
    return codec.encode ? codec.encode(value as never) : value;
  }

  /** A value that no field describes, as a parameter. */
  bind(value: unknown): unknown {
    return this.spelling.bind(value);
  }

  /** Whether a column is known to hold just this value, so that there is no need to read it back. */
  keeps(name: string, value: unknown): boolean {
    if (value === null || value === 0) {
      // MySQL numbers a row that is given either of these.
      if (name === this.numberedColumn?.name) return false;
    }
    const column = this.columns.get(name);
    if (!column || value instanceof SqlValue) return false;
    // A column that takes no null may be given something in its place.
    if (value === null) return column.facts.nullable;
    const { keeps } = column.codec;
    return typeof keeps === 'boolean' ? keeps : keeps(value as never);
  }

  /** The SQL for a value in a column. Its parameters are added to `params`. */
  term(column: Column, value: unknown, params: unknown[]): string {
    if (!(value instanceof SqlValue)) {
      params.push(this.encode(column, value));
      return '?';
    }
    params.push(...value.bindings.map((binding) => this.bind(binding)));
    return value.sql;
  }

  /** A caller's id as the key that it would be stored under, or undefined if no row can have it. */
  toKey(id: Key): Key | undefined {
    const key = this.fit(this.key, id);
    return key instanceof Refusal ? undefined : (key as Key);
  }

  /** The problem with writing to a column that the table does not have. It may have been added since. */
  unknownColumn(name: string, isFresh: boolean): Problem {
    const owner = this.columnFor(name)?.field;
    if (owner?.definition.column !== undefined) {
      const message = `${show(name)} is the column of the field ${owner.name}. Use the field's name.`;
      return { field: name, code: 'unknown_field', message };
    }
    if (!isFresh) {
      throw new DatabaseError(
        { code: 'COLUMN_MISSING', stale: true },
        `${this.object.name} has no column ${show(name)}.`,
      );
    }
    const message = `${show(name)} is not a column of ${this.object.name}.${didYouMean(name, this.columns.keys())}`;
    return { field: name, code: 'unknown_field', message };
  }

  /** The lists of fields that the database holds unique, the key included. */
  get uniqueKeys(): readonly (readonly string[])[] {
    return this.cached('unique keys', () => {
      const { indexes, isView } = this.facts;
      const keys = indexes.filter((index) => index.unique).map((index) => this.toFieldNames(index.columns));
      // A view's key is taken on trust, even where the index behind it cannot be seen.
      const lacksKey = isView && !keys.some((fields) => fields.join() === this.key.name);
      return lacksKey ? [[this.key.name], ...keys] : keys;
    });
  }

  /** Whether these fields are a unique key in which null is a value like any other. */
  takesNullsAsEqual(fields: readonly string[]): boolean {
    return this.facts.indexes.some(({ nullsAreEqual, columns }) => {
      if (!nullsAreEqual || columns.length !== fields.length) return false;
      return this.toFieldNames(columns).every((name) => fields.includes(name));
    });
  }

  /** If these fields are a unique key, the collation by which its index compares each, where it names one. */
  findCollations(fields: readonly string[]): ReadonlyMap<string, string | undefined> {
    return this.cached(`collations ${fields.join()}`, () => {
      for (const { unique, columns, collations = [] } of this.facts.indexes) {
        const names = this.toFieldNames(columns);
        const isTheirs =
          unique && names.length === fields.length && names.every((name) => fields.includes(name));
        if (isTheirs && collations.some(Boolean))
          return new Map(names.map((name, i) => [name, collations[i]]));
      }
      return new Map<string, string | undefined>();
    });
  }

  /** Names the object and the fields in a unique violation. Any other error is given back as it is. */
  explain(error: unknown): unknown {
    if (!(error instanceof DatabaseError) || error.code !== 'UNIQUE_VIOLATION') return error;
    const { index, columns = this.facts.indexes.find(({ name }) => name === index)?.columns ?? [] } =
      error.diagnosis;
    const fields = this.toFieldNames(columns);
    const message = `${this.object.name}: another record has the same ${fields.join(' and ') || 'unique key'}.`;
    return new DatabaseError(error.diagnosis, message, { object: this.object.name, fields }, error.cause);
  }

  private toFieldNames(columns: readonly string[]): string[] {
    const all = [...this.columns.values()];
    return columns.map((name) => all.find(({ facts }) => facts.name === name)?.name ?? name);
  }
}

export function findColumn(dialect: Dialect, { columns }: TableFacts, name: string): ColumnFacts | undefined {
  const fold = (text: string): string => (dialect.hasCaseSensitiveNames ? text : text.toLowerCase());
  return columns.find((column) => fold(column.name) === fold(name));
}
