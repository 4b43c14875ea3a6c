import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { scratchFolder } from './databases.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

function resolveCommit(ref) {
  try {
    return run(ROOT, 'git', 'rev-parse', '--verify', '--quiet', '--short', `${ref}^{commit}`);
  } catch (cause) {
    throw new Error(`--against must name a commit of this repository, and "${ref}" does not.`, { cause });
  }
}

/**
 * Builds a commit in a temporary folder, and gives its short hash and the URL of its library.
 * It uses this checkout's dependencies, so that only Writegate's own code differs between the two sides.
 */
export function buildCommit(ref) {
  const hash = resolveCommit(ref);
  const folder = scratchFolder();
  run(ROOT, 'git', 'archive', '--output', join(folder, 'source.tar'), hash);
  run(folder, 'tar', '-xf', 'source.tar');
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  run(folder, process.execPath, 'scripts/build.js');
  return { hash, library: pathToFileURL(join(folder, 'dist/lib/index.js')).href };
}
