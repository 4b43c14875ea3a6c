import { DataSource, EntitySchema } from 'typeorm';

const id = { type: 'text', primary: true };
const entities = [
  new EntitySchema({
    name: 'invoice',
    columns: {
      id,
      status: { type: 'text', default: 'draft' },
      credit_limit: { type: 'numeric', default: 100 },
    },
  }),
  new EntitySchema({
    name: 'line',
    columns: {
      id,
      invoice: { type: 'text' },
      quantity: { type: 'double precision', default: 1 },
      price: { type: 'numeric' },
    },
  }),
];

function callsOn(client) {
  return {
    client,
    insert: (table, rows) => client.insert(table, rows),
    update: async (table, where, data) => (await client.update(table, where, data)).affected,
    updateOne: (table, key, data) => client.save(table, { id: key, ...data }),
    upsert: (table, row) => client.upsert(table, row, ['id']),
    delete: async (table, where) => (await client.delete(table, where)).affected,
    get: (table, key) => client.findOneBy(table, { id: key }),
    raw: (sql) => client.query(sql),
  };
}

export async function useTypeOrm(options) {
  const source = await new DataSource({ ...options, entities }).initialize();
  return {
    ...callsOn(source.manager),
    transaction: (work) => source.transaction((manager) => work(callsOn(manager))),
    close: () => source.destroy(),
  };
}
