import { fork } from 'node:child_process';
import { once } from 'node:events';

export const range = (count, start = 0) => Array.from({ length: count }, (_, i) => start + i);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function millisecondsOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const figure = (value) =>
  value >= 100 ? Math.round(value).toLocaleString('en') : value.toPrecision(value >= 10 ? 3 : 2);

/** Prints a Markdown table. */
export function printTable(title, header, rows) {
  const text = [header, ...rows].map((row) =>
    row.map((cell) => (typeof cell === 'number' ? figure(cell) : (cell ?? ''))),
  );
  const widths = header.map((_, i) => Math.max(3, ...text.map((row) => row[i].length)));
  const line = (cells) =>
    `| ${cells.map((cell, i) => (i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))).join(' | ')} |`;
  const rule = widths.map((width, i) => '-'.repeat(width - 1) + (i === 0 ? '-' : ':'));
  console.log(['', `### ${title}`, '', ...[text[0], rule, ...text.slice(1)].map(line)].join('\n'));
}

/** Starts one side in a process of its own, so that no library's hooks or garbage slow another. */
export async function startSide(file, ...args) {
  const child = fork(new URL(`../sides/${file}.js`, import.meta.url), [JSON.stringify(args)]);
  const died = once(child, 'exit').then(() => undefined);
  const answer = async () =>
    (await Promise.race([once(child, 'message'), died]))?.[0] ??
    Promise.reject(new Error(`${file} ${args[0]} failed.`));
  await answer();
  return { ask: (...question) => (child.send(question), answer()), stop: () => (child.disconnect(), died) };
}

/** The other end of `startSide`. */
export async function serveSide(setUp) {
  const answer = await setUp(...JSON.parse(process.argv[2]));
  process.on('message', async (question) => process.send(await answer(...question)));
  process.on('disconnect', () => process.exit());
  process.send('ready');
}

/** Asks each side in turn, round after round, and gives each one's median. The first round is a warm-up. */
export async function interleave(sides, rounds, measure) {
  const results = sides.map(() => []);
  for (const round of range(rounds + 1)) {
    for (const i of range(sides.length, round).map((turn) => turn % sides.length))
      results[i].push(await measure(sides[i]));
  }
  return results.map((values) => median(values.slice(1)));
}
