// The places where a builder's raw SQL goes into our statements. Each piece is held to its place, or refused.
import {
  confineCondition,
  confineList,
  confineValue,
  type Fragment,
  type Refuse,
} from '../../db/fragments.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { SqlValue } from '../../schema/row.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { compileValue, compileWhere, type Builder } from './knex-internals.js';

function refusing({ registered }: ObjectWrite, subject: string): Refuse {
  return (fault) => cannotJudge(registered.name, `${subject} ${fault}`);
}

/** A raw, a subquery or a callback, as the value of one field and of no other. */
export function readSqlValue(write: ObjectWrite, builder: Builder, field: string, value: unknown): SqlValue {
  const fragment = compileValue(builder, value);
  const sql = confineValue(write.table.dialect, fragment, refusing(write, `the SQL for ${field}`));
  return new SqlValue(sql, fragment.bindings);
}

/** A builder's WHERE clause without its keyword, if it has one. */
export function readWhere(write: ObjectWrite, builder: Builder): Fragment | undefined {
  const where = compileWhere(write.core.database.knex, builder);
  if (!where) return undefined;
  const sql = confineCondition(write.table.dialect, where, refusing(write, 'its where clause'));
  return { sql, bindings: where.bindings };
}

/** What a builder's `returning` asks for, as a select list. */
export function readReturning(write: ObjectWrite, builder: Builder): Fragment {
  const { knex } = write.core.database;
  const list = knex.raw('??', [builder._single.returning as string]).toSQL();
  const sql = confineList(write.table.dialect, list, refusing(write, 'its returning clause'));
  return { sql, bindings: list.bindings };
}
