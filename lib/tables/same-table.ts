import { quoteTable, type TableName } from '../db/dialects/dialect.js';
import type { UnitOfWork } from '../db/unit-of-work.js';

/** Whether two names, which differ at most in case and schema, mean one table. */
export async function isSameTable(
  { dialect, rows }: UnitOfWork,
  a: TableName,
  b: TableName,
): Promise<boolean> {
  if (dialect.name === 'postgres') {
    return (
      (
        await rows('select to_regclass(?) = to_regclass(?)', [quoteTable(dialect, a), quoteTable(dialect, b)])
      )[0]![0] === true
    );
  }
  const [home, ignoresCase] =
    dialect.name === 'sqlite' ? ['main', 1] : (await rows('select database(), @@lower_case_table_names'))[0]!;
  const [first, second] = [a, b].map(({ schema = home as string, name }) => `${schema}.${name}`) as [
    string,
    string,
  ];
  return Number(ignoresCase) > 0 ? first.toLowerCase() === second.toLowerCase() : first === second;
}
