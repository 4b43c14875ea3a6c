import { closeSync, existsSync, ftruncateSync, openSync, realpathSync, statSync, writeSync } from 'node:fs';
import type { ReadRow } from '../lib/files/records.js';
import { RefusedRows } from '../lib/files/report.js';
import { messageOf } from '../lib/schema/errors.js';
import { invalidInput } from '../lib/schema/options.js';

function mayOverwrite(path: string, input: string): boolean {
  if (!existsSync(path)) return true;
  if (realpathSync(path) === realpathSync(input)) return false;
  return statSync(path).size === 0 || /\.(csv|tsv|txt)$/i.test(path);
}

/** The file that `import --errors` names. What it holds is kept until there is something to put in its place. */
export class RefusedRowsFile {
  private readonly rows = new RefusedRows();
  private readonly descriptor: number;
  private holdsEarlierReport: boolean;

  constructor(path: string, input: string) {
    if (!mayOverwrite(path, input))
      throw invalidInput(`--errors would overwrite ${path}, which is no earlier report.`);
    try {
      this.descriptor = openSync(path, 'a');
    } catch (error) {
      throw invalidInput(`--errors cannot be written: ${messageOf(error)}`);
    }
    // A pipe or a terminal cannot be truncated.
    this.holdsEarlierReport = statSync(path).isFile();
  }

  add(read: ReadRow, row: number, reason: string): void {
    this.dropEarlierReport();
    writeSync(this.descriptor, this.rows.text(read, row, reason));
  }

  close(): void {
    this.dropEarlierReport();
    closeSync(this.descriptor);
  }

  private dropEarlierReport(): void {
    if (this.holdsEarlierReport) ftruncateSync(this.descriptor);
    this.holdsEarlierReport = false;
  }
}
