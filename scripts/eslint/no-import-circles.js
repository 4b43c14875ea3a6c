import { readFileSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { findImports, importRule } from './imports.js';

const known = new Map();

/** An editor keeps one ESLint running, so a file is read again once it has changed. */
function listTargets(file) {
  const changedAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  if (changedAt === undefined) return [];
  if (known.get(file)?.changedAt !== changedAt) {
    const imports = findImports(file, readFileSync(file, 'utf8'));
    known.set(file, { changedAt, targets: imports.map(({ target }) => target) });
  }
  return known.get(file).targets;
}

/** The shortest chain of imports from one file to another, if there is one. */
function findChain(start, end) {
  // A loop over a Map also visits the entries that are added meanwhile, which makes this a breadth-first search.
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === end) return chain;
    for (const target of listTargets(file)) {
      if (!chains.has(target)) chains.set(target, [...chain, target]);
    }
  }
  return undefined;
}

export const noImportCircles = importRule(({ filename, cwd }, target) => {
  const chain = findChain(target, filename);
  if (!chain) return undefined;
  const names = [filename, ...chain].map((file) => relative(cwd, file).replaceAll('\\', '/'));
  return `This import closes a circle: ${names.join(' → ')}.`;
});
