import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { folder, writegate } from '../support/processes.js';
import { addTickets, briefly, MOVES, ticket } from './support.js';

/** Runs a command in a new project that has triggers on, and these definitions. */
function runWith(definitions, ...args) {
  const config = `export default ${JSON.stringify({ triggers: true, ...definitions })};`;
  return writegate(args, { cwd: folder({ 'writegate.config.mjs': config }) });
}

const STUCK = { ...MOVES, review: [] };
const NO_WAY_OUT =
  'ticket has 2 rows whose status is "review", a state that has lost its last way out. Keep a move out of it until it is empty.';

onEachDatabase(
  'writegate plan',
  (db) => {
    const plan = (object, ...args) => runWith({ objects: [object] }, 'plan', '--db', db.url, ...args);

    it('exits with 0 for a harmless change of triggers, and with 1 for harm', async () => {
      await db.engine([ticket()], { triggers: true });
      await addTickets(db, ['open', 'review', 'review']);
      const harmless = await plan(ticket({ moves: { ...MOVES, closed: ['open'] } }), '--format', 'json');
      expect([harmless.code, harmless.stderr]).to.eql([0, '']);
      expect(JSON.parse(harmless.stdout).statements.some(({ sql }) => /create trigger/i.test(sql))).to.equal(
        true,
      );
      const harmful = await plan(ticket({ moves: STUCK }), '--format', 'json');
      expect([harmful.code, briefly(JSON.parse(harmful.stdout).harm)]).to.eql([1, ['no_way_out review 2']]);
    });
  },
  ({ name }) => name !== 'sqlite3',
);

onEachDatabase(
  "writegate plan's output",
  (db) => {
    const plan = (object, ...args) =>
      runWith({ objects: [object] }, 'plan', '--db', db.url, '--no-triggers', ...args);
    const titled = { title: { type: 'text', required: true } };

    it('gives the statements, the changes and the harm as text', async () => {
      await db.engine([ticket()]);
      await addTickets(db, ['open', 'review', 'review']);
      expect((await plan(ticket())).stdout).to.equal(
        'migrate has nothing to run.\n\nticket: 3 rows. No state or move has changed.\n\nNo harm.\n',
      );
      const { stdout } = await plan(
        ticket({ moves: STUCK, fields: { ...titled, due: { type: 'date' } } }),
        '--limit',
        '1',
      );
      const [statements, ...rest] = stdout.split('\n\n');
      expect(statements).to.match(
        /^migrate would run:\n {2}-- On ticket, this .*\n {2}alter table .ticket. add column .due/,
      );
      expect(rest.map((section) => section.split('\n'))).to.eql([
        [
          'ticket: 3 rows',
          '  status:',
          '    move removed  review -> closed  2 rows',
          '    ```mermaid',
          '    stateDiagram-v2',
          '      open --> review',
          '      open --> closed',
          '      review --> closed : removed',
          '    ```',
        ],
        [
          'Harm:',
          `  ${NO_WAY_OUT}`,
          '  ticket has 3 rows that its rules would refuse. Correct the rows first, or loosen the rules.',
          '    t0: title is required.',
          '    2 more are not listed. Pass --limit.',
          '',
        ],
      ]);
    });

    it('gives GitHub one line for each annotation, whatever a row holds', async () => {
      await db.engine([ticket()]);
      await db.knex('ticket').insert({ id: '100%\n::warning::', status: 'open' });
      await addTickets(db, ['review', 'review']);
      const { code, stdout } = await plan(ticket({ moves: STUCK, fields: titled }), '--format', 'github');
      const lines = stdout.trimEnd().split('\n');
      expect([code, lines[0]]).to.eql([1, `::error title=no_way_out::${NO_WAY_OUT}`]);
      expect(lines.map((line) => line.split('::')[1])).to.eql([
        'error title=no_way_out',
        'error title=rows_refused',
        'notice title=migrate would run',
        'notice title=ticket.status',
      ]);
      expect(lines[1]).to.include('%0A  "100%25\\n::warning::": title is required.');
    });

    it('says when no earlier definitions are recorded', async () => {
      await db.knex.raw('create table ticket (id text primary key, status text)');
      const { code, stdout } = await plan(ticket());
      expect([code, stdout.includes('ticket: 0 rows. No earlier definitions are recorded')]).to.eql([
        0,
        true,
      ]);
    });

    it('plans for a SQLite file that is not there, and does not create it', async () => {
      const file = join(folder(), 'new.sqlite');
      const { code, stdout } = await runWith({ objects: [ticket()] }, 'plan', '--db', file);
      expect([code, stdout.includes('Its table does not exist yet.'), existsSync(file)]).to.eql([
        0,
        true,
        false,
      ]);
    });

    it("lets audit run before a lifecycle's columns exist, and list the rows that differ from their history", async () => {
      const engine = await db.engine([ticket()]);
      await engine.insert('ticket', { id: 'a', status: 'open' });
      await db.knex('ticket').update({ status: 'review' });
      const config = `export default { objects: [], lifecycles: [{
        name: 'tickets', object: ${JSON.stringify(ticket())}, initial: 'open', states: ['open', 'review', 'closed'],
        transitions: { submit: { from: 'open', to: 'review' }, close: { from: 'review', to: 'closed' } },
        triggers: { late: { transition: 'close', when: ['review'], after: () => 1000 } },
      }] };`;
      const cwd = folder({ 'writegate.config.mjs': config });
      const { code, stdout } = await writegate(['audit', '--db', db.url], { cwd });
      expect([code, ...stdout.trimEnd().split('\n')]).to.eql([
        0,
        'ticket: 1 row, 0 would be refused',
        '  status  review  1',
        '  Rows whose state is not the last one in their history: 1',
        '  a: status is review, but its history ends in open.',
        '  Columns that are missing were judged as null: status_changed_at, status_version. Run engine.sync() or `writegate migrate`.',
        '  1 wait for a timer that has not started. Run `writegate migrate --arm-timers`.',
      ]);
    });
  },
  ({ name }) => name === 'better-sqlite3',
);
