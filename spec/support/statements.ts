/** Another knex instance on the spec's database, and the SQL that its one connection is sent, as it runs. */
export function watched(db) {
  const statements = [];
  const spy = (owner, method, sqlOf) => {
    const original = owner[method];
    owner[method] = (...args) => {
      statements.push(sqlOf(...args).trim());
      return original.apply(owner, args);
    };
  };
  const afterCreate = (connection, done) => {
    if (db.name === 'better-sqlite3') {
      const prepare = connection.prepare.bind(connection);
      connection.prepare = (sql) => {
        const statement = prepare(sql);
        for (const method of ['run', 'all']) spy(statement, method, () => sql);
        return statement;
      };
    } else {
      for (const method of db.name === 'sqlite3' ? ['run', 'all'] : ['query'])
        spy(connection, method, (query) => query.text ?? query.sql ?? query);
    }
    done(null, connection);
  };
  return {
    knex: db.connect({ pool: { min: 1, max: 1, afterCreate } }),
    /** The first word of each statement that `work` sends. */
    async verbsOf(work) {
      statements.length = 0;
      await work();
      return statements.map((sql) => /^\w+/.exec(sql)[0].toLowerCase());
    },
  };
}
