// Finds the tables that a builder writes in what knex compiles, so that aliases, schemas and name mappers all count.
import type { Database } from '../../db/database.js';
import type { TableName } from '../../db/dialects/facts.js';
import { findNames, findWrittenTables, readLoneTable } from '../../db/dialects/table-names.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import type { Claims } from '../../tables/write-routes.js';
import {
  compileTable,
  compileWith,
  findBoundBuilders,
  hasClause,
  isWrite,
  type Builder,
} from './knex-internals.js';

/** The one table that a builder writes. */
export interface Written extends TableName {
  /** How the statement's own clauses name it, in SQL. */
  readonly qualifier: string;
  readonly aliased: boolean;
}

const MOST_CACHED = 2000;

export class WrittenTables {
  private readonly parsed = new Map<string, Written | undefined>();

  constructor(
    private readonly database: Database,
    private readonly claims: Claims,
  ) {}

  /** A write's table, unless its table clause is more than a name. That throws if it mentions a registered table. */
  writtenBy(builder: Builder): Written | undefined {
    const { table, schema = '' } = builder._single;
    if (typeof table !== 'string' || builder.queryContext() !== undefined) return this.parse(builder);
    const key = `${schema}\0${table}`;
    if (!this.parsed.has(key)) {
      if (this.parsed.size >= MOST_CACHED) this.parsed.clear();
      this.parsed.set(key, this.parse(builder));
    }
    return this.parsed.get(key);
  }

  /** All that a write's table clause may name. */
  namedBy(builder: Builder): TableName[] {
    const written = this.writtenBy(builder);
    return written ? [written] : this.namesInTableClause(builder);
  }

  /** The tables that parts of a statement write: those of its WITH clause, or of the builders that a raw is bound to. */
  writtenInside(builder: Builder): TableName[] {
    const { knex, dialect } = this.database;
    if (builder.isRawInstance) {
      return findBoundBuilders(builder).flatMap((bound) => {
        const own = isWrite(bound) ? this.namedBy(bound) : [];
        return [...own, ...this.writtenInside(bound)];
      });
    }
    if (!dialect.supportsWritableCte || !hasClause(builder, 'with')) return [];
    return findWrittenTables(dialect, compileWith(knex, builder));
  }

  private parse(builder: Builder): Written | undefined {
    const { knex, dialect } = this.database;
    const lone = readLoneTable(dialect, compileTable(knex, builder));
    if (lone) return { ...lone.table, qualifier: lone.qualifier, aliased: lone.aliased };
    const [claim] = this.namesInTableClause(builder).flatMap(({ name }) => this.claims.named(name));
    if (claim) throw cannotJudge(claim.object.name, 'its table clause is more than the name of one table.');
    return undefined;
  }

  private namesInTableClause(builder: Builder): TableName[] {
    const { knex, dialect } = this.database;
    return findNames(dialect, compileTable(knex, builder));
  }
}
