import type { Knex } from 'knex';
import { WritegateError } from '../../schema/errors.js';
import type { TableName } from '../../db/dialects/dialect.js';
import { physicalTable } from '../../tables/table-spec.js';
import type { RegisteredObject } from '../../pipeline/registered-object.js';
import { clientOf, type Builder } from './knex-internals.js';

/** The table that a builder writes, where it bears the name of a registered one. */
export interface Written extends TableName {
  /** How the statement's own clauses name it, in SQL. */
  readonly qualifier: string;
  readonly aliased: boolean;
  /** The objects whose tables have this name, in any schema or case, with the names that they gave. */
  readonly candidates: readonly Registered[];
}

interface Registered extends TableName {
  readonly registered: RegisteredObject;
}

const NAME = '"(?:[^"]|"")+"|`(?:[^`]|``)+`|[\\w$]+';
const TABLE = new RegExp(`^\\s*(?:(${NAME})\\.)?(${NAME})(?:\\s+(?:as\\s+)?(${NAME}))?\\s*$`, 'i');
const MOST_CACHED = 2000;

export function cannotJudge(object: string, reason: string): WritegateError {
  const message = `${object}: this write cannot be checked, because ${reason}`;
  return new WritegateError('UNSUPPORTED_WRITE', message, { object });
}

/** Finds the registered tables in what knex compiles, so that aliases, schemas and name mappers all count. */
export class RegisteredTables {
  private readonly byName = new Map<string, Registered[]>();
  private readonly parsed = new Map<string, Written | null>();

  constructor(
    private readonly knex: Knex,
    targets: Iterable<RegisteredObject>,
    private readonly foldsBareNames: boolean,
  ) {
    for (const registered of targets) {
      const table = physicalTable(knex, registered.compiled.object);
      const key = table.name.toLowerCase();
      this.byName.set(key, [...(this.byName.get(key) ?? []), { ...table, registered }]);
    }
  }

  /** Throws for a table clause that mentions a registered table and is more than a table's name. */
  writtenBy(builder: Builder): Written | null {
    const { table, schema = '' } = builder._single;
    if (typeof table !== 'string' || builder.queryContext() !== undefined) return this.parse(builder);
    const key = `${schema}\0${table}`;
    if (!this.parsed.has(key)) {
      if (this.parsed.size >= MOST_CACHED) this.parsed.clear();
      this.parsed.set(key, this.parse(builder));
    }
    return this.parsed.get(key)!;
  }

  /** The objects whose tables' names occur in some SQL. */
  mentionedIn(sql: string): RegisteredObject[] {
    const names = sql.match(new RegExp(NAME, 'g')) ?? [];
    return names
      .flatMap((name) => this.byName.get(this.unquote(name).toLowerCase()) ?? [])
      .map(({ registered }) => registered);
  }

  private parse(builder: Builder): Written | null {
    const sql = clientOf(this.knex).queryCompiler(builder).tableName;
    const [, schema, name, alias] = TABLE.exec(sql) ?? [];
    if (name === undefined || name.toLowerCase() === 'only') {
      const [registered] = this.mentionedIn(sql);
      if (registered)
        throw cannotJudge(registered.name, 'its table clause is more than the name of one table.');
      return null;
    }
    const candidates = this.byName.get(this.unquote(name).toLowerCase());
    if (!candidates) return null;
    const table = { schema: schema && this.unquote(schema), name: this.unquote(name) };
    return { ...table, qualifier: alias ?? name, aliased: alias !== undefined, candidates };
  }

  private unquote(name: string): string {
    const [quote] = name;
    if (quote === '"' || quote === '`') return name.slice(1, -1).replaceAll(quote + quote, quote);
    return this.foldsBareNames ? name.toLowerCase() : name;
  }
}
