import type { Problem } from '../schema/errors.js';
import type { Key } from '../schema/row.js';
import type { JobRow, RowResult } from '../system/import-jobs.js';
import type { SourceRow } from './import-source.js';

const MOST_RESULTS = 1000;
/** A field's name and a message may quote a row, and the results are stored again and again. */
const LONGEST = { field: 100, error: 1000 };

const shorten = (text: string, most: number): string =>
  text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;

/** What has become of the rows of one batch. */
export class BatchResults {
  /** One for each row, in the batch's order. */
  readonly list: RowResult[] = [];
  /** A row that is refused may be tried again, so only its last problems count. */
  readonly problems = new Map<number, readonly Problem[]>();

  constructor(private readonly rows: readonly SourceRow[]) {}

  report(index: number, result: Omit<RowResult, 'row' | 'line'>): void {
    const { number: row, read } = this.rows[index]!;
    this.list[index] = read.line === undefined ? { row, ...result } : { row, line: read.line, ...result };
    if (result.ok) this.problems.delete(index);
  }

  refuse(index: number, problems: readonly Problem[], id?: Key): void {
    this.problems.set(index, problems);
    const field = shorten(problems[0]!.field, LONGEST.field);
    const error = shorten(problems.map(({ message }) => message).join(' '), LONGEST.error);
    const result = { ok: false, action: 'failed', field, code: problems[0]!.code, error } as const;
    this.report(index, id === undefined ? result : { ...result, id });
  }
}

/** A job with one more batch counted. Its `results` are the same list as before unless they have changed. */
export function withBatch(job: JobRow, results: readonly RowResult[]): JobRow {
  const counts = { ...job.counts, total: job.counts.total + results.length };
  for (const { action } of results) counts[action === 'failed' ? 'errors' : action]++;
  const hasFailuresToList = counts.errors > job.counts.errors && job.counts.errors < MOST_RESULTS;
  if (job.results.length === MOST_RESULTS && !hasFailuresToList) return { ...job, counts };
  const failuresFirst = [...job.results, ...results].sort(
    (a, b) => Number(a.ok) - Number(b.ok) || a.row - b.row,
  );
  return { ...job, counts, results: failuresFirst.slice(0, MOST_RESULTS) };
}
