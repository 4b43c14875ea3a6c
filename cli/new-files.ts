// Writes a set of new files, all or none.
import { existsSync, mkdirSync, openSync, closeSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { invalidConfig } from './project.js';

export function writeNewFiles(files: ReadonlyMap<string, string>): void {
  const taken = [...files.keys()].filter(existsSync);
  if (taken.length > 0)
    throw invalidConfig(`Nothing was written, since these exist already: ${taken.join(', ')}.`);
  const made: string[] = [];
  try {
    for (const [file, text] of files) {
      const folder = mkdirSync(dirname(file), { recursive: true });
      if (folder !== undefined) made.push(folder);
      // This fails on whatever has the name, even a link to nothing. So only files of our own are ever removed.
      closeSync(openSync(file, 'wx'));
      made.push(file);
      writeFileSync(file, text);
    }
  } catch (error) {
    for (const path of made) rmSync(path, { recursive: true, force: true });
    throw invalidConfig(`Nothing was written: ${(error as Error).message}.`);
  }
}
