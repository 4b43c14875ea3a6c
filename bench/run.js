// `npm run bench [-- suite… database… --against=REF]`. docs/benchmarks.md describes the method.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { buildCommit } from './support/commit.js';
import { DATABASES, dropAll } from './support/databases.js';

const SUITES = [
  'writes',
  'paths',
  'hooks',
  'effects',
  'wide',
  'large',
  'plan',
  'history',
  'lists',
  'queue',
  'documents',
  'drivers',
];
const here = new URL('.', import.meta.url);
const { values: options, positionals: args } = parseArgs({
  options: { against: { type: 'string' } },
  allowPositionals: true,
});
const unknown = args.find((arg) => !SUITES.includes(arg) && !(arg in DATABASES));
if (unknown)
  throw new Error(`${unknown} is not one of: ${[...SUITES, ...Object.keys(DATABASES)].join(', ')}.`);
const chosen = (names) =>
  names.some((name) => args.includes(name)) ? names.filter((name) => args.includes(name)) : names;
if (options.against !== undefined && !chosen(SUITES).includes('writes'))
  throw new Error('--against applies to the writes suite alone.');

if (!existsSync(new URL('node_modules/.package-lock.json', here)))
  execSync('npm ci', { cwd: here, stdio: ['ignore', 2, 2] });
console.log(
  `Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`,
);
const databases = chosen(Object.keys(DATABASES)).filter((name) => {
  const { variable } = DATABASES[name];
  if (variable && !process.env[variable]) console.log(`SKIPPED: ${name}. Set ${variable} to its URL.`);
  return !variable || process.env[variable];
});

try {
  const against = options.against === undefined ? undefined : buildCommit(options.against);
  for (const suite of chosen(SUITES))
    await (await import(`./suites/${suite}.js`)).default(databases, against);
} finally {
  await dropAll();
}
