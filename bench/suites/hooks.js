import { execFileSync } from 'node:child_process';
import { interleave, printTable, startSide } from '../support/measure.js';

function importMs(specifier) {
  const script = `const start = performance.now(); await import('${specifier}'); console.log(performance.now() - start);`;
  return Number(
    execFileSync(process.execPath, ['--input-type=module', '-e', script], {
      cwd: new URL('..', import.meta.url),
    }),
  );
}

export default async function hooks() {
  const sides = await Promise.all(['writegate', 'objectstack'].map((name) => startSide('hooks', name)));
  const rows = [];
  const add = (title, ours, peer, ratio, target) =>
    rows.push([title, ours, peer, ratio, `${target}${ratio < target ? ' (missed)' : ''}`]);
  for (const operation of ['insert', 'update']) {
    const [ours, peer] = await interleave(sides, 7, (side) => side.ask(operation));
    add(`${operation} verdicts a second`, ours, peer, ours / peer, 50);
  }
  await Promise.all(sides.map((side) => side.stop()));
  const [ours, peer] = await interleave(['../dist/lib/index.js', '@objectstack/objectql'], 7, importMs);
  add('import, in ms', ours, peer, peer / ours, 4);
  printTable('With no database', ['', 'Writegate', 'ObjectStack', 'times as fast', 'target'], rows);
}
