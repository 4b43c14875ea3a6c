import type { Command } from 'commander';
import type { Config, Engine, TableChange } from '../../lib/index.js';
import { withEngine } from '../database.js';
import { AS_SYSTEM, command, type Common } from '../options.js';
import { print, warn } from '../output.js';

interface Options extends Common {
  readonly print?: boolean;
  readonly esm?: boolean;
  readonly triggers?: boolean;
  readonly capture?: boolean;
  readonly armTimers?: boolean;
}

/** A dry run gives an SQL comment in place of the statements that it cannot work out yet. */
const isNote = (sql: string): boolean => sql.startsWith('-- ');

function writeKnexMigration(statements: readonly string[], esm = false): string[] {
  const exported = (name: string): string => (esm ? `export const ${name} =` : `exports.${name} =`);
  return [
    '// Written by `writegate migrate --print`, for the database that it was run against.',
    `${exported('up')} async (knex) => {`,
    ...statements.map((sql) =>
      isNote(sql) ? sql.replace('--', '  //') : `  await knex.raw(${JSON.stringify(sql)});`,
    ),
    '};',
    '',
    '// Writegate drops nothing. To take this back, write the statements here.',
    `${exported('down')} async () => {};`,
  ];
}

/** The opening words of a statement, such as `create table ticket`. */
function summarize(sql: string): string {
  return sql.replace(/ (\(|after |before |returns |set ).*/s, '').replace(/["`]| if (not )?exists/g, '');
}

/** Changes that take the same lock on one table share a line. */
function announce(changes: readonly TableChange[]): void {
  for (const group of Map.groupBy(changes, ({ table, lock }) => `${table}\0${lock}`).values()) {
    const { table, lock } = group[0]!;
    warn(
      `About to change the table ${table}: ${group.map(({ action }) => action).join(', ')}. This ${lock}.`,
    );
  }
}

async function armAllTimers({ lifecycles }: Engine): Promise<number> {
  let armed = 0;
  for (const { name } of lifecycles.list()) armed += await lifecycles.armTimers(name, AS_SYSTEM);
  return armed;
}

async function runMigration(engine: Engine, config: Config, options: Options): Promise<void> {
  const statements = await engine.sync({
    triggers: options.triggers ?? config.triggers,
    capture: options.capture,
    replaceNewer: true,
    dryRun: options.print,
    beforeChanges: announce,
  });
  if (options.print) {
    print(options, { statements }, () => writeKnexMigration(statements, options.esm));
    if (statements.some(isNote))
      warn('This leaves out some capture triggers. Run it, and then print another with --capture.');
    return;
  }
  const armed = options.armTimers ? await armAllTimers(engine) : 0;
  const lines = statements.length > 0 ? statements.map(summarize) : ['The database is up to date.'];
  if (options.armTimers) lines.push(`Started the wait of ${armed} records.`);
  print(options, { statements, armed }, () => lines);
}

function migrateDatabase(options: Options): Promise<void> {
  const ifNew = options.print ? 'in-memory empty' : 'create empty';
  return withEngine(options, ifNew, (engine, config) => runMigration(engine, config, options));
}

export function migrate(program: Command): void {
  command(program, 'migrate', 'create the missing tables, columns and indexes', 'database')
    .option('--print', 'print a knex migration, and change nothing')
    .option('--esm', 'with --print, write an ES module')
    .option('--triggers', 'have the database enforce the state machines too')
    .option('--no-triggers', 'remove those triggers')
    .option('--capture', 'have the database report the writes of guarded drivers')
    .option('--no-capture', 'switch that off')
    .option('--arm-timers', 'start the wait of seeded, imported and older records')
    .action(migrateDatabase);
}
