import type { CompiledObject } from '../rules/compile.js';
import { asState, activeMachines, listStates } from '../rules/machines.js';
import { SEED_CONTEXT, type PlannedRecord, type SeedPlan } from '../rules/seed-plan.js';
import type { Problem } from '../schema/errors.js';
import { uniqueKeys } from '../schema/object.js';
import { tupleKey, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Finding } from './finding.js';

/** A problem of the record at `index` of the dataset at `position`, or of that dataset itself. */
export interface SeedProblem extends Problem {
  readonly severity: Finding['severity'];
  readonly position: number;
}

/** Judges each record with the hooks that the loader calls, as an insert into an empty database. */
export function seedProblems(plan: SeedPlan, now: Date): SeedProblem[] {
  const found: SeedProblem[] = [];
  const ctx = { ...SEED_CONTEXT, now };
  const standIns = new Map<unknown, number>();
  const standIn = (of: unknown): number =>
    standIns.get(of) ?? standIns.set(of, 2 ** 31 - 1 - standIns.size).get(of)!;
  const claims = new Map<CompiledObject, Map<string, PlannedRecord>>();

  for (const { compiled, mode, position, records } of plan.datasets) {
    if (mode === 'insert') {
      const message = `These ${compiled.object.name} records are inserted again at each load. Use the mode upsert or ignore to load them once.`;
      found.push({ severity: 'warning', position, field: 'mode', code: 'seed-insert-duplicates', message });
    }
    const machines = activeMachines(compiled.object).map(
      (machine) => [machine, listStates(machine)] as const,
    );
    const keys = [[compiled.key], ...uniqueKeys(compiled.object)];
    const claimed = claims.get(compiled) ?? claims.set(compiled, new Map()).get(compiled)!;
    const isGenerated =
      compiled.object.idType === 'increments' ||
      (compiled.fields.get(compiled.key)!.definition.type !== 'number' &&
        !compiled.fields.get(compiled.key)!.required);

    for (const record of records) {
      const { index } = record;
      const report = (severity: Finding['severity'], problem: Problem): unknown =>
        found.push({ ...problem, severity, position, index });
      for (const problem of record.problems) report('error', problem);
      for (const [{ field, name }, states] of machines) {
        const state = ['string', 'number'].includes(typeof record.values[field])
          ? asState(record.values[field])
          : null;
        if (state === null || states.includes(state)) continue;
        const message = `${field} is ${show(state)}, which ${name} has as no initial state, key or target.${didYouMean(state, states)}`;
        report('warning', { field, code: 'seed-value-outside-state-machine', message });
      }
      if (mode === 'update' || record.problems[0]?.field === '_record') continue;

      const data = plan.withIds(compiled, record.values, (field, target, reference) => {
        const seeded = plan.find(target, reference);
        if (!seeded || seeded.dataset.mode === 'update') {
          const { message } = plan.unknownReference(field, target, reference);
          report('warning', {
            field,
            code: 'seed-reference-not-found',
            message: `${message} It must be in the database already.`,
          });
        }
        return standIn(seeded ?? `${target.object.name} ${plan.nameOf(reference)}`);
      });
      const draft = compiled.prepare(null, data, ctx, {
        [compiled.key]: isGenerated ? standIn(record) : undefined,
      });
      compiled.judge(draft);
      const refused = compiled.refuses(draft);
      for (const problem of draft.problems)
        if (record.problems.every(({ field }) => field !== problem.field)) report('error', problem);
      for (const warning of draft.warnings) report('warning', warning);
      if (!refused && record.problems.length === 0)
        for (const problem of uniqueProblems(record, draft.values, keys, claimed)) report('error', problem);
    }
  }
  return found;
}

function uniqueProblems(
  record: PlannedRecord,
  values: Row,
  keys: readonly (readonly string[])[],
  claimed: Map<string, PlannedRecord>,
): Problem[] {
  const problems: Problem[] = [];
  for (const [i, fields] of keys.entries()) {
    if (fields.some((name) => values[name] == null) || (i === 0 && record.values[fields[0]!] == null))
      continue;
    const key = `${i} ${tupleKey(fields.map((name) => values[name]))}`;
    const twin = claimed.get(key);
    if (!twin) claimed.set(key, record);
    else {
      const where =
        twin.dataset === record.dataset ? `records[${twin.index}]` : 'a record of another dataset';
      problems.push({
        field: fields[0]!,
        code: 'unique_violation',
        message: `${fields.join(' + ')} must be unique, and is the same in ${where}.`,
      });
    }
  }
  return problems;
}
