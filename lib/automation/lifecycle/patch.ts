// Works out what a transition writes. Its callbacks may refuse it, choose its state and add values.
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import { missingTarget } from '../../pipeline/lookups.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import { findRecord } from '../../pipeline/read.js';
import { WritegateError, type Problem } from '../../schema/errors.js';
import type { InputFields } from '../../schema/input-object.js';
import type { Key, Row } from '../../schema/row.js';
import { formatList, show } from '../../schema/wording.js';
import { toCallbackContext, toProblems } from './callbacks.js';
import type { CallbackContext, Transition } from './definition.js';
import type { TransitionInput } from './input.js';
import { describeRequest, type FireRequest } from './request.js';

export function hasCallbacks(transition: Transition | undefined): boolean {
  return transition !== undefined && ['validate', 'guard', 'route', 'set'].some((key) => key in transition);
}

/** The accepted fields of the input, then those of `set`, and last the new state, which neither can replace. */
export async function buildPatch(
  write: ObjectWrite,
  request: FireRequest,
  transition: Transition,
  record: Row,
): Promise<Row> {
  const { lifecycle } = request;
  const declared = lifecycle.inputs.get(request.name);
  const input = declared ? await checkDeclaredInput(write, request, declared) : request.input;
  const { field } = lifecycle.columns;
  const accepted = pickAccepted(transition, input);
  if (!hasCallbacks(transition)) return { ...accepted, [field]: [transition.to].flat()[0] };

  const ask = async (trx: Transaction): Promise<Row> => {
    const context = toCallbackContext(lifecycle, {
      record,
      input: structuredClone(input),
      actor: write.ctx.actor,
      trx: lifecycle.host.guardTransaction(trx),
    });
    assertValidInput(request, toProblems(await transition.validate?.(context), 'invalid_input'));
    await askGuard(request, transition, context);
    const to = await chooseState(request, transition, context);
    const computed = await transition.set?.(context);
    return { ...accepted, ...computed, [field]: to };
  };
  // Making sure that the table is unaltered costs a tenth to a fifth of a fire, so one that only moves is spared it.
  const writesValues = 'set' in transition || Object.keys(accepted).length > 0;
  return writesValues ? write.runCallbacks(ask) : write.core.runCallbacks(write.unit, ask);
}

async function checkDeclaredInput(
  write: ObjectWrite,
  request: FireRequest,
  declared: TransitionInput,
): Promise<Row> {
  const { input, problems } = declared.check(request.input, write.hookContext);
  // An effect's result may hold more than the transition needs, and refusing it would strand the record.
  if (!request.followsEffect) problems.push(...declared.findUnknown(request.input));
  assertValidInput(request, problems);
  assertValidInput(request, await findMissingTargets(write, declared.fields, input));
  return input;
}

async function findMissingTargets(write: ObjectWrite, fields: InputFields, input: Row): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const [field, { reference }] of Object.entries(fields)) {
    const target = reference === undefined ? undefined : write.core.objects.get(reference);
    if (!target || input[field] == null) continue;
    const read = await write.run(write.forObject(target));
    for (const id of [input[field]].flat() as Key[]) {
      if (await findRecord(read, id, 'none')) continue;
      problems.push(missingTarget({ field: { name: field }, to: target }, String(id)));
    }
  }
  return problems;
}

function pickAccepted({ accept = [] }: Transition, input: Row): Row {
  const given = accept.filter((name) => Object.hasOwn(input, name));
  return Object.fromEntries(given.map((name) => [name, input[name]]));
}

function assertValidInput(request: FireRequest, fields: Problem[]): void {
  if (fields.length > 0) throw new WritegateError('INVALID_INPUT', explain(request, fields), { fields });
}

async function askGuard(
  request: FireRequest,
  transition: Transition,
  context: CallbackContext,
): Promise<void> {
  const blockers = toProblems(await transition.guard?.(context), 'guard_rejected');
  if (blockers.length > 0) {
    throw new WritegateError('GUARD_REJECTED', explain(request, blockers), { blockers });
  }
}

async function chooseState(
  request: FireRequest,
  transition: Transition,
  context: CallbackContext,
): Promise<string> {
  const targets = [transition.to].flat();
  const to = transition.route ? await transition.route(context) : targets[0]!;
  if (targets.includes(to)) return to;
  const fault = `its route gave ${show(to)}, and must give one of ${formatList(targets)}.`;
  throw new WritegateError('INVALID_ROUTE', `${describeRequest(request)}: ${fault}`);
}

function explain(request: FireRequest, problems: readonly Problem[]): string {
  return `${describeRequest(request)}: ${problems.map(({ message }) => message).join(' ')}`;
}
