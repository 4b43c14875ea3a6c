import knex from 'knex';
import { createEngine } from 'writegate';

const { config, objects } = JSON.parse(process.argv[2]);
const db = knex(config);
const engine = createEngine({ knex: db, objects });

process.on('message', ({ method, args }) => {
  engine[method](...args).then(
    (result) => process.send({ result }),
    (error) => process.send({ error: { ...error, message: error.message } }),
  );
});
process.on('disconnect', () => db.destroy());
process.send('ready');
