import { WritegateError } from '../schema/errors.js';
import { sameValue, type Key, type Row } from '../schema/row.js';
import { heldByForeignKeys } from '../tables/foreign-keys.js';
import { JOBS, popSnapshot, type Snapshot } from '../system/import-jobs.js';
import { having } from '../system/own-table.js';
import type { Context } from '../db/context.js';
import { removeRows } from '../records/delete.js';
import { referringRows } from '../records/referrers.js';
import { keysIn } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import type { RegisteredObject } from '../pipeline/registered-object.js';
import { lockMatches } from '../records/match.js';
import { Warnings } from '../pipeline/warnings.js';
import type { EngineCore } from '../pipeline/engine-core.js';
import { writeEach } from '../records/write-each.js';
import { requireJob } from './jobs.js';

/** A row that undo left alone. */
export interface Kept {
  id: Key;
  reason: 'changed' | 'deleted' | 'referenced' | 'refused';
  message: string;
}

export interface UndoReport {
  jobId: string;
  deleted: number;
  restored: number;
  /** How many rows were left alone. `kept` lists the first 1,000. */
  skipped: number;
  kept: Kept[];
}

type Step = Pick<UndoReport, 'deleted' | 'restored' | 'kept'>;

const MOST_LISTED = 1000;

const maintainedIn = ({ extensions }: RegisteredObject): string[] =>
  extensions.flatMap(({ maintains = [] }) => maintains);

const stampFields = ({ compiled }: ObjectWrite): string[] =>
  compiled.object.systemFields === false ? [] : ['updated_at', 'updated_by'];

/** For each of these rows that another points to, by a lookup or by a foreign key, where that other is. */
async function findReferrers(write: ObjectWrite, keys: readonly Key[]): Promise<Map<string, string>> {
  const held = await heldByForeignKeys(write.unit, write.table, keys);
  for (const link of write.registered.referrers) {
    for (const row of await referringRows(write, link, keys)) {
      const isOther = (id: string): boolean =>
        link.from !== write.registered || id !== String(row[write.compiled.key]);
      for (const id of keysIn(row[link.field.name]).map(String).filter(isOther)) held.set(id, link.from.name);
    }
  }
  return held;
}

/** Deletes the rows that nothing points to, and then those that only they pointed to. */
async function deleteUnreferenced(write: ObjectWrite, rows: readonly Row[], step: Step): Promise<void> {
  if (rows.length === 0) return;
  const keyOf = (row: Row): Key => row[write.compiled.key] as Key;
  const held = await findReferrers(write, rows.map(keyOf));
  const free = rows.filter((row) => !held.has(String(keyOf(row))));
  await removeRows(write, free);
  step.deleted += free.length;
  if (free.length > 0)
    return deleteUnreferenced(
      write,
      rows.filter((row) => held.has(String(keyOf(row)))),
      step,
    );
  for (const id of rows.map(keyOf))
    step.kept.push({
      id,
      reason: 'referenced',
      message: `A record of ${held.get(String(id))} points to it.`,
    });
}

async function undoStep(
  write: ObjectWrite,
  { fields, after, before }: Snapshot['content'],
  spared: ReadonlySet<Key>,
): Promise<Step> {
  const { compiled, table, ctx } = write;
  const step: Step = { deleted: 0, restored: 0, kept: [] };
  // Undo's own writes move these on, so they say nothing of whether someone has edited a row.
  const ignored = [...stampFields(write), ...maintainedIn(write.registered)];
  const compared = Object.keys(table.blank)
    .filter((name) => !ignored.includes(name))
    .map((name) => [name, fields.indexOf(name)] as const);
  const asKept = (value: unknown): unknown =>
    typeof value === 'object' ? JSON.parse(JSON.stringify(value)) : value;
  const found = await lockMatches(
    write,
    [compiled.key],
    after.map(([id]) => ({ [compiled.key]: id })),
  );
  const untouched = found.flatMap(([row], index) => {
    const id = after[index]![0] as Key;
    // An import may have written a row twice. If the later write was left alone, so is this.
    if (spared.has(id)) return [];
    const changed =
      row &&
      compared.filter(([name, at]) => !sameValue(asKept(row[name]), after[index]![at])).map(([name]) => name);
    if (!changed) step.kept.push({ id, reason: 'deleted', message: 'It has been deleted since the import.' });
    else if (changed.length > 0)
      step.kept.push({
        id,
        reason: 'changed',
        message: `It has been changed since the import: ${changed.join(', ')}.`,
      });
    return changed?.length === 0 ? [{ previous: row!, index }] : [];
  });
  if (!before) {
    await deleteUnreferenced(
      write,
      untouched.map(({ previous }) => previous),
      step,
    );
    return step;
  }
  const isRestored = (name: string): boolean =>
    Object.hasOwn(table.blank, name) && (ctx.preserveAudit === true || !stampFields(write).includes(name));
  // Last first, since a later row may have taken a unique value that an earlier one gave up.
  const intents = untouched.toReversed().map(({ previous, index }) => ({
    previous,
    data: Object.fromEntries(Object.entries(before[index]!).filter(([name]) => isRestored(name))),
  }));
  (await writeEach(write, intents)).forEach(({ problems }, i) => {
    if (!problems) step.restored++;
    else
      step.kept.push({
        id: intents[i]!.previous[compiled.key] as Key,
        reason: 'refused',
        message: problems.map(({ message }) => message).join(' '),
      });
  });
  return step;
}

/** Takes back an import, last step first. Each step commits by itself, so an undo that is cut short can be run again. */
export async function undo(core: EngineCore, jobId: string, given: Context | undefined): Promise<UndoReport> {
  const base = core.contexts.resolve(given);
  const job = await core.writeOwn(async (unit) => {
    const found = await requireJob(core, unit, jobId, 'update');
    if (found.status === 'reverted')
      throw new WritegateError('ALREADY_REVERTED', `The import ${jobId} has been undone already.`, { jobId });
    core.registered(found.object);
    // An import that is still running sees this at its next batch, and stops.
    await JOBS.update(unit, { status: 'reverting' }, having({ id: jobId }));
    return found;
  }, base);
  const ctx = {
    ...base,
    skipStateMachine: true,
    skipAutomations: true,
    preserveAudit: job.historical === 1,
    source: 'undo',
    trusted: maintainedIn(core.registered(job.object)),
  } as const;
  const report: UndoReport = { jobId, deleted: 0, restored: 0, skipped: 0, kept: [] };
  const warnings = new Warnings();
  const spared = new Set<Key>();
  const next = async (write: ObjectWrite): Promise<Step | undefined> => {
    await requireJob(core, write.unit, jobId, 'update');
    const snapshot = await popSnapshot(write.unit, jobId);
    if (snapshot) return undoStep(write, snapshot.content, spared);
    await JOBS.update(write.unit, { status: 'reverted' }, having({ id: jobId }));
    return undefined;
  };
  for (let step; (step = await core.write(job.object, ctx, next, warnings));) {
    report.deleted += step.deleted;
    report.restored += step.restored;
    for (const { id } of step.kept) spared.add(id);
    report.skipped += step.kept.length;
    report.kept.push(...step.kept.slice(0, MOST_LISTED - report.kept.length));
  }
  warnings.deliver(core.logger);
  return report;
}
