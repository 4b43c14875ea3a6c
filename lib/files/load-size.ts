import { FileError } from './source.js';

/** What one load's files may hold together. It is all in memory at once, and this much fits a 512 MB heap. */
export const LOAD_LIMITS = { characters: 50e6, values: 2e6, records: 150_000, datasets: 10_000 };
/** A definition takes far more memory than a record, once it is compiled. */
export const SCHEMA_LIMITS = { ...LOAD_LIMITS, values: 100_000 };
export const DEEPEST = 100;
const MOST_FIELDS = 10_000;

type Measure = keyof typeof LOAD_LIMITS;

function showLimit(measure: Measure, limit: number): string {
  if (measure === 'characters') return `${limit / 1e6} MB`;
  return `${limit >= 1e6 ? `${limit / 1e6} million` : limit.toLocaleString('en')} ${measure}`;
}

/** Counts what the files of one load hold, as they are read, and refuses the file that takes it over a limit. */
export class LoadSize {
  private readonly totals: Record<Measure, number> = { characters: 0, values: 0, records: 0, datasets: 0 };
  private firstFile: string | undefined;

  /** Once it is, every later file would be refused too. */
  isOverLimit = false;

  constructor(private readonly limits = LOAD_LIMITS) {}

  add(file: string, measure: Measure, amount: number): void {
    this.firstFile ??= file;
    this.totals[measure] += amount;
    if (this.totals[measure] <= this.limits[measure]) return;
    this.isOverLimit = true;
    const subject = file === this.firstFile ? 'it holds' : 'with the files before it, it holds';
    const reason = `${subject} over ${showLimit(measure, this.limits[measure])}. Load it in parts, or import its records.`;
    throw new FileError(file, reason);
  }

  addRecords(file: string, records: readonly unknown[]): void {
    this.add(file, 'records', records.length);
    const isTooWide = (record: unknown): boolean =>
      typeof record === 'object' && Object.keys(record ?? {}).length > MOST_FIELDS;
    if (records.some(isTooWide)) throw new FileError(file, 'a record has over 10,000 fields.');
  }

  /**
   * Counts a value and all that is in it. What occurs several times, as through a YAML alias, counts each time,
   * since each will be checked and stored. Gives the length of its texts.
   */
  addValue(file: string, value: unknown, depth = 1): number {
    this.add(file, 'values', 1);
    if (typeof value === 'string') return value.length;
    if (typeof value !== 'object' || value === null) return 0;
    // An alias inside its own anchor has no end.
    if (depth > DEEPEST) throw new FileError(file, `it is nested more than ${DEEPEST} deep.`);
    let characters = 0;
    for (const item of Object.values(value)) characters += this.addValue(file, item, depth + 1);
    return characters;
  }
}
