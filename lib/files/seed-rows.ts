import { stat } from 'node:fs/promises';
import type { CheckedObject } from '../schema/object.js';
import type { LoadSize } from './load-size.js';
import type { ReadOptions } from './options.js';
import { readRecords, type ReadRow } from './records.js';
import { FileError, fileSource } from './source.js';

type SeedRow = Pick<ReadRow, 'data' | 'problems' | 'line' | 'sheet'>;

const MOST_UNREAD = 10_000;

/** All the rows of a seed file of CSV, TSV or JSON Lines. Their cells are not kept, since a load needs only their values. */
export async function readSeedRows(
  file: string,
  object: CheckedObject,
  options: ReadOptions,
  size: LoadSize,
): Promise<SeedRow[]> {
  size.add(file, 'datasets', 1);
  size.add(file, 'characters', (await stat(file)).size);
  const rows: SeedRow[] = [];
  let unread = 0;
  for await (const batch of readRecords(object, fileSource(file), options)) {
    for (const { data, problems, line, sheet } of batch) {
      size.addRecords(file, [data]);
      size.addValue(file, data);
      rows.push({ data, problems, line, sheet });
      unread += problems?.length ?? 0;
      if (unread > MOST_UNREAD) throw explainUnread(file, rows);
    }
  }
  return rows;
}

function explainUnread(file: string, rows: readonly SeedRow[]): FileError {
  const { problems, line } = rows.find((row) => row.problems)!;
  const reason = `over 10,000 of its cells cannot be read. The first: ${problems![0]!.message}`;
  return new FileError(file, reason, { line });
}
