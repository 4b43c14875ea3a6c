import { createEngine } from '../../dist/lib/index.js';
import { connect } from '../support/databases.js';
import { ticket } from '../support/subject.js';

const db = await connect(JSON.parse(process.argv[2]));
const engine = createEngine({ knex: db, objects: [ticket()] });
const writes = {
  updateMany: () => engine.updateMany('ticket', { status: 'open' }, { status: 'working' }),
  'guarded update': () => engine.guard()('ticket').where({ status: 'working' }).update({ status: 'open' }),
  'guarded delete': () => engine.guard()('ticket').where({ status: 'open' }).del(),
};
console.log(await writes[process.argv[3]]().then(String));
await db.destroy();
