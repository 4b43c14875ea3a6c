import type { Command } from 'commander';
import { withEngine } from '../database.js';
import { command, type Common } from '../options.js';
import { print } from '../output.js';

interface Options extends Common {
  readonly print?: boolean;
  readonly esm?: boolean;
  readonly triggers?: boolean;
  readonly armTimers?: boolean;
}

function writeKnexMigration(statements: readonly string[], esm = false): string[] {
  const exported = (name: string): string => (esm ? `export const ${name} =` : `exports.${name} =`);
  return [
    '// Written by `writegate migrate --print`, for the database that it was run against.',
    `${exported('up')} async (knex) => {`,
    ...statements.map((sql) => `  await knex.raw(${JSON.stringify(sql)});`),
    '};',
    '',
    '// Writegate drops nothing. To take this back, write the statements here.',
    `${exported('down')} async () => {};`,
  ];
}

export function migrate(program: Command): void {
  command(program, 'migrate', 'create the missing tables, columns and indexes', 'database')
    .option('--print', 'print a knex migration, and change nothing')
    .option('--esm', 'with --print, write an ES module')
    .option('--triggers', 'have the database enforce the state machines too')
    .option('--no-triggers', 'remove those triggers')
    .option('--arm-timers', 'start the wait of seeded, imported and older records')
    .action((options: Options) =>
      withEngine(options, options.print ? 'imagine empty' : 'create empty', async (engine, config) => {
        const statements = await engine.sync({
          triggers: options.triggers ?? config.triggers,
          dryRun: options.print,
        });
        if (options.print)
          return print(options, { statements }, () => writeKnexMigration(statements, options.esm));
        let armed = 0;
        for (const { name } of options.armTimers ? engine.lifecycles.list() : [])
          armed += await engine.lifecycles.armTimers(name);
        const done = statements.map((sql) =>
          sql.replace(/ (\(|after |returns ).*/s, '').replace(/["`]| if (not )?exists/g, ''),
        );
        print(options, { statements, armed }, () => [
          ...(done.length > 0 ? done : ['The database is up to date.']),
          ...(options.armTimers ? [`Started the wait of ${armed} records.`] : []),
        ]);
      }),
    );
}
