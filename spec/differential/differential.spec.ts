// Each case is a table or a setting that is easy to get wrong. It is made twice, and the same calls go to one twin
// through plain knex and to the other through Writegate. To add a case, add a row to one of the lists in `cases/`:
//
// postgres, mysql, sqlite  The statements that make it, on each database that it applies to. `$t` is a twin's name.
// fields, object, others   Fields beside `ref` and `status`, other keys of the object, and other objects.
// key(n), values(n)        The key and the awkward values of the nth row. With `key: null` the database makes keys.
// unique                   The columns that merges name, if not the key.
// counter, counted         A column that the database numbers, and its table if that is not `$t`.
// config, connection       Settings of knex and of the driver.
// session                  A statement that each connection starts with.
// needsRole                It is run only for the limited role, since no policy binds a table's owner.
// alsoWrites               Other tables whose rows are compared.
// reads                    A part of the record that the first row must read as.
// calls, engineCalls       More calls that must agree, after the usual ones in `support/differential/calls.ts`.
// refused                  By error code, more calls that must leave nothing.
// takesTriggers            False where it must not be given Writegate's triggers, as a view cannot be.
// merges, hasUsualCalls    False where the table cannot take merges, or any of the usual calls.
import { onEachDatabase, onOwnServers } from '../support/databases.js';
import { compareTwins } from '../support/differential/compare.js';
import { createTwins } from '../support/differential/twins.js';
import { inZone } from '../support/outcomes.js';
import { COLUMN_TYPES } from './cases/column-types.js';
import { INDEXES } from './cases/indexes.js';
import { KEYS } from './cases/keys.js';
import { SETTINGS } from './cases/settings.js';
import { TABLE_KINDS } from './cases/table-kinds.js';
import { TIMES } from './cases/times.js';
import { TRIGGERS_AND_POLICIES } from './cases/triggers-and-policies.js';

const CASES = [
  ...KEYS,
  ...COLUMN_TYPES,
  ...TIMES,
  ...INDEXES,
  ...TABLE_KINDS,
  ...TRIGGERS_AND_POLICIES,
  ...SETTINGS,
];

/** An effect turns off some short paths, so every database is tried with one and without. */
const SURROUNDINGS = [
  {
    title: 'for the owner of the tables',
    declare: onEachDatabase,
    connect: (db) => db.knex,
    zone: 'UTC',
    hasEffect: true,
  },
  {
    title: 'with database triggers, east of UTC',
    declare: onEachDatabase,
    only: ({ dialect }) => dialect === 'sqlite',
    connect: (db) => db.knex,
    zone: 'Pacific/Auckland',
    triggers: true,
  },
  {
    title: 'for a role that may only read and write rows, west of UTC',
    declare: onOwnServers,
    connect: (db) => db.connectAsApp(),
    zone: 'America/New_York',
    isRole: true,
  },
  {
    title: 'through PgBouncer, with database triggers, east of UTC',
    declare: onOwnServers,
    only: ({ dialect }) => dialect === 'postgres',
    connect: (db) => db.connectThroughPgBouncer(),
    zone: 'Asia/Kolkata',
    triggers: true,
    hasEffect: true,
    sharesSessions: true,
  },
];

function suits({ session, needsRole }, { sharesSessions, isRole }) {
  if (session && sharesSessions) return false;
  return !needsRole || isRole;
}

for (const surroundings of SURROUNDINGS) {
  const declareCases = (db) => {
    for (const example of CASES) {
      if (!example[db.dialect] || !suits(example, surroundings)) continue;
      it(`on ${example.title}`, () =>
        inZone(surroundings.zone, async () =>
          compareTwins(await createTwins(db, example, surroundings), example),
        ));
    }
  };
  surroundings.declare(
    `Writegate agrees with plain knex ${surroundings.title},`,
    declareCases,
    surroundings.only,
  );
}
