// What today's definition of one object does to its rows, found in one pass over its table.
import type { EngineCore } from '../pipeline/engine-core.js';
import type { ObjectRead } from '../pipeline/object-read.js';
import type { WriteContext } from '../pipeline/write-context.js';
import { judgeStoredRows, RefusedRows, StateCounts } from '../records/stored-rows.js';
import type { CompiledObject } from '../rules/compile.js';
import { asState } from '../rules/machines.js';
import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { plural } from '../schema/wording.js';
import { describeMachines, readSyncedMachines, type SyncedMachine } from '../system/synced-definitions.js';
import { ClearedRows } from './cleared-rows.js';
import { findDuplicates } from './duplicates.js';
import { FieldMachine } from './field-machine.js';
import type { Findings, Harm } from './harm.js';
import { findMachineChanges, type FieldVersions, type MachineChanges } from './machine-changes.js';
import { findStrandedRows, isEnforced, isGone } from './stranded-rows.js';

export interface ObjectPlan {
  object: string;
  /**
   * What its machines were compared with: those of the `last sync`, or none since it has `no table` yet. With
   * `no record` of earlier definitions there is nothing to compare, and a lost way out cannot be seen.
   */
  baseline: 'last sync' | 'no table' | 'no record';
  rows: number;
  /** The machines that have changed. */
  machines: MachineChanges[];
  /** The problems of the first rows that would be refused. */
  problems: Problem[];
}

export interface ObjectPlanOptions {
  readonly limit?: number;
  readonly onProgress?: (object: string, rows: number) => void;
}

interface CountedField extends FieldVersions {
  readonly counter: StateCounts | undefined;
  readonly cleared: ClearedRows;
}

/** `core` is a preview, so that what the table lacks reads as null. */
export async function planObject(
  core: EngineCore,
  name: string,
  ctx: WriteContext,
  { limit, onProgress }: ObjectPlanOptions,
): Promise<{ plan: ObjectPlan; findings: Findings[] }> {
  const { compiled } = core.registered(name);
  const { object } = compiled;
  const { baseline, synced } = await core.read(name, ctx, async ({ unit, table }) => {
    if (table.facts.isMissing) return { baseline: 'no table', synced: [] } as const;
    const machines = await readSyncedMachines(unit, core.database.knex, object);
    return { baseline: machines ? 'last sync' : 'no record', synced: machines ?? [] } as const;
  });

  const fields = pairMachines(compiled, synced);
  const isRefusal = buildRefusalTest(object, fields);
  const refused = new RefusedRows(limit);
  let rows = 0;
  for await (const page of judgeStoredRows(core, name, ctx)) {
    for (const { key, row, problems } of page) {
      for (const { counter } of fields) counter?.add(row);
      refused.add(
        key,
        problems.filter((problem) => isRefusal(problem, row)),
      );
    }
    for (const { cleared } of fields) {
      if (cleared.canBeStranded) await core.read(name, ctx, (read) => cleared.add(read, page));
    }
    rows += page.length;
    onProgress?.(name, rows);
  }

  const machines = baseline === 'no record' ? [] : fields.flatMap((field) => findMachineChanges(field) ?? []);
  const findings = [
    ...fields.map((field) => findStrandedRows(object, field, field.cleared.byState)),
    describeRefused(object, refused.count),
    {
      harm: await core.read(name, ctx, findDuplicates),
      warnings: await core.read(name, ctx, findHiddenRows),
    },
  ];
  return { plan: { object: name, baseline, rows, machines, problems: refused.problems }, findings };
}

/** Each field that has a machine, or had one. */
function pairMachines({ object, fields }: CompiledObject, synced: readonly SyncedMachine[]): CountedField[] {
  const current = describeMachines(object);
  return [...new Set([...current, ...synced].map(({ field }) => field))].map((field) => {
    const before = new FieldMachine(synced.find((machine) => machine.field === field));
    const after = new FieldMachine(current.find((machine) => machine.field === field));
    const counter = fields.has(field) ? new StateCounts(field, before.states.union(after.states)) : undefined;
    const versions = { field, before, after, counts: counter?.byState };
    return { ...versions, counter, cleared: new ClearedRows(versions) };
  });
}

/** Leaves out what `audit` says of a state that is reported as gone, or that only a machine which warns does not name. */
function buildRefusalTest(
  object: CheckedObject,
  fields: readonly FieldVersions[],
): (problem: Problem, row: Row) => boolean {
  const enforced = fields.map(({ field }) => field).filter((field) => isEnforced(object, field));
  return ({ field, code }, row) => {
    const versions = fields.find((each) => each.field === field);
    if (!versions || (code !== 'unknown_state' && code !== 'invalid_option')) return true;
    const state = asState(row[field])!;
    if (isGone(versions, state) && versions.counts!.has(state)) return false;
    return code === 'invalid_option' || enforced.includes(field);
  };
}

function describeRefused({ name, enforce }: CheckedObject, count: number): Findings {
  if (count === 0) return { harm: [], warnings: [] };
  const describe = (what: string): Harm[] => [
    { code: 'rows_refused', object: name, count, message: `${name} has ${plural(count, 'row')} ${what}` },
  ];
  return enforce === 'report'
    ? { harm: [], warnings: describe("that its rules would refuse without enforce: 'report'.") }
    : {
        harm: describe('that its rules would refuse. Correct the rows first, or loosen the rules.'),
        warnings: [],
      };
}

/** A table whose rows this role cannot all see must not pass for one with no harm in it. */
async function findHiddenRows({ unit, table }: ObjectRead): Promise<Harm[]> {
  const { arePoliciesActive } = unit.dialect;
  if (!table.facts.hasPolicies || arePoliciesActive === undefined) return [];
  const [row] = await unit.rows(arePoliciesActive, [table.sql]);
  if (row![0] !== true) return [];
  const { name } = table.object;
  const message = `Row-level security may hide rows of ${name} from this role, and those were not judged. Plan as a role that sees them all.`;
  return [{ code: 'rows_hidden', object: name, message }];
}
