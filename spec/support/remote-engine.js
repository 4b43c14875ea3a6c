import knex from 'knex';
import { createEngine } from 'writegate';

const { config, objects } = JSON.parse(process.argv[2]);
const db = knex(config);
const engine = createEngine({ knex: db, objects });

process.on('message', ({ method, args, inTransaction }) => {
  const call = () => engine[method](...args);
  (inTransaction ? engine.transaction(call) : call()).then(
    (result) => process.send({ result }),
    (error) => process.send({ error: { ...error, message: error.message } }),
  );
});
process.on('disconnect', () => db.destroy());
process.send('ready');
