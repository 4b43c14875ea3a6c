import { freshDatabase } from '../support/databases.js';
import { interleave, printTable, startSide } from '../support/measure.js';

const CASES = [
  ['insert', 'insert', 2000, { sqlite: 3.5, postgres: 2.5 }],
  ['update', 'update', 2000, { sqlite: 4.5, postgres: 2.5 }],
  ['insert 10,000', 'insertMany', 10_000, { sqlite: 15, postgres: 9 }],
  ['update 10,000 by filter', 'updateMany', 10_000, { sqlite: 25, postgres: 7 }],
  ['update through the guarded knex', 'guarded', 2000, { sqlite: 2.5, postgres: 2 }],
];

/** `against` is another commit's build, which takes its turns as one more side. */
export default async function writes(databases, against) {
  for (const database of databases.filter((name) => name in CASES[0][3])) {
    const rows = [];
    for (const [title, operation, count, targets] of CASES) {
      const sides = await Promise.all(
        ['writegate', 'objectstack', 'knex'].map(async (name) =>
          startSide('writes', name, await freshDatabase(database)),
        ),
      );
      if (against)
        sides.push(await startSide('writes', 'writegate', await freshDatabase(database), against.library));
      const [ours, peer, unchecked, other] = await interleave(sides, 7, (side) => side.ask(operation, count));
      await Promise.all(sides.map((side) => side.stop()));
      rows.push([
        title,
        ours,
        peer,
        unchecked,
        ours / peer,
        `${targets[database]}${ours / peer < targets[database] ? ' (missed)' : ''}`,
        ours / unchecked,
        ...(against ? [other, (ours / other).toFixed(2)] : []),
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
        ...(against ? [against.hash, `× ${against.hash}`] : []),
      ],
      rows,
    );
  }
}
