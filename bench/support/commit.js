import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { scratchFolder } from './databases.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const COMPILER = join(ROOT, 'node_modules/@typescript/native/bin/tsc');

const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();

function resolveCommit(ref) {
  try {
    return run(ROOT, 'git', 'rev-parse', '--verify', '--quiet', '--short', `${ref}^{commit}`);
  } catch (cause) {
    throw new Error(`--against must name a commit of this repository, and "${ref}" does not.`, { cause });
  }
}

/** Installs the dependencies that a commit has and this checkout no longer does, in a folder above the commit's. */
function installDropped(folder, outer) {
  const { dependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const dropped = Object.entries(dependencies).filter(
    ([name]) => !existsSync(join(ROOT, 'node_modules', name)),
  );
  if (dropped.length === 0) return;
  run(outer, 'npm', 'install', '--prefix', outer, ...dropped.map(([name, range]) => `${name}@${range}`));
}

/**
 * Builds a commit in a temporary folder, and gives its short hash and the URL of its library.
 * It uses this checkout's dependencies, so that only Writegate's own code differs between the two sides.
 */
export function buildCommit(ref) {
  const hash = resolveCommit(ref);
  const outer = scratchFolder();
  const folder = join(outer, 'source');
  mkdirSync(folder);
  run(ROOT, 'git', 'archive', '--output', join(folder, 'source.tar'), hash);
  run(folder, 'tar', '-xf', 'source.tar');
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  installDropped(folder, outer);
  // Its types were checked against the libraries of its day, and need not fit these.
  run(folder, process.execPath, COMPILER, '-p', 'tsconfig.build.json', '--noCheck');
  return { hash, library: pathToFileURL(join(folder, 'dist/lib/index.js')).href };
}
