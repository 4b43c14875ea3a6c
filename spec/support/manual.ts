import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes.js';

export const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

export const examplesOf = (page) =>
  [...textOf(page).matchAll(/^```(tsx?)\n([^]*?)^```/gm)].map(([, extension, code]) => ({ extension, code }));

/** What an example says that it prints, in comments that have a line to themselves. */
export const outputOf = (code) => [...code.matchAll(/^\/\/ (.*\n)/gm)].map(([, line]) => line).join('');
