import assert from 'node:assert/strict';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createEngine } from '../../dist/lib/index.js';
import { connect, freshDatabase, scratchFolder } from '../support/databases.js';
import { median, millisecondsOf, printTable, range } from '../support/measure.js';
import { rowOf, ticket } from '../support/subject.js';
import { CLI, measured } from '../support/whole-process.js';

const ALL_ROWS = fileURLToPath(new URL('../sides/all-rows.js', import.meta.url));

function writeRows(file, count, badEvery) {
  const rowAt = (i) => ({ ...rowOf(i), ...(badEvery && i % badEvery === 0 && { amount: -1 }) });
  if (file.endsWith('.json'))
    return writeFileSync(
      file,
      JSON.stringify({ object: 'ticket', externalId: 'title', records: range(count).map(rowAt) }, null, 1),
    );
  const isCsv = file.endsWith('.csv');
  const line = (row) => (isCsv ? Object.values(row).join() : `  - ${JSON.stringify(row)}`);
  writeFileSync(file, isCsv ? `${Object.keys(rowOf(0))}\n` : 'object: ticket\nexternalId: title\nrecords:\n');
  for (let start = 0; start < count; start += 10_000)
    appendFileSync(
      file,
      range(10_000, start)
        .map((i) => `${line(rowAt(i))}\n`)
        .join(''),
    );
}

async function bulk(database, cwd) {
  const rows = [];
  for (const [count, badEvery] of [[100_000], [100_000, 1000], [1_000_000]]) {
    const config = await freshDatabase(database);
    const db = await connect(config);
    await createEngine({ knex: db, objects: [ticket()] }).sync();
    await db.destroy();
    const cli = (...args) => [
      CLI,
      ...args,
      '--schema',
      'object.json',
      '--db',
      config.connection.filename ?? config.connection,
      '--format',
      'json',
    ];
    const add = (title, args, done) => {
      const { result, seconds, megabytes } = measured(cwd, ...args);
      assert.equal(done(result), count);
      rows.push([`${title}, ${count.toLocaleString('en')} rows`, count / seconds, seconds, megabytes]);
    };
    writeRows(join(cwd, 'rows.csv'), count, badEvery);
    add(
      badEvery ? 'import CSV, 1 in 1,000 bad' : 'import CSV',
      cli('import', 'ticket', 'rows.csv'),
      ({ created, errors }) => created + (badEvery ? errors : 0),
    );
    if (badEvery) continue;
    for (const write of ['updateMany', 'guarded update', 'guarded delete'])
      add(write, [ALL_ROWS, JSON.stringify(config), write], Number);
  }
  const db = await connect(await freshDatabase(database));
  await createEngine({ knex: db, objects: [ticket()] }).sync();
  const plain = range(100_000).map((i) => ({ id: String(i).padStart(36, '0'), ...rowOf(i) }));
  const seconds = (await millisecondsOf(() => db.batchInsert('ticket', plain, 500))) / 1000;
  await db.destroy();
  printTable(
    `Whole processes on ${database}`,
    ['', 'rows a second', 'seconds', 'peak MB'],
    [...rows, ['unchecked batchInsert, 100,000 rows', 100_000 / seconds, seconds, undefined]],
  );
}

function linting(cwd) {
  const rows = [];
  for (const [file, count, badEvery] of [
    ['ticket.csv', 10_000],
    ['ticket.csv', 100_000],
    ['a.json', 10_000],
    ['a.json', 100_000],
    ['a.json', 100_000, 10_000],
    ['a.yaml', 10_000],
  ]) {
    writeRows(join(cwd, file), count, badEvery);
    const { result, seconds, megabytes } = measured(
      cwd,
      CLI,
      'lint',
      file,
      '--schema',
      'object.json',
      '--format',
      'json',
    );
    assert.equal(result.findings.length, badEvery ? count / badEvery : 0);
    rows.push([
      `${count.toLocaleString('en')} records of ${file.split('.')[1]}${badEvery ? ', 10 of them bad' : ''}`,
      seconds,
      megabytes,
    ]);
  }
  measured(cwd, CLI, 'init', '--format', 'json');
  const small = range(9).map(() => measured(cwd, CLI, 'lint', '--format', 'json'));
  rows.push([
    'the project that init writes',
    median(small.map(({ seconds }) => seconds)),
    small[8].megabytes,
  ]);
  printTable('writegate lint', ['', 'seconds', 'peak MB'], rows);
}

export default async function large(databases) {
  const cwd = scratchFolder();
  const main = databases.filter((name) => name === 'sqlite' || name === 'postgres');
  writeFileSync(join(cwd, 'object.json'), JSON.stringify(ticket('ticket', { nameField: 'title' })));
  for (const database of main) await bulk(database, cwd);
  linting(cwd);
}
