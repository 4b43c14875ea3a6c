import { freshDatabase } from '../support/databases.js';
import { interleave, median, printTable, range, startSide } from '../support/measure.js';

const CASES = [
  ['insert', 'insert', 2000, { sqlite: 3.5, postgres: 2.5 }],
  ['update', 'update', 2000, { sqlite: 4.5, postgres: 2.5 }],
  ['insert 10,000', 'insertMany', 10_000, { sqlite: 15, postgres: 9 }],
  ['update 10,000 by filter', 'updateMany', 10_000, { sqlite: 25, postgres: 7 }],
  ['update through the guarded knex', 'guarded', 2000, { sqlite: 2.5, postgres: 2 }],
];

/**
 * This checkout's rate over another commit's. A few percent are at stake, which is less than a machine drifts
 * in a second. So the two take many short turns, and the figure is the median of the ratios of neighbouring turns.
 */
async function compare(database, operation, count, { library }) {
  const sides = [
    await startSide('writes', 'writegate', await freshDatabase(database)),
    await startSide('writes', 'writegate', await freshDatabase(database), library),
  ];
  const isOneCall = operation.endsWith('Many');
  const ratios = [];
  for (const round of range(isOneCall ? 20 : 100)) {
    const rates = [];
    for (const i of round % 2 === 0 ? [0, 1] : [1, 0])
      rates[i] = await sides[i].ask(operation, isOneCall ? count : 200);
    ratios.push(rates[0] / rates[1]);
  }
  await Promise.all(sides.map((side) => side.stop()));
  // The first fifth are a warm-up.
  return median(ratios.slice(ratios.length / 5)).toFixed(2);
}

/** `against` is another commit's build. */
export default async function writes(databases, against) {
  for (const database of databases.filter((name) => name in CASES[0][3])) {
    const rows = [];
    for (const [title, operation, count, targets] of CASES) {
      const sides = await Promise.all(
        ['writegate', 'objectstack', 'knex'].map(async (name) =>
          startSide('writes', name, await freshDatabase(database)),
        ),
      );
      const [ours, peer, unchecked] = await interleave(sides, 7, (side) => side.ask(operation, count));
      await Promise.all(sides.map((side) => side.stop()));
      rows.push([
        title,
        ours,
        peer,
        unchecked,
        ours / peer,
        `${targets[database]}${ours / peer < targets[database] ? ' (missed)' : ''}`,
        ours / unchecked,
        ...(against ? [await compare(database, operation, count, against)] : []),
      ]);
    }
    printTable(
      `Writes on ${database}, in rows a second`,
      [
        '',
        'Writegate',
        'ObjectStack',
        'knex',
        '× ObjectStack',
        'target',
        '× knex',
        ...(against ? [`× ${against.hash}`] : []),
      ],
      rows,
    );
  }
}
