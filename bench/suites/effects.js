import { freshDatabase } from '../support/databases.js';
import { interleave, printTable, startSide } from '../support/measure.js';

export default async function effects(databases) {
  if (!databases.includes('postgres')) return;
  const sides = await Promise.all(
    ['writegate', 'graphile', 'batched'].map(async (name) =>
      startSide('effects', name, await freshDatabase('postgres')),
    ),
  );
  const rates = await interleave(sides, 5, (side) => side.ask('rate', 10_000));
  const waits = await interleave(sides, 3, (side) => side.ask('wait', 50));
  await Promise.all(sides.map((side) => side.stop()));
  const ratio = rates[0] / rates[1];
  printTable(
    'Effects on postgres, 10 at once',
    ['', 'Writegate', 'graphile-worker', 'batched', '× its default', 'target'],
    [
      ['jobs a second', ...rates, ratio, `2${ratio < 2 ? ' (missed)' : ''}`],
      [
        'ms from the write to its handler',
        ...waits,
        undefined,
        `under 10${waits[0] >= 10 ? ' (missed)' : ''}`,
      ],
    ],
  );
}
