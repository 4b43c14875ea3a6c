import knex from 'knex';
import { createEngine } from 'writegate';

const { config, objects, lifecycles } = JSON.parse(process.argv[2]);
const db = knex(config);
const engine = createEngine({ knex: db, objects, lifecycles, logger: { warn() {} } });

process.on('message', ({ method, args, inTransaction }) => {
  const call = () => method.split('.').reduce((owner, name) => owner[name], engine)(...args);
  (inTransaction ? engine.transaction(call) : call()).then(
    (result) => process.send({ result }),
    (error) => process.send({ error: { ...error, message: error.message } }),
  );
});
process.on('disconnect', () => db.destroy());
process.send('ready');
