// Puts ids into the lookups of an import's rows, whose cells may hold natural keys.
import { missingTarget } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import { pointsToItsKind, type Link, type RegisteredObject } from '../pipeline/registered-object.js';
import { findReferenced, reserveKey } from '../records/references.js';
import { referencesIn, showReference } from '../rules/natural-keys.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { ImportMemory } from './import-memory.js';
import type { BatchPlan } from './import-options.js';
import { LinkedRow, targetIsRefused } from './linked-row.js';
import { areUnique, asText, findNameFields, mayRepeatNames, RowNames, takesIds } from './row-names.js';

type Target = Key | LinkedRow;

/** What one reference could mean. */
interface Candidates {
  readonly byId: Target | undefined;
  readonly byName: readonly Target[];
  /** Whether it could be the name of a row that has been refused. */
  readonly isRefused: boolean;
}

/** After this many cells that were ids and none that was a name, a column's ids are no longer looked for as names. */
const ENOUGH_IDS = 1000;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** One import's lookups. */
export class ImportLinks {
  /** Kept only where rows may name each other. */
  readonly memory: ImportMemory | undefined;
  /** For each lookup, how many of its cells have been ids. It is null once one has been a name. */
  private readonly idCounts = new Map<Link, number | null>();

  constructor(
    registered: RegisteredObject,
    private readonly options: BatchPlan,
  ) {
    const { compiled } = registered;
    const nameFields = findNameFields(compiled, options.lookupBy);
    this.memory =
      nameFields && pointsToItsKind(registered) ? new ImportMemory(compiled, nameFields) : undefined;
  }

  /** Links one lookup of some rows. `siblings` are the rows that will be written with them, which they may point to. */
  async link(
    write: ObjectWrite,
    link: Link,
    rows: readonly LinkedRow[],
    siblings: readonly LinkedRow[] = [],
  ): Promise<void> {
    const lookup = {
      field: link.field.name,
      target: link.to.compiled,
      isMultiple: link.field.kind === 'references',
    };
    const cells = rows.map(({ data }) => referencesIn(lookup, data[lookup.field]));
    const references = [...new Set(cells.flat())];
    if (references.length === 0) return;
    const target = await write.run(write.forObject(link.to));
    const found = await this.findCandidates(target, link, references, siblings);
    await reserveIds(target, found, siblings);
    const candidates = new Map(references.map((reference, i) => [reference, found[i]!]));

    for (const [i, row] of rows.entries()) {
      if (cells[i]!.length === 0) continue;
      const ids = cells[i]!.map((reference) =>
        this.choose(target, link, row, reference, candidates.get(reference)!),
      );
      // Anything but a list in a field for several is left for the field's own check to refuse.
      const isList = lookup.isMultiple && Array.isArray(row.data[lookup.field]);
      row.data = { ...row.data, [lookup.field]: isList ? ids : ids[0] };
    }
  }

  private async findCandidates(
    target: ObjectWrite,
    link: Link,
    references: readonly unknown[],
    siblings: readonly LinkedRow[],
  ): Promise<Candidates[]> {
    const { compiled } = target;
    const { lookupBy, matchFields } = this.options;
    const nameFields = findNameFields(compiled, lookupBy);
    const names = new RowNames<Target>(target, nameFields);
    for (const row of siblings) names.add(row.data, row.records[0] ? keyOf(target, row.records[0]) : row);

    const asIds = takesIds(compiled, lookupBy) ? references : [];
    const stored = await findReferenced(target, [compiled.key], asIds, { lock: 'none' });
    const byId = stored.map(([record], i) =>
      record ? keyOf(target, record) : names.findById(references[i])[0],
    );
    if (!nameFields) return byId.map((id) => ({ byId: id, byName: [], isRefused: false }));

    // A natural key often has no index, so a file of ids is spared looking for them there.
    const hasShownIds = (this.idCounts.get(link) ?? 0) >= ENOUGH_IDS;
    const asNames = references.map((reference, i) =>
      byId[i] !== undefined && (hasShownIds || UUID.test(reference as string))
        ? undefined
        : asText(reference),
    );
    const named = await this.findNamed(target, nameFields, asNames);
    const memory = link.from === link.to ? this.memory : undefined;
    const isUnique = areUnique(compiled, nameFields);
    const mayRepeat = mayRepeatNames(compiled, nameFields, matchFields);
    const givenNames = siblings.filter(
      ({ records, data }) => records[0] && nameFields.every((name) => name in data),
    );
    const renamed = new Set<Target>(givenNames.map(({ records }) => keyOf(target, records[0]!)));

    return asNames.map((name, i) => {
      const rows = names.findByName(name);
      // A record that gives up its name in this round leaves it to the row that takes it.
      const holders = named[i]!.map((record) => keyOf(target, record)).filter(
        (id) => rows.length === 0 || rows.includes(id) || !renamed.has(id),
      );
      // Only one row can take a unique name, and none if a record keeps it. Records all count, since their table may lack the index.
      const takers = isUnique ? rows.slice(0, holders.length > 0 ? 0 : 1) : rows;
      const byName = [...new Set([...holders, ...takers])];
      const isRefused = (mayRepeat || byName.length === 0) && memory?.isRefusedName(name) === true;
      const id = byId[i];
      const isCoincidence =
        (byName.length > 0 || isRefused) &&
        !(id instanceof LinkedRow) &&
        id !== undefined &&
        memory?.isMadeId(id);
      return { byId: isCoincidence ? undefined : id, byName, isRefused };
    });
  }

  private async findNamed(
    target: ObjectWrite,
    nameFields: readonly string[],
    references: readonly unknown[],
  ): Promise<Row[][]> {
    const found = await findReferenced(target, nameFields, references, { lock: 'none' });
    const { mayRead } = this.options;
    if (!mayRead || found.every((records) => records.length === 0)) return found;
    const wholes = (await target.complete(found.flat())).values();
    return target.runCallbacks(async () => {
      const readable: Row[][] = [];
      for (const records of found) {
        const kept: Row[] = [];
        for (const record of records) {
          if (await mayRead(target.compiled.object, wholes.next().value!)) kept.push(record);
        }
        readable.push(kept);
      }
      return readable;
    });
  }

  /** What to put in a row's lookup for one reference. One that names nothing is left to be refused as any such id is. */
  private choose(
    target: ObjectWrite,
    link: Link,
    row: LinkedRow,
    reference: unknown,
    { byId, byName, isRefused }: Candidates,
  ): unknown {
    const count = this.idCounts.get(link);
    if (byName.length > 0 || isRefused) this.idCounts.set(link, null);
    else if (byId !== undefined && count !== null) this.idCounts.set(link, (count ?? 0) + 1);

    const chosen = byId ?? byName[0];
    if (byName.some((other) => other !== chosen)) {
      row.problems.push(ambiguous(link, reference, byId !== undefined));
    } else if (isRefused && (byId === undefined || byName.length === 0)) {
      row.problems.push(
        byId === undefined ? targetIsRefused({ link, reference }) : ambiguous(link, reference, true),
      );
    } else if (chosen === undefined) {
      const couldBeId =
        takesIds(target.compiled, this.options.lookupBy) &&
        typeof reference !== 'object' &&
        target.table.toKey(String(reference)) !== undefined;
      if (!couldBeId) row.problems.push(missingTarget(link, [reference].flat().map(String).join(' + ')));
    } else if (chosen instanceof LinkedRow) {
      row.targets.push({ link, reference, row: chosen });
      return chosen.id ?? chosen;
    }
    return chosen ?? reference;
  }
}

const keyOf = ({ compiled }: ObjectWrite, record: Row): Key => record[compiled.key] as Key;

/**
 * Settles the ids of the new rows that are pointed to, so that they can be written with the rows that point to them.
 * That is safe only where those rows would be refused if it were, so not for an id that another record has or will have.
 */
async function reserveIds(
  write: ObjectWrite,
  found: readonly Candidates[],
  siblings: readonly LinkedRow[],
): Promise<void> {
  const { key, object } = write.compiled;
  const isNew = (target: Target | undefined): target is LinkedRow => target instanceof LinkedRow;
  const byId = found.map((each) => each.byId).filter(isNew);
  const byName = object.enforce === 'report' ? [] : found.flatMap((each) => each.byName).filter(isNew);
  const names = new RowNames<LinkedRow>(write, undefined);
  for (const row of byName.length > 0 ? siblings : []) names.add(row.data, row);
  const holders = await findReferenced(
    write,
    [key],
    byName.map(({ data }) => data[key]),
    { lock: 'none' },
  );
  const unrivalled = byName.filter(
    ({ data }, i) => holders[i]!.length === 0 && names.findById(data[key]).length <= 1,
  );
  for (const row of [...byId, ...unrivalled]) {
    row.id ??= reserveKey(write, row.data);
    if (row.id !== undefined) row.data = { ...row.data, [key]: row.id };
  }
}

function ambiguous({ field, to }: Link, reference: unknown, isId: boolean): Problem {
  const names = findNameFields(to.compiled, undefined)!.join(' + ');
  const reason = isId
    ? `the id of one ${to.name} and the ${names} of another. Pass --lookup-by id or --lookup-by natural-key.`
    : `the ${names} of several ${to.name} records. Write the id of the one that is meant.`;
  const message = `${field.name} holds ${showReference(reference)}, which is ${reason}`;
  return { field: field.name, code: 'ambiguous_reference', message };
}
