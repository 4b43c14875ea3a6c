import { Field } from 'writegate';
import { table } from '../../support/differential/tables.js';

const DECLARED = {
  fields: { at: Field.datetime() },
  values: (n) => ({ at: new Date(Date.UTC(2025, 5, n, 12)) }),
  reads: { at: '2025-06-01T12:00:00.000Z' },
};

export const TIMES = [
  { title: 'times with no zone', postgres: table('at timestamp'), mysql: table('at datetime'), ...DECLARED },
  {
    title: 'times with a zone',
    postgres: table('at timestamptz'),
    mysql: table('at timestamp null'),
    ...DECLARED,
  },
  ...['Z', '+05:30'].map((timezone) => ({
    title: `times with no zone, where the driver is given the zone ${timezone}`,
    // Only mysql2 has this setting. pg ignores it.
    postgres: table('at timestamp'),
    mysql: table('at datetime'),
    connection: { timezone },
    ...DECLARED,
  })),
  {
    title: 'times in a session that has its own zone and style',
    postgres: table('at timestamptz'),
    session: "set timezone = 'Asia/Kathmandu'; set intervalstyle = 'iso_8601'",
    ...DECLARED,
  },
  {
    title: 'times in a session that has its own zone',
    mysql: table('at timestamp null'),
    session: "set time_zone = '+05:45'",
    ...DECLARED,
  },
  {
    title: 'times with microseconds',
    postgres: table('at timestamptz'),
    fields: { at: Field.datetime() },
    values: (n) => ({ at: `2025-06-01 12:00:00.1234${10 + n}+00` }),
  },
  {
    title: 'days and times of day',
    postgres: table('day date, opens time'),
    mysql: table('day date, opens time'),
    sqlite: table('day date, opens time'),
    fields: { day: Field.date(), opens: Field.time() },
    values: (n) => ({ day: `2025-03-${10 + (n % 20)}`, opens: `08:${10 + n}:30` }),
    reads: { day: '2025-03-11' },
  },
  {
    title: 'undeclared times',
    postgres: table('at timestamp, exact timestamptz, day date'),
    mysql: table('at datetime, exact datetime(6), day date'),
    sqlite: table('at datetime, exact text, day date'),
    values: (n) => ({ ...DECLARED.values(n), exact: `2025-06-01 12:00:00.1234${10 + n}`, day: '2025-03-09' }),
  },
  {
    title: 'times in a session that prints the day first',
    postgres: table('at timestamptz'),
    session: "set datestyle = 'SQL, DMY'",
    ...DECLARED,
  },
  {
    title: 'a time that each update sets',
    mysql: table('touched timestamp null default current_timestamp on update current_timestamp'),
    session: 'set timestamp = 1750000000',
    fields: { touched: Field.datetime({ readonly: true }) },
  },
];
