import type { Document } from '../files/documents.js';
import type { Path } from '../files/json-stream.js';
import { pathTo } from '../schema/shape.js';
import { finding, type Finding } from './finding.js';

/** Where a definition or a dataset is written. */
export interface Origin {
  readonly file: string | undefined;
  readonly path: Path;
  readonly locate?: Document['locate'];
}

/** How many errors are listed, and how many warnings. One mistake can be in every record of a large seed. */
const MOST_LISTED = 10_000;

function byPlace(a: Finding, b: Finding): number {
  if (a.file === b.file) return (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0);
  return (a.file ?? '') < (b.file ?? '') ? -1 : 1;
}

/** Collects findings without repeats. Their lines are looked up at the end, so that each file is searched once. */
export class Findings {
  private readonly all = new Map<string, { found: Finding; locate: Origin['locate']; keys: Path }>();

  private readonly listed = { error: 0, warning: 0 };
  private readonly overflowing = new Set<Finding['severity']>();

  constructor(private readonly file: string | undefined) {}

  /** Whether more errors have been found than are listed, so that looking further would change nothing. */
  get hasTooManyErrors(): boolean {
    return this.overflowing.has('error');
  }

  add(
    severity: Finding['severity'],
    rule: string,
    message: string,
    { file = this.file, path, locate }: Origin,
    within: Path,
    more?: Partial<Finding>,
  ): void {
    if (this.overflowing.has(severity)) return;
    const keys = [...path, ...within];
    const place = { file: file ?? null, path: keys.reduce<string>(pathTo, ''), ...more };
    const found = finding(severity, rule, message, place);
    const text = JSON.stringify(found);
    if (this.all.has(text)) return;
    if (++this.listed[severity] > MOST_LISTED) this.overflowing.add(severity);
    else this.all.set(text, { found, locate, keys });
  }

  /** The findings with their lines and columns, in the order of their files. */
  async placed(): Promise<Finding[]> {
    const entries = [...this.all.values()];
    for (const locate of new Set(entries.map((entry) => entry.locate))) {
      if (!locate) continue;
      const inFile = entries.filter((entry) => entry.locate === locate);
      const positions = await locate(inFile.map(({ keys }) => keys));
      for (const [i, position] of positions.entries()) Object.assign(inFile[i]!.found, position);
    }
    const notes = [...this.overflowing].map((severity) =>
      finding(severity, 'too-many-findings', `Only the first 10,000 ${severity}s are listed.`, {
        file: this.file ?? null,
      }),
    );
    return [...entries.map(({ found }) => found).sort(byPlace), ...notes];
  }
}
