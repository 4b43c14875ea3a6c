import type { CompiledObject } from '../rules/compile.js';
import type { Key } from '../schema/row.js';
import type { RowResult } from '../system/import-jobs.js';
import type { SourceRow } from './import-source.js';
import { toNameText } from './row-names.js';

const MOST_REFUSED_NAMES = 200_000;

/** What an import's earlier rows have come to, as far as that bears on a lookup which a later row has to its own kind. */
export class ImportMemory {
  private readonly refusedNames = new Set<string>();
  private leastMadeId = Infinity;
  private greatestMadeId = -Infinity;

  constructor(
    private readonly compiled: CompiledObject,
    private readonly nameFields: readonly string[],
  ) {}

  /** Takes the results that a batch has so far. */
  note(rows: readonly SourceRow[], results: readonly (RowResult | undefined)[]): void {
    for (const [i, { read }] of rows.entries()) {
      const { action, id } = results[i] ?? {};
      if (action === 'failed' && id === undefined && this.refusedNames.size < MOST_REFUSED_NAMES) {
        const name = toNameText(
          this.compiled,
          this.nameFields,
          this.nameFields.map((field) => read.data[field]),
        );
        if (name !== undefined) this.refusedNames.add(name);
      } else if (
        action === 'created' &&
        read.data[this.compiled.key] == null &&
        Number.isInteger(Number(id))
      ) {
        this.leastMadeId = Math.min(this.leastMadeId, Number(id));
        this.greatestMadeId = Math.max(this.greatestMadeId, Number(id));
      }
    }
  }

  /** Whether a row that would have made a record of this name has been refused. */
  isRefusedName(reference: unknown): boolean {
    if (this.refusedNames.size === 0) return false;
    return this.refusedNames.has(toNameText(this.compiled, this.nameFields, [reference].flat())!);
  }

  /** Whether the database has made an id during this import, so that whoever wrote the file could not know it. */
  isMadeId(id: Key): boolean {
    return Number(id) >= this.leastMadeId && Number(id) <= this.greatestMadeId;
  }
}
