// Puts ids into the lookups of an import's rows, whose cells may hold natural keys.
import { missingTarget } from '../pipeline/lookups.js';
import type { ObjectWrite } from '../pipeline/object-write.js';
import type { Link, RegisteredObject } from '../pipeline/registered-object.js';
import { findReferenced, reserveKey } from '../records/references.js';
import { referencesIn, showReference, type Lookup } from '../rules/natural-keys.js';
import type { Problem } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import type { Key, Row } from '../schema/row.js';
import { areUnique, asText, findNameFields, RowNames, takesIds, type LookupBy } from './row-names.js';

export interface LinkOptions {
  /** What a lookup's cells hold. By default each may hold an id or a natural key, and one that is both is refused. */
  readonly lookupBy?: LookupBy;
  /** Says whether a stored record may be found by its natural key. One that may not is taken not to have it. */
  readonly mayRead?: (object: CheckedObject, record: Row) => boolean | PromiseLike<boolean>;
}

/** A row on its way to being written. */
export class LinkedRow {
  readonly problems: Problem[] = [];
  /** The new rows of its round that it points to. Where one has no id yet, `data` holds that row in place of it. */
  readonly targets: { readonly link: Link; readonly reference: unknown; readonly row: LinkedRow }[] = [];
  /** Its record's id, once that is known. */
  id: Key | undefined;

  constructor(
    /** Its place in the batch. */
    readonly index: number,
    public data: Row,
    /** The stored records that it matches. */
    readonly records: readonly Row[] = [],
  ) {}
}

type Target = Key | LinkedRow;

/** What one reference could mean. */
interface Candidates {
  readonly byId: Target | undefined;
  readonly byName: readonly Target[];
}

/** After this many cells that were ids and none that was a name, a column's ids are no longer looked for as names. */
const ENOUGH_IDS = 1000;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

const toLookup = ({ field, to }: Link): Lookup => ({
  field: field.name,
  target: to.compiled,
  isMultiple: field.kind === 'references',
});

export const listLookups = ({ lookups }: RegisteredObject): Lookup[] => lookups.map(toLookup);

/** One import's lookups. */
export class ImportLinks {
  /** For each lookup, how many of its cells have been ids. It is null once one has been a name. */
  private readonly idCounts = new Map<Link, number | null>();

  constructor(private readonly options: LinkOptions) {}

  /** Links one lookup of some rows. `siblings` are the rows that will be written with them, which they may point to. */
  async link(
    write: ObjectWrite,
    link: Link,
    rows: readonly LinkedRow[],
    siblings: readonly LinkedRow[] = [],
  ): Promise<void> {
    const lookup = toLookup(link);
    const cells = rows.map(({ data }) => referencesIn(lookup, data[lookup.field]));
    const references = [...new Set(cells.flat())];
    if (references.length === 0) return;
    const target = await write.forObject(link.to);
    const found = await this.findCandidates(target, link, references, siblings);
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
    const { lookupBy } = this.options;
    const nameFields = findNameFields(compiled, lookupBy);
    const names = new RowNames<Target>(target, nameFields);
    for (const row of siblings)
      names.add(row.data, (row.records[0]?.[compiled.key] as Key | undefined) ?? row);
    const toIds = (records: readonly Row[]): Key[] => records.map((record) => record[compiled.key] as Key);

    const asIds = takesIds(compiled, lookupBy) ? references : [];
    const stored = await findReferenced(target, [compiled.key], asIds, { lock: 'none' });
    const byId = asIds.map((reference, i) => toIds(stored[i]!)[0] ?? names.findById(reference)[0]);

    // A natural key often has no index, so a file of ids is spared looking for them there.
    const holdsIds = (this.idCounts.get(link) ?? 0) >= ENOUGH_IDS;
    const asNames = references.map((reference, i) =>
      byId[i] !== undefined && (holdsIds || UUID.test(reference as string)) ? undefined : asText(reference),
    );
    const named = nameFields ? await this.findNamed(target, nameFields, asNames) : [];
    const isUnique = nameFields !== undefined && areUnique(compiled, nameFields);
    return asNames.map((name, i) => {
      const ids = toIds(named[i] ?? []);
      // A new row with a stored record's unique name is going to be refused.
      const others =
        isUnique && ids.length > 0 ? [] : names.findByName(name).slice(0, isUnique ? 1 : undefined);
      return { byId: byId[i], byName: [...new Set([...ids, ...others])] };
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
    return target.runCallbacks(async () => {
      const readable: Row[][] = [];
      for (const records of found) {
        const kept: Row[] = [];
        for (const record of records) if (await mayRead(target.compiled.object, record)) kept.push(record);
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
    { byId, byName }: Candidates,
  ): unknown {
    const count = this.idCounts.get(link);
    if (byName.length > 0) this.idCounts.set(link, null);
    else if (byId !== undefined && count !== null) this.idCounts.set(link, (count ?? 0) + 1);

    const chosen = byId ?? byName[0];
    if (byName.some((other) => other !== chosen)) {
      row.problems.push(ambiguous(link, reference, byId !== undefined));
    } else if (chosen === undefined) {
      const couldBeId =
        takesIds(target.compiled, this.options.lookupBy) &&
        typeof reference !== 'object' &&
        target.table.toKey(String(reference)) !== undefined;
      if (!couldBeId) row.problems.push(missing(link, reference));
    } else if (chosen instanceof LinkedRow) {
      row.targets.push({ link, reference, row: chosen });
      chosen.id ??= reserveKey(target, chosen.data);
      if (chosen.id !== undefined) chosen.data = { ...chosen.data, [target.compiled.key]: chosen.id };
      return chosen.id ?? chosen;
    }
    return chosen ?? reference;
  }
}

function missing(link: Link, reference: unknown): Problem {
  return missingTarget(link, [reference].flat().map(String).join(' + '));
}

function ambiguous({ field, to }: Link, reference: unknown, isId: boolean): Problem {
  const names = findNameFields(to.compiled, undefined)!.join(' + ');
  const reason = isId
    ? `the id of one ${to.name} and the ${names} of another. Pass --lookup-by id or --lookup-by natural-key.`
    : `the ${names} of several ${to.name} records. Write the id of the one that is meant.`;
  const message = `${field.name} holds ${showReference(reference)}, which is ${reason}`;
  return { field: field.name, code: 'ambiguous_reference', message };
}
