import type { EngineCore } from '../../pipeline/engine-core.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import type { WriteContext } from '../../pipeline/write-context.js';
import type { ErrorCode } from '../../schema/error-codes.js';
import { hasCode } from '../../schema/errors.js';
import { cannotJudge } from '../../tables/cannot-judge.js';
import { guardedDelete } from './delete.js';
import { toDriversError } from './driver-errors.js';
import { guardedInsert } from './insert.js';
import { hasClause, type Builder } from './knex-internals.js';
import { QueryEvents } from './query-events.js';
import type { Written } from './tables.js';
import { guardedUpdate } from './update.js';

/** Sends a builder's write to an object's table through the pipeline, and gives what knex would. */
export async function runChecked(
  core: EngineCore,
  object: string,
  builder: Builder,
  written: Written,
  ctx: WriteContext,
): Promise<unknown> {
  const events = new QueryEvents(builder, core.database.knex);
  let response: unknown;
  try {
    const obstacle = findObstacle(builder);
    if (obstacle) throw cannotJudge(object, obstacle);
    const result = await core.write(object, ctx, (write) => {
      events.start(write.unit.connectionIds, write.unit.outer);
      return runInPipeline(write, builder, written);
    });
    // A write that is a part of a longer call is taken back if the time ran out as it ended.
    ctx.deadline?.assertNotPassed();
    response = builder.client.postProcessResponse(result, builder.queryContext());
  } catch (thrown) {
    const error = ctx.deadline?.error ? await ctx.deadline.error : toCallersError(thrown);
    events.fail(error);
    throw error;
  }
  events.succeed(response);
  return response;
}

/** These are no fault of the statement, and ours say what to do about them, such as to run `sync`. */
const OUR_OWN: readonly ErrorCode[] = [
  'TABLE_MISSING',
  'COLUMN_MISSING',
  'DATABASE_UNAVAILABLE',
  'DATABASE_FULL',
];

function toCallersError(error: unknown): unknown {
  return OUR_OWN.some((code) => hasCode(error, code)) ? error : toDriversError(error);
}

function runInPipeline(write: ObjectWrite, builder: Builder, written: Written): Promise<unknown> {
  if (builder._method === 'insert') return guardedInsert(write, builder);
  if (builder._method === 'del') return guardedDelete(write, builder, written);
  return guardedUpdate(write, builder, written);
}

/** Why the pipeline cannot take a write over, if it cannot. */
function findObstacle(builder: Builder): string | undefined {
  const method = builder._method;
  if (method === 'truncate') return 'a truncate shows no rows. Use del().';
  if (method === 'upsert') return 'upsert() replaces rows unseen. Use onConflict().merge().';
  if (builder._connection) return 'it names its own connection. Use transacting().';
  if (method === 'insert' && hasClause(builder, 'with')) {
    return 'it is an insert with a WITH clause. Use a subquery for each value.';
  }
  return undefined;
}
