import type { CompiledObject } from '../rules/compile.js';
import { asState, activeMachines, listStates } from '../rules/machines.js';
import { referencesIn } from '../rules/natural-keys.js';
import type { PlannedDataset, PlannedRecord } from '../rules/seed-dataset.js';
import { describePlace, type SeedPlan } from '../rules/seed-plan.js';
import type { Problem } from '../schema/errors.js';
import { uniqueKeys } from '../schema/object.js';
import { tupleKey, type Row } from '../schema/row.js';
import { didYouMean, show } from '../schema/wording.js';
import type { Finding } from './finding.js';
import { SeededOthers } from './seed-others.js';
import { SeedRows } from './seed-rows.js';

/** A problem of the record at `index` of the dataset at `position`, or of that dataset itself. */
export interface SeedProblem extends Problem {
  readonly severity: Finding['severity'];
  readonly position: number;
}

export interface SeedSite {
  readonly now: Date;
  /** False if some object has a fault in what it reads of others. No rule that reads another record is judged then. */
  readonly isLinked: boolean;
}

/** Judges each record with the hooks that the loader calls, as an insert into an empty database. */
export function* seedProblems(plan: SeedPlan, site: SeedSite): Generator<SeedProblem> {
  const check = new SeedCheck(plan, site);
  for (const dataset of plan.datasets) yield* check.checkDataset(dataset);
}

class SeedCheck {
  /** The problems that have not been handed on yet. */
  private readonly found: SeedProblem[] = [];
  private readonly rows: SeedRows;
  private readonly others: SeededOthers;
  /** The first record that has each value of each unique key. */
  private readonly claims = new Map<string, PlannedRecord>();

  constructor(
    private readonly plan: SeedPlan,
    { now, isLinked }: SeedSite,
  ) {
    this.rows = new SeedRows(plan, now);
    this.others = new SeededOthers(plan, this.rows, isLinked);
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
    this.checkReferences(record);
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
    const draft = this.rows.prepare(record);
    this.others.addTo(draft, record);
    compiled.judge(draft);
    this.others.judgeAsParent(draft, record);
    compiled.conclude(draft);
    const isRefused = draft.problems.length > 0;
    for (const problem of draft.problems) {
      const isReported = record.problems.some(({ field }) => field === problem.field);
      if (!isReported) this.report(record, 'error', problem);
    }
    for (const warning of draft.warnings) this.report(record, 'warning', warning);
    return isRefused || record.problems.length > 0 ? undefined : draft.values;
  }

  private checkReferences(record: PlannedRecord): void {
    for (const lookup of record.dataset.lookups) {
      for (const reference of referencesIn(lookup, record.values[lookup.field])) {
        if (this.plan.findCreated(lookup.target, reference)) continue;
        const message = `${this.plan.unknownReference(lookup, reference).message} It must be in the database already.`;
        this.report(record, 'warning', { field: lookup.field, code: 'seed-reference-not-found', message });
      }
    }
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
