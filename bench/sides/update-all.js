import { createEngine } from '../../dist/lib/index.js';
import { connect } from '../support/databases.js';
import { ticket } from '../support/subject.js';

const db = await connect(JSON.parse(process.argv[2]));
const updated = await createEngine({ knex: db, objects: [ticket()] }).updateMany(
  'ticket',
  { status: 'open' },
  { status: 'working' },
);
console.log(JSON.stringify({ updated }));
await db.destroy();
