// Asks the database what a statement would write, where the names in it do not settle that.
import type { TableName } from '../../db/dialects/facts.js';
import { findNames } from '../../db/dialects/table-names.js';
import { physicalName } from '../../db/drivers/knex-pool.js';
import { confineValue } from '../../db/fragments.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import type { EngineCore } from '../../pipeline/engine-core.js';
import type { WritegateError } from '../../schema/errors.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { findColumn } from '../../tables/table.js';
import { explainDestination, showTable, type Claim, type Destination } from '../../tables/write-routes.js';
import { actsOn, cannotFollow, mayCascade } from './cascades.js';
import type { Destinations } from './destinations.js';
import { compileJoins, compileValue, compileWith, hasClause, isSql, type Builder } from './knex-internals.js';
import type { Written } from './tables.js';

export const IS_A_PART = 'it is a part of another statement, such as a WITH clause. Run it by itself.';

/** The names by which one statement may write. */
export interface Targets {
  /** Its own table, if it is a write to one. */
  readonly written: Written | undefined;
  /** The tables that it writes in a way which the pipeline cannot take over. */
  readonly others: readonly TableName[];
  /** The names in its joins, if it can set the columns of the tables that it joins. */
  readonly joined: readonly TableName[];
}

export function findJoinedNames({ database }: EngineCore, builder: Builder): TableName[] {
  const { knex, dialect } = database;
  const canSetJoined =
    dialect.supportsMultiTableUpdate && builder._method === 'update' && hasClause(builder, 'join');
  return canSetJoined ? findNames(dialect, compileJoins(knex, builder)) : [];
}

const subjectOf = (table: TableName, destination: Destination): string =>
  destination.kind === 'hidden' ? showTable(table) : destination.claim.object.name;

function refusalOf(table: TableName, destination: Destination): WritegateError {
  const reason = destination.kind === 'own' ? IS_A_PART : explainDestination(table, destination);
  return cannotJudge(subjectOf(table, destination), reason);
}

export class Inspector {
  constructor(
    private readonly core: EngineCore,
    private readonly destinations: Destinations,
  ) {}

  /** Gives the object whose own table a statement writes, if any. Throws if it would change one in another way. */
  async inspect(
    unit: UnitOfWork,
    builder: Builder,
    { written, others, joined }: Targets,
  ): Promise<Claim | undefined> {
    for (const table of others) {
      const destination = await unit.run(this.destinations.find(table));
      if (destination) throw refusalOf(table, destination);
      await this.refuseUnwatchedCascade(unit, builder, written, table);
    }
    const destination = written && (await unit.run(this.destinations.find(written)));
    if (destination?.kind === 'own') return destination.claim;
    if (destination) throw refusalOf(written, destination);
    for (const table of joined) await this.refuseJoinedWrite(unit, builder, written, table);
    if (written && mayCascade(builder)) await unit.run(this.core.cascades.from(unit, written));
    return undefined;
  }

  /** Throws if a part of a statement may set off a foreign key from this table. Only a write by itself is watched. */
  private async refuseUnwatchedCascade(
    unit: UnitOfWork,
    builder: Builder,
    written: Written | undefined,
    table: TableName,
  ): Promise<void> {
    const cascades = await unit.run(this.core.cascades.from(unit, table));
    if (cascades.length === 0) return;
    const sql = written
      ? compileWith(this.core.database.knex, builder)
      : (builder.isRawInstance ? builder : builder.clone()).toSQL().sql;
    for (const verb of ['delete', 'update'] as const) {
      const isSaid = new RegExp(`\\b${verb}\\b`, 'i').test(sql);
      if (isSaid && cascades.some((cascade) => actsOn(cascade, verb))) throw cannotFollow(table, IS_A_PART);
    }
  }

  /** Throws if an update of an unregistered table may set a column of this one, which it joins. */
  private async refuseJoinedWrite(
    unit: UnitOfWork,
    builder: Builder,
    written: Written | undefined,
    table: TableName,
  ): Promise<void> {
    const { knex, dialect } = this.core.database;
    const destination = await unit.run(this.destinations.find(table));
    if (!destination) return;
    const subject = subjectOf(table, destination);
    const facts =
      destination.kind === 'own'
        ? (await unit.run(this.core.catalog.table(unit, destination.claim.object))).facts
        : await unit.run(dialect.describe(table));

    const ownName = written?.qualifier.replaceAll('`', '');
    const { update, counter } = builder._single;
    for (const [key, value] of Object.entries({ ...counter, ...update })) {
      const [column, owner] = key
        .split('.')
        .map((part) => physicalName(knex, part.trim()))
        .reverse();
      const isOwnColumn = owner !== undefined && owner === ownName;
      if (!isOwnColumn && facts && findColumn(dialect, facts, column!)) {
        throw cannotJudge(subject, `it may set ${key} through a join. Update that table itself.`);
      }
      if (!isSql(value)) continue;
      confineValue(dialect, compileValue(builder, value), (fault) =>
        cannotJudge(subject, `the SQL for ${key} ${fault}`),
      );
    }
  }
}
