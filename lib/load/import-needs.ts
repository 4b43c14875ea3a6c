// Works out which of an import's rows must be written before which, and which must wait for a row that may yet come.
// It settles only the order. Which record a reference means is for `import-links.ts` to say, when the row is written.
import type { ObjectRead } from '../pipeline/object-read.js';
import { findReferenced } from '../records/references.js';
import type { CompiledObject } from '../rules/compile.js';
import { findLookups, keyText, referencesIn, type Lookup } from '../rules/natural-keys.js';
import { addTo } from '../schema/groups.js';
import { isBlank, type Key } from '../schema/row.js';
import type { ImportMemory } from './import-memory.js';
import type { BatchPlan } from './import-options.js';
import type { SourceRow } from './import-source.js';
import { asText, findNameFields, mayRepeatNames, RowNames, takesIds } from './row-names.js';

export interface Node {
  readonly row: SourceRow;
  /** The rows that must be written before it, or with it. */
  readonly needs: Node[];
  /** All the rows that may be for its record, in their order, if there are several. */
  repeats?: Node[];
}

export interface Needs {
  readonly nodes: Node[];
  /** The rows that point to one which has not come, or by a name that may come again. */
  readonly unready: Node[];
}

export class NeedsFinder {
  /** The object's lookups to its own kind. */
  readonly lookups: readonly Lookup[];
  private readonly nameFields: readonly string[] | undefined;
  private readonly mayRepeatNames: boolean;
  /** Whether some row has had a name that could be taken for an id which the database makes. */
  private hasNumbersForNames = false;

  constructor(
    private readonly compiled: CompiledObject,
    private readonly plan: BatchPlan,
    private readonly memory: ImportMemory | undefined,
  ) {
    this.lookups = findLookups(compiled, new Map([[compiled.object.name, compiled]]));
    this.nameFields = findNameFields(compiled, plan.lookupBy);
    this.mayRepeatNames =
      this.nameFields !== undefined && mayRepeatNames(compiled, this.nameFields, plan.matchFields);
  }

  /** With `takesNamesAsSeen`, no row waits for a second row of the name that it points to. */
  async find(read: ObjectRead, rows: readonly SourceRow[], takesNamesAsSeen: boolean): Promise<Needs> {
    const { compiled, nameFields } = this;
    const nodes = rows.map((row): Node => ({ row, needs: [] }));
    const names = new RowNames<Node>(read, nameFields);
    const pointing = new Map<unknown, Node[]>();
    for (const node of nodes) {
      const { data, problems } = node.row.read;
      names.add(data, node);
      this.hasNumbersForNames ||=
        read.table.generatesKey && /^\d+$/.test(String(data[nameFields?.[0] ?? '']));
      for (const lookup of problems ? [] : this.lookups) {
        for (const reference of referencesIn(lookup, data[lookup.field])) addTo(pointing, reference, node);
      }
    }
    this.keepRepeatsInOrder(nodes.filter(({ row }) => !row.read.problems));

    const usesIds = takesIds(compiled, this.plan.lookupBy);
    const storedIds = await findStored(read, usesIds ? [compiled.key] : undefined, [...pointing.keys()]);
    const waitsForRepeats = this.mayRepeatNames && !takesNamesAsSeen;
    const unready: Node[] = [];
    const unanswered = new Map<unknown, Node[]>();
    for (const [reference, sources] of pointing) {
      // Two rows are enough to show that a name is ambiguous, or to mend a row that was refused.
      const byId = usesIds && !storedIds.has(reference) ? names.findById(reference).slice(0, 2) : [];
      const byName = names.findByName(reference).slice(0, 2);
      const isId = storedIds.has(reference) || byId.length > 0;
      const mayBeName = this.hasNumbersForNames || this.memory?.isMadeId(reference as Key) === true;
      for (const node of sources) {
        node.needs.push(...byId);
        if (isId && !(mayBeName && node.row.read.data[compiled.key] == null)) continue;
        node.needs.push(...byName);
        if (waitsForRepeats) unready.push(node);
        else if (byName.length === 0 && !(isId && takesNamesAsSeen)) addTo(unanswered, reference, node);
      }
    }
    const storedNames = await findStored(read, nameFields, [...unanswered.keys()]);
    for (const name of storedNames) unanswered.delete(name);
    return { nodes, unready: unready.concat([...unanswered.values()].flat()) };
  }

  /** Of two rows for one record, the later must be written last. */
  private keepRepeatsInOrder(nodes: readonly Node[]): void {
    const { compiled } = this;
    const { writeMode, matchFields } = this.plan;
    const fields = writeMode === 'insert' ? [compiled.key] : matchFields;
    const byRecord = new Map<string, Node[]>();
    for (const node of nodes) {
      const values = fields.map((name) => node.row.read.data[name]);
      if (!values.some(isBlank)) addTo(byRecord, asCollated(keyText(compiled, fields, values)), node);
    }
    for (const repeats of byRecord.values()) {
      for (const [i, node] of repeats.length > 1 ? repeats.entries() : []) {
        node.repeats = repeats;
        if (i > 0) node.needs.push(repeats[i - 1]!);
      }
    }
  }
}

/** A column's collation may take for one what differs in case, in accents or in the spaces at its end. */
const asCollated = (text: string): string =>
  text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().trimEnd();

/** Those of some references that a stored record has in these fields. */
async function findStored(
  read: ObjectRead,
  fields: readonly string[] | undefined,
  references: readonly unknown[],
): Promise<Set<unknown>> {
  const found = fields ? await findReferenced(read, fields, references.map(asText), { lock: 'none' }) : [];
  return new Set(references.filter((_, i) => found[i]?.length));
}
