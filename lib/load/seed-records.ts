import { createHash } from 'node:crypto';
import type { PlannedRecord } from '../rules/seed-plan.js';
import type { Key, Row } from '../schema/row.js';
import { recall, remember, type Remembered } from '../system/seed-memory.js';
import type { Batch } from '../pipeline/batch.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { lockByKeys, lockMatches } from '../records/match.js';
import type { SeedLinks } from './seed-links.js';

export interface SeedCounts {
  created: number;
  updated: number;
  skipped: number;
}

const hash = (text: string, length: number): string =>
  createHash('sha1').update(text).digest('base64url').slice(0, length);

/** Short values stand for themselves. */
function fingerprint(value: unknown): string {
  const text =
    JSON.stringify(
      value,
      typeof value === 'object' || typeof value === 'bigint'
        ? (_, item: unknown) => (typeof item === 'bigint' ? String(item) : item)
        : undefined,
    ) ?? '';
  return text.length <= 24 ? text : hash(text, 16);
}

/** A seed record, with what the database knows of it. */
export interface Met {
  readonly record: PlannedRecord;
  readonly seedKey: string | undefined;
  /** What was last loaded into its row. */
  readonly hashes: Remembered['hashes'] | undefined;
  readonly stored: Row | undefined;
}

const hashRow = ({ registered, compiled }: ObjectWrite, row: Row): string =>
  hash(`${registered.name} ${String(row[compiled.key])} ${String(row.created_at)}`, 27);

/** Finds each record's row: the one that it was last loaded into, which may have been renamed, or else by its natural key. */
export async function meet(
  write: ObjectWrite,
  links: SeedLinks,
  records: readonly PlannedRecord[],
  scope: Row,
): Promise<Met[]> {
  const { compiled, unit, table } = write;
  const { mode, keyFields } = records[0]!.dataset;
  if (mode === 'insert')
    return records.map((record) => ({ record, seedKey: undefined, hashes: undefined, stored: undefined }));
  const scoped = Object.keys(scope)
    .filter((name) => compiled.fields.has(name) && !keyFields.includes(name))
    .sort();
  const prefix = JSON.stringify([write.registered.name, scoped.map((name) => [name, String(scope[name])])]);
  const seedKeys = records.map(({ key }) => hash(prefix + key!, 27));
  const memories = await recall(unit, 'seedKey', seedKeys);

  // A database may give a deleted row's number to another, and only `created_at` can tell those apart.
  const canFollow = !table.key.facts.auto || compiled.fields.has('created_at');
  const wanted = seedKeys.map((key) => (canFollow ? memories.get(key)?.recordId : null));
  const followed = (await lockByKeys(write, wanted)).map((row, i) =>
    row && hashRow(write, row) === memories.get(seedKeys[i]!)!.rowKey ? row : undefined,
  );
  const fields = [...keyFields, ...scoped];
  const byKey = await lockMatches(
    write,
    fields,
    records.map((record, i) => (followed[i] ? undefined : links.keyValues(record))),
  );
  // The seed may have been loaded under another natural key before.
  const others = await recall(
    unit,
    'rowKey',
    byKey.flat().map((row) => hashRow(write, row)),
  );

  return records.map((record, i) => {
    const stored = followed[i] ?? byKey[i]![0];
    const isAlone = !stored || links.settle(record, stored[compiled.key] as Key);
    if (byKey[i]!.length > 1 || !isAlone) {
      const message = isAlone
        ? `Several stored records have this ${keyFields.join(' and ')}.`
        : `Another seed record's row has been given this ${keyFields.join(' and ')}.`;
      record.problems.push({ field: keyFields[0]!, code: 'ambiguous_match', message });
    }
    const own = memories.get(seedKeys[i]!);
    const memory = followed[i]
      ? own
      : stored && (own?.rowKey === hashRow(write, stored) ? own : others.get(hashRow(write, stored)));
    return { record, seedKey: seedKeys[i], hashes: memory?.hashes, stored };
  });
}

/** Writes what is new or changed in some records, and remembers it. */
export async function loadPage(
  batch: Batch,
  links: SeedLinks,
  page: readonly Met[],
  overwrite: boolean,
  counts: SeedCounts,
): Promise<void> {
  const { write } = batch;
  const steps = { updated: [] as [Met, Row][], created: [] as [Met, Row][] };
  for (const met of page) {
    const { record, stored, hashes } = met;
    // Only the fields whose seed has changed are written, so that users keep their edits to the rest.
    const changed =
      hashes && !overwrite
        ? Object.keys(record.source).filter((name) => hashes[name] !== fingerprint(record.source[name]))
        : undefined;
    if (record.dataset.mode === (stored ? 'ignore' : 'update') || changed?.length === 0) counts.skipped++;
    else
      steps[stored ? 'updated' : 'created'].push([
        met,
        changed ? Object.fromEntries(changed.map((name) => [name, record.values[name]])) : record.values,
      ]);
  }
  // Updates go first, since one may give up a unique value that a new record takes.
  for (const action of ['updated', 'created'] as const) {
    const step = steps[action];
    const rows = await links.write(
      batch,
      step.map(([{ record, stored }, data]) => ({ record, previous: stored ?? null, data })),
    );
    counts[action] += rows.length;
    const memories = rows.flatMap((row, i) => {
      const { seedKey, record, hashes: known } = step[i]![0];
      const hashes = { ...known };
      for (const name in record.source) hashes[name] = fingerprint(record.source[name]);
      return seedKey === undefined
        ? []
        : [{ seedKey, rowKey: hashRow(write, row), recordId: String(row[write.compiled.key]), hashes }];
    });
    await remember(write.unit, memories);
  }
}
