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

function byPlace(a: Finding, b: Finding): number {
  if (a.file === b.file) return (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0);
  return (a.file ?? '') < (b.file ?? '') ? -1 : 1;
}

/** Collects findings without repeats. Their lines are looked up at the end, so that each file is searched once. */
export class Findings {
  private readonly all = new Map<string, { found: Finding; locate: Origin['locate']; keys: Path }>();

  constructor(private readonly file: string | undefined) {}

  add(
    severity: Finding['severity'],
    rule: string,
    message: string,
    { file = this.file, path, locate }: Origin,
    within: Path,
    more?: Partial<Finding>,
  ): void {
    const keys = [...path, ...within];
    const place = { file: file ?? null, path: keys.reduce<string>(pathTo, ''), ...more };
    const found = finding(severity, rule, message, place);
    this.all.set(JSON.stringify(found), { found, locate, keys });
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
    return entries.map(({ found }) => found).sort(byPlace);
  }
}
