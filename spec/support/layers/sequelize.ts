import { DataTypes, Sequelize } from 'sequelize';

function callsOn(client, transaction) {
  const { models } = client;
  return {
    client,
    insert: (table, rows) => models[table].bulkCreate(rows, { transaction }),
    update: async (table, where, data) => (await models[table].update(data, { where, transaction }))[0],
    updateOne: async (table, id, data) =>
      (await models[table].findByPk(id, { transaction })).update(data, { transaction }),
    upsert: (table, row) => models[table].upsert(row, { transaction }),
    delete: (table, where) => models[table].destroy({ where, transaction }),
    get: (table, id) => models[table].findByPk(id, { raw: true, transaction }),
    raw: (sql) => client.query(sql, { transaction }),
  };
}

export function useSequelize(url, dialectModule) {
  const client = new Sequelize(url, {
    dialectModule,
    logging: false,
    define: { freezeTableName: true, timestamps: false },
  });
  const { TEXT, DECIMAL, DOUBLE } = DataTypes;
  const id = () => ({ type: TEXT, primaryKey: true });
  client.define('invoice', {
    id: id(),
    status: { type: TEXT, defaultValue: 'draft' },
    credit_limit: { type: DECIMAL, defaultValue: 100 },
  });
  client.define('line', {
    id: id(),
    invoice: TEXT,
    quantity: { type: DOUBLE, defaultValue: 1 },
    price: DECIMAL,
  });
  return {
    ...callsOn(client),
    transaction: (work) => client.transaction((tx) => work(callsOn(client, tx))),
    close: () => client.close(),
  };
}
