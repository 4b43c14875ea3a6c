import { freshDatabase } from '../support/databases.js';
import { printTable, startSide } from '../support/measure.js';

const GROUPS = {
  single: ['One call for each row', 200],
  batches: ['One call for all rows', 3000],
  commands: ['One process for all rows', 2000],
};

/** Every feature through each interface, at a usual size and at ten times that, on shapes that nothing was tuned to. */
export default async function wide(databases) {
  for (const [group, [heading, size]] of Object.entries(GROUPS)) {
    const rows = new Map();
    for (const database of databases) {
      const side = await startSide('wide', database, await freshDatabase(database));
      for (const title of await side.ask(group)) {
        await side.ask(group, title, size);
        rows.set(title, [
          ...(rows.get(title) ?? []),
          await side.ask(group, title, size),
          await side.ask(group, title, 10 * size),
        ]);
      }
      await side.stop();
    }
    const header = databases.flatMap((database) => [database, '×10']);
    printTable(
      `${heading}: rows a second, at ${size.toLocaleString('en')} rows and at ten times that`,
      ['', ...header],
      [...rows].map((row) => row.flat()),
    );
  }
}
