import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createEngine } from '../../dist/lib/index.js';
import { connect, freshDatabase, scratchFolder } from '../support/databases.js';
import { printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';
import { CLI, measured } from '../support/whole-process.js';

const ROWS = 1_000_000;
const BATCH = 10_000;

/** It has a new column, a new rule that refuses every other row, and no way out of the state that all rows are in. */
function changedTicket() {
  const changed = ticket('ticket', {
    fields: { owner: { type: 'text' } },
    validations: [{ type: 'script', name: 'owned', condition: 'record.urgent && isBlank(record.owner)' }],
  });
  changed.validations[0].transitions.open = [];
  return changed;
}

async function fillDatabase(database) {
  const config = await freshDatabase(database);
  const db = await connect(config);
  const engine = createEngine({ knex: db, objects: [ticket()] });
  await engine.sync();
  for (let start = 0; start < ROWS; start += BATCH) {
    await engine.insertMany(
      'ticket',
      range(BATCH, start).map((i) => rowOf(i)),
    );
  }
  await db.destroy();
  return config.connection.filename ?? config.connection;
}

export default async function plan(databases) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'same.json'), JSON.stringify(ticket()));
  writeFileSync(join(cwd, 'changed.json'), JSON.stringify(changedTicket()));
  // The CLI opens a SQLite file with better-sqlite3.
  for (const database of databases.filter((name) => name !== 'sqlite3')) {
    const url = await fillDatabase(database);
    const measure = (title, command, schema, check) => {
      const { result, seconds, megabytes } = measured(
        cwd,
        CLI,
        command,
        '--schema',
        schema,
        '--db',
        url,
        '--format',
        'json',
      );
      assert.equal(result.objects[0].rows, ROWS);
      check(result);
      return [title, seconds, megabytes];
    };
    const finds =
      (counts) =>
      ({ harm }) =>
        assert.deepEqual(
          harm.map(({ count }) => count),
          counts,
        );
    printTable(
      `A million rows on ${database}`,
      ['', 'seconds', 'peak MB'],
      [
        measure('plan, with no change', 'plan', 'same.json', finds([])),
        measure('plan, with harm to every row', 'plan', 'changed.json', finds([ROWS, ROWS / 2])),
        measure('audit', 'audit', 'same.json', ({ objects }) =>
          assert.equal(objects[0].history.mismatched, 0),
        ),
      ],
    );
  }
}
