// `npm start`: makes the example database, shows an accepted and a refused write, and serves the console.
import { createJiti } from 'jiti';
import knex from 'knex';
import * as writegate from 'writegate';
import { run } from '../dist/cli/program.js';

const database = process.env.WRITEGATE_DB ?? 'schemas/example.sqlite';
const cli = async (command) => {
  const code = await run([command, '--db', database]);
  if (code !== 0) process.exit(code);
};

console.log(`Loading the examples into ${database}`);
await cli('seed');

const { PurchaseRequest } = await createJiti(import.meta.url, { virtualModules: { writegate } }).import(
  '../schemas/purchase-request.ts',
);
const db = knex({ client: 'better-sqlite3', connection: { filename: database }, useNullAsDefault: true });
const engine = writegate.createEngine({ knex: db, objects: [PurchaseRequest] });
const { id } = await engine.insert('purchase_request', {
  name: `Laptop ${new Date().toISOString()}`,
  amount: 1400,
});
for (const status of ['submitted', 'ordered']) {
  const verdict = await engine.update('purchase_request', id, { status }).then(
    () => 'accepted',
    (error) => `refused: ${error.fields[0].message}`,
  );
  console.log(`\nMoving a purchase request to "${status}" is ${verdict}`);
}
await engine.delete('purchase_request', id);
await db.destroy();

console.log();
await cli('serve');
