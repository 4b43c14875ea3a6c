import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineEffect } from '../../dist/lib/index.js';
import { scratchFolder } from '../support/databases.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** One process of the CLI for all rows, its start included. */
export default function commands({
  config,
  name,
  count,
  rows,
  edited,
  unique,
  open,
  filled,
  stored,
  moved,
  gone,
}) {
  /** Writes a project, and gives the function that runs a command in it. */
  function project(records = rows, effects = '') {
    const cwd = scratchFolder();
    const settings = JSON.stringify({ database: config, objects: [unique.object], seeds: ['seed.json'] });
    const files = {
      'writegate.config.mjs': `import { defineEffect } from 'writegate'; export default { ...${settings}, effects: [${effects}] };`,
      'seed.json': JSON.stringify({ object: name, externalId: 'title', records }),
      'rows.csv': [Object.keys(records[0]), ...records.map(Object.values)].join('\n'),
    };
    for (const [file, text] of Object.entries(files)) writeFileSync(join(cwd, file), text);
    return (...args) =>
      JSON.parse(execFileSync(process.execPath, [CLI, ...args, '--format', 'json'], { cwd, stdio: 'pipe' }));
  }
  const after = (setUp, work, check, records) => async () => {
    await setUp(unique);
    const run = project(records);
    return [() => work(run), check];
  };

  return {
    'CLI: lint': after(open, (run) => assert.deepEqual(run('lint').findings, []), gone),
    'CLI: seed': after(open, (run) => run('seed'), stored),
    'CLI: import': after(open, (run) => run('import', name, 'rows.csv'), stored),
    'CLI: import, upserting': after(
      filled,
      (run) => run('import', name, 'rows.csv', '--mode', 'upsert', '--match', 'title'),
      moved,
      edited,
    ),
    async 'CLI: undo'() {
      const { jobId } = await (await open(unique)).imports.run(name, { rows });
      const run = project();
      return [() => run('undo', jobId), gone];
    },
    'CLI: audit': after(filled, (run) => assert.equal(run('audit').objects[0].rows, count), stored),
    async 'CLI: work'() {
      const effect = { name, on: { object: name } };
      const [engine] = await filled({ ...unique, effects: [defineEffect({ ...effect, run() {} })] });
      const run = project(rows, `defineEffect({ ...${JSON.stringify(effect)}, run() {} })`);
      const done = () => engine.runs.list({ object: name, status: 'succeeded', limit: count });
      return [() => run('work', '--once'), async () => assert.equal((await done()).length, count)];
    },
  };
}
