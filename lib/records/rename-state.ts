// Renames a state in a whole table. Each batch commits by itself, so a rename that is stopped goes on when it is run again.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Context } from '../db/context.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import { within } from '../pipeline/row-scope.js';
import type { WriteContext } from '../pipeline/write-context.js';
import type { CompiledObject } from '../rules/compile.js';
import { asState, listStates, toFieldValue } from '../rules/machines.js';
import { findMachine } from '../rules/next-states.js';
import { SYSTEM_ACTOR } from '../schema/actor.js';
import { listOptionValues, listRetired } from '../schema/field.js';
import { lookUp } from '../schema/look-up.js';
import { invalidInput, Is, optionsChecker } from '../schema/options.js';
import { isIntegerText, type Key } from '../schema/row.js';
import type { State } from '../schema/rule.js';
import { didYouMean, show } from '../schema/wording.js';
import { PAGE_SIZE } from '../tables/chunks.js';
import { among, countRows, findWhere } from '../tables/select.js';
import { findHolders, renameBatch, type Rename } from './rename-batch.js';

export interface RenameOptions extends Pick<Context, 'reason'> {
  /** Who renames, and whose scope applies. The default is the actor of the context around the call, or else the system. */
  readonly actor?: Context['actor'];
  /** How many records one transaction renames. The default is 500, and the most is 1,000. */
  readonly batchSize?: number;
  /** Is called after each batch has committed. */
  readonly onProgress?: (progress: RenameReport) => unknown;
  /** Stops the rename after the batch that is under way. */
  readonly signal?: AbortSignal;
}

export interface RenameReport {
  renamed: number;
  /** How many records are in the old state. At the end, that is those which were written meanwhile or not reached. */
  remaining: number;
}

type Request = Omit<Rename, 'from' | 'to'> & {
  readonly object: string;
  readonly from: State;
  readonly to: State;
};

const checkOptions = optionsChecker<RenameOptions>('the options', {
  actor: Is.actor,
  reason: Is.anything,
  batchSize: {
    expected: `a whole number from 1 to ${PAGE_SIZE}`,
    accepts: (value) => Is.positiveCount.accepts(value) && (value as number) <= PAGE_SIZE,
  },
  onProgress: Is.callback,
  signal: Is.signal,
});

export async function renameState(
  core: EngineCore,
  request: Request,
  options?: RenameOptions,
): Promise<RenameReport> {
  const { actor, reason, batchSize = 500, onProgress, signal } = checkOptions(options);
  const { object } = request;
  const rename = checkRequest(core.registered(object).compiled, request);
  const caller = core.contexts.resolve({ actor, reason });
  const ctx: WriteContext = {
    ...caller,
    actor: caller.actor ?? SYSTEM_ACTOR,
    source: 'rename',
    renamedField: rename.field,
    skipAutomations: true,
    expect: undefined,
  };
  const countRemaining = (): Promise<number> => core.read(object, ctx, (read) => countIn(read, rename));

  const atFirst = await countRemaining();
  let renamed = 0;
  for await (const keys of findBatches(core, object, ctx, rename, batchSize, signal)) {
    if (await isStopped(signal)) break;
    // A batch that waited for one row while it held others could deadlock with the application's transactions.
    const batch = await core.write(object, ctx, (write) => renameBatch(write, rename, keys, 'skip'));
    renamed += batch.renamed;
    for (const key of batch.skipped) {
      const single = await core.write(object, ctx, (write) => renameBatch(write, rename, [key], 'update'));
      renamed += single.renamed;
    }
    await onProgress?.({ renamed, remaining: Math.max(0, atFirst - renamed) });
  }
  return { renamed, remaining: await countRemaining() };
}

/** A synchronous driver never gives up the event loop, so without a pause no signal or request would be heard. */
async function isStopped(signal: AbortSignal | undefined): Promise<boolean> {
  await nextTurn();
  return signal?.aborted === true;
}

function checkRequest({ object, fields }: CompiledObject, { field, ...states }: Request): Rename {
  const { kind, definition } = lookUp(fields, 'field', field);
  const machine = findMachine(object, field);
  if (!machine && kind !== 'option') {
    throw invalidInput(`${object.name}.${field} has no state machine, and is not a single select.`);
  }
  const from = checkState('from', states.from);
  const to = checkState('to', states.to);
  const known = kind === 'option' ? listOptionValues(definition) : listStates(machine!);
  if (!known.includes(to)) {
    const advice = didYouMean(to, known) || ' Add it to the definitions first.';
    throw invalidInput(`${show(to)} is not a state of ${object.name}.${field}.${advice}`);
  }
  if (listRetired(definition).includes(to))
    throw invalidInput(`${show(to)} is retired, so no record may enter it.`);
  if (from === to) throw invalidInput(`The old name and the new one are both ${show(to)}.`);
  return { field, from, to };
}

function checkState(noun: string, given: unknown): string {
  const state = Is.text.accepts(given) || Number.isInteger(given) ? asState(given) : null;
  if (state === null) throw invalidInput(`${noun} must be a state, not ${show(given)}.`);
  return state;
}

/**
 * Walks the table once, in the order of its keys and with no lock. A search for the state would be sorted anew for
 * each batch wherever the database chose the state's index.
 */
async function* findBatches(
  core: EngineCore,
  object: string,
  ctx: WriteContext,
  rename: Rename,
  batchSize: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Key[]> {
  const limit = 5 * PAGE_SIZE;
  const found: Key[] = [];
  let after: Key | undefined;
  do {
    // A long stretch of the table may hold no batch.
    if (await isStopped(signal)) return;
    const page = await core.read(object, ctx, async (read) => {
      const { key } = read.compiled;
      const reader = read.table.reader([key, rename.field]);
      const rows = await read.run(findWhere(read.table, read.scope?.condition, { after, limit, reader }));
      const holders = await findHolders(read, rename, rows);
      return { keys: holders.map((row) => row[key] as Key), last: rows[limit - 1]?.[key] as Key | undefined };
    });
    after = page.last;
    found.push(...page.keys);
    while (found.length >= batchSize) yield found.splice(0, batchSize);
  } while (after !== undefined);
  if (found.length > 0) yield found;
}

/** The column's own comparison may ignore case, or refuse a name that its enum lacks. */
async function countIn(
  { unit, table, scope, compiled }: ObjectRead,
  { field, from }: Rename,
): Promise<number> {
  const { dialect } = table;
  const column = table.columns.get(field)!;
  const isNumber = ['number', 'decimal'].includes(compiled.fields.get(field)!.kind);
  if (isNumber && !isIntegerText(from)) return 0;
  const isInState = isNumber
    ? among(table, column, [toFieldValue(compiled.object.fields[field], from)])
    : { sql: `${dialect.exactText(dialect.asText(column.sql))} = ?`, params: [from] };
  return countRows(unit, table, within(scope, isInState));
}
