// Builds dist/, unless nothing has changed since the last build.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const within = (folder) => [
  folder,
  ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
];
const sources = [
  ...['lib', 'cli', 'scripts'].flatMap(within),
  'package.json',
  'tsconfig.json',
  'tsconfig.build.json',
];
const builtAt = changedAt('dist/seed.schema.json');

if (sources.some((path) => changedAt(path) >= builtAt)) {
  rmSync('dist', { recursive: true, force: true });
  const tsc = fileURLToPath(new URL('bin/tsc', import.meta.resolve('@typescript/native/package.json')));
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.build.json'], { stdio: ['ignore', 2, 2] });
  chmodSync('dist/cli/main.js', 0o755);

  const { build } = await import('esbuild');
  await build({
    entryPoints: [
      { in: 'lib/console/main.tsx', out: 'console' },
      'lib/console/console.css',
      'lib/console/index.html',
    ],
    outdir: 'dist/console',
    loader: { '.html': 'copy' },
    format: 'esm',
    bundle: true,
    minify: true,
  });

  const { JSON_SCHEMAS } = await import('../dist/lib/lint/json-schemas.js');
  for (const name of ['object', 'seed'])
    writeFileSync(`dist/${name}.schema.json`, JSON.stringify(JSON_SCHEMAS[name], null, 2));
}
