import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { findRecord, notFound } from '../pipeline/read.js';
import type { Intent, RowDraft } from '../pipeline/change.js';
import { foreseeMany } from '../pipeline/foresee-many.js';
import { checkUnique } from '../pipeline/unique.js';
import { Warnings } from '../pipeline/warnings.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { allowedTargets, asState, toFieldValue } from '../rules/machines.js';
import { entryStates, findMachine } from '../rules/next-states.js';
import { hasCode, ValidationError, type Problem } from '../schema/errors.js';
import { lookUp } from '../schema/look-up.js';
import type { Row } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { readLastStates } from '../system/history.js';
import { deleteOne } from './delete.js';
import { toRowProblems } from './write-each.js';

export interface CheckResult {
  ok: boolean;
  fields: Problem[];
  warnings: Problem[];
}

export interface NextState<S = string> {
  to: S;
  allowed: boolean;
  /** Why not, when it is not allowed. */
  blockers: Problem[];
}

/** Carries a result out of a transaction that must not commit. */
class Rehearsed extends Error {
  constructor(readonly result: unknown) {
    super();
  }
}

/** Runs `work` for real inside `run`, which is a transaction, and rolls it back. */
export async function rehearse<T, A>(
  run: (work: (argument: A) => Promise<never>) => Promise<unknown>,
  work: (argument: A) => Promise<T>,
): Promise<T> {
  try {
    return (await run(async (argument) => Promise.reject(new Rehearsed(await work(argument))))) as never;
  } catch (error) {
    if (error instanceof Rehearsed) return error.result as T;
    throw error;
  }
}

/** The verdict that the rules would give a write now. What a trigger or a foreign key would then do is not tried. */
export async function check(
  core: EngineCore,
  name: string,
  id: unknown,
  data: unknown,
  ctx: WriteContext,
): Promise<CheckResult> {
  const judge = async (read: ObjectRead): Promise<RowDraft> => {
    const previous = id === null ? null : ((await findRecord(read, id, 'none')) ?? notFound(name, id));
    const intent = { previous, data };
    const [draft] = (await read.run(read.isWrite ? read.judge([intent]) : read.foresee([intent]))) as [
      RowDraft,
    ];
    await read.run(checkUnique(read, [draft]));
    return draft;
  };
  const { compiled, extensions } = core.registered(name);
  let draft =
    id === null && extensions.some((extension) => extension.validateInserts !== undefined)
      ? undefined
      : await core.read(name, ctx, judge);
  // A column's own default is known only once it is written, and `create.validate` needs a transaction.
  if (!draft || (draft.problems.length === 0 && compiled.awaitsValues(draft))) {
    draft = await rehearse(
      (work) => core.write(name, { ...ctx, isDryRun: true }, work),
      async (write: ObjectWrite) => {
        await write.unit.ensureOpen();
        const judged = await judge(write);
        if (judged.problems.length > 0) return judged;
        try {
          await write.run(write.store([judged]));
          await write.run(write.judgeResult());
          return judged;
        } catch (error) {
          if (!(error instanceof ValidationError)) throw error;
          return { ...judged, problems: error.fields };
        }
      },
    );
  }
  return { ok: draft.problems.length === 0, fields: draft.problems, warnings: draft.warnings };
}

/** The verdict on a delete and on all that follows from it. It is made, and then rolled back. */
export function checkDelete(
  core: EngineCore,
  name: string,
  id: unknown,
  ctx: WriteContext,
): Promise<CheckResult> {
  return rehearse(
    (work) => core.write(name, { ...ctx, isDryRun: true }, work),
    async (rehearsal: ObjectWrite) => {
      const warnings: Problem[] = [];
      const gathered = new Warnings((warning) => warnings.push(warning));
      const write = await rehearsal.run(
        core.open(rehearsal.unit, rehearsal.registered, rehearsal.ctx, gathered),
      );
      const fields = await write.separately(() => deleteOne(write, id)).then(() => [], toDeleteProblems);
      gathered.passTo(new Warnings());
      return { ok: fields.length === 0, fields, warnings };
    },
  );
}

function toDeleteProblems(error: unknown): Problem[] {
  if (hasCode(error, 'DELETE_RESTRICTED')) {
    return [
      {
        field: '_record',
        code: 'delete_restricted',
        message: error.message,
        constraint: { ...error.details },
      },
    ];
  }
  const problems = toRowProblems(error);
  if (problems) return problems;
  throw error;
}

/** For each record, the verdict on each move that the table allows from its state. Null if no machine governs the field. */
export async function nextStates(
  read: ObjectRead,
  records: readonly Row[],
  field: string,
): Promise<NextState<State>[][] | null> {
  const { compiled, unit, table } = read;
  const { definition } = lookUp(compiled.fields, 'field', field);
  const machine = findMachine(compiled.object, field);
  if (!machine) return null;
  const keyOf = (record: Row): string => String(record[compiled.key]);
  const cleared = records.filter((record) => asState(record[field]) === null).map(keyOf);
  const last = cleared.length > 0 ? await unit.run(readLastStates(table, field, cleared)) : undefined;
  const intents = records.map((previous): (Intent & { data: Row })[] => {
    const from = asState(previous[field]);
    if (from !== null)
      return (allowedTargets(machine, from) ?? []).map((to) => ({ previous, data: { [field]: to } }));
    const held = last!.get(keyOf(previous)) ?? null;
    const targets = entryStates(compiled.object, machine, held);
    return targets.map((to) => ({ previous, data: { [field]: to }, lastState: { [field]: held } }));
  });
  const drafts = await read.run(foreseeMany(read, field, intents.flat()));
  let next = 0;
  return intents.map((own) =>
    own.map(({ data }) => {
      const { problems, warnings, values } = drafts[next++]!;
      // A readonly state field would be stripped, so the move would not happen.
      const blockers =
        values[field] === undefined ? [...problems, ...warnings.filter((w) => w.field === field)] : problems;
      return {
        to: toFieldValue(definition, data[field] as string),
        allowed: blockers.length === 0,
        blockers,
      };
    }),
  );
}
