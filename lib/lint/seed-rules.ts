import type { CompiledObject } from '../rules/compile.js';
import { asState, activeMachines, listStates } from '../rules/machines.js';
import type { Lookup } from '../rules/natural-keys.js';
import type { PlannedDataset, PlannedRecord } from '../rules/seed-dataset.js';
import { describePlace, SEED_CONTEXT, withIds, type SeedPlan } from '../rules/seed-plan.js';
import type { Problem } from '../schema/errors.js';
import { uniqueKeys } from '../schema/object.js';
import { tupleKey, type Key, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Finding } from './finding.js';
import { ExpectedIds, isKeyGenerated } from './seed-ids.js';

/** A problem of the record at `index` of the dataset at `position`, or of that dataset itself. */
export interface SeedProblem extends Problem {
  readonly severity: Finding['severity'];
  readonly position: number;
}

/** Judges each record with the hooks that the loader calls, as an insert into an empty database. */
export function* seedProblems(plan: SeedPlan, now: Date): Generator<SeedProblem> {
  const check = new SeedCheck(plan, now);
  for (const dataset of plan.datasets) yield* check.checkDataset(dataset);
}

class SeedCheck {
  /** The problems that have not been handed on yet. */
  private readonly found: SeedProblem[] = [];
  private readonly ids: ExpectedIds;
  /** The first record that has each value of each unique key. */
  private readonly claims = new Map<string, PlannedRecord>();

  constructor(
    private readonly plan: SeedPlan,
    private readonly now: Date,
  ) {
    this.ids = new ExpectedIds(plan);
  }

  *checkDataset({ compiled, mode, position, records }: PlannedDataset): Generator<SeedProblem> {
    if (mode === 'insert') {
      const message = `These ${compiled.object.name} records are inserted again at each load. Use the mode upsert or ignore to load them once.`;
      yield {
        severity: 'warning',
        position,
        field: 'mode',
        code: 'seed-insert-duplicates',
        message,
      };
    }
    const machines = listMachines(compiled);
    const keys = uniqueKeys(compiled.object);
    for (const record of records) {
      this.checkRecord(record, machines, keys);
      yield* this.found.splice(0);
    }
  }

  private checkRecord(
    record: PlannedRecord,
    machines: readonly MachineStates[],
    keys: readonly (readonly string[])[],
  ): void {
    const { compiled, mode } = record.dataset;
    for (const problem of record.problems) this.report(record, 'error', problem);
    for (const machine of machines) this.checkState(record, machine);
    if (mode === 'update' || record.problems[0]?.field === '_record') return;
    const accepted = this.judge(record);
    if (!accepted) return;
    if (record.values[compiled.key] != null) this.checkUnique(record, accepted, [compiled.key]);
    for (const fields of keys) this.checkUnique(record, accepted, fields);
  }

  private checkState(record: PlannedRecord, { field, name, states }: MachineStates): void {
    const value = record.values[field];
    const state = typeof value === 'string' || typeof value === 'number' ? asState(value) : null;
    if (state === null || states.includes(state)) return;
    const message = `${field} is ${show(state)}, which ${name} has as no initial state, key or target.${didYouMean(state, states)}`;
    this.report(record, 'warning', { field, code: 'seed-value-outside-state-machine', message });
  }

  /** Gives the values that would be stored, if the record is accepted. */
  private judge(record: PlannedRecord): Row | undefined {
    const { compiled } = record.dataset;
    const data = withIds(record.dataset, record.values, (lookup, reference) =>
      this.findId(record, lookup, reference),
    );
    const generated = { [compiled.key]: isKeyGenerated(compiled) ? this.ids.ofRecord(record) : undefined };
    const draft = compiled.prepare(null, data, { ...SEED_CONTEXT, now: this.now }, generated);
    compiled.judge(draft);
    compiled.conclude(draft);
    const isRefused = draft.problems.length > 0;
    for (const problem of draft.problems) {
      const isReported = record.problems.some(({ field }) => field === problem.field);
      if (!isReported) this.report(record, 'error', problem);
    }
    for (const warning of draft.warnings) this.report(record, 'warning', warning);
    return isRefused || record.problems.length > 0 ? undefined : draft.values;
  }

  private findId(record: PlannedRecord, lookup: Lookup, reference: unknown): Key {
    const seeded = this.plan.find(lookup.target, reference);
    if (seeded && seeded.dataset.mode !== 'update') return this.ids.ofRecord(seeded);
    const message = `${this.plan.unknownReference(lookup, reference).message} It must be in the database already.`;
    this.report(record, 'warning', { field: lookup.field, code: 'seed-reference-not-found', message });
    return this.ids.ofOutsider(lookup.target, reference);
  }

  private checkUnique(record: PlannedRecord, values: Row, fields: readonly string[]): void {
    const tuple = fields.map((name) => values[name]);
    if (tuple.some((value) => value == null)) return;
    const claim = `${record.dataset.compiled.object.name} ${fields.join()} ${tupleKey(tuple)}`;
    const twin = this.claims.get(claim) ?? record;
    this.claims.set(claim, twin);
    if (twin === record) return;
    const message = `${fields.join(' + ')} must be unique, and is the same in ${describePlace(twin, record)}.`;
    this.report(record, 'error', { field: fields[0]!, code: 'unique_violation', message });
  }

  private report({ dataset, index }: PlannedRecord, severity: Finding['severity'], problem: Problem): void {
    this.found.push({ ...problem, severity, position: dataset.position, index });
  }
}

interface MachineStates {
  readonly field: string;
  readonly name: string | undefined;
  readonly states: readonly string[];
}

function listMachines({ object }: CompiledObject): MachineStates[] {
  return activeMachines(object).map((machine) => ({
    field: machine.field,
    name: machine.name,
    states: listStates(machine),
  }));
}
