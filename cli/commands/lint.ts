import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { buildGraph } from '../../lib/automation/workflow/graph.js';
import { filesAt } from '../../lib/files/seed-files.js';
import { finding, type Finding } from '../../lib/lint/finding.js';
import { lint as findAll } from '../../lib/lint/lint.js';
import { REPORTERS } from '../../lib/lint/reporters.js';
import { SchemaError } from '../../lib/schema/errors.js';
import { invalidInput } from '../../lib/schema/options.js';
import {
  command,
  pairs,
  toReadOptions,
  wholeNumber,
  withReadOptions,
  type Common,
  type ReadFlags,
} from '../options.js';
import { printable } from '../output.js';
import { loadConfig } from '../project.js';

interface Options extends Omit<Common, 'format'>, ReadFlags {
  readonly format: keyof typeof REPORTERS;
  readonly maxWarnings?: number;
  readonly env?: string;
  readonly scope?: Record<string, string>;
  readonly ir?: boolean;
}

/** A definition that throws as its module loads is a finding like any other. */
function toFindings(error: unknown): Finding[] {
  if (!(error instanceof SchemaError)) throw error;
  const subject = error.message.split('\n', 1)[0]!;
  return error.problems.map(({ path, message }) =>
    finding('error', 'invalid-definition', `${subject} ${path} ${message}`, {
      file: error.details.file as string,
      path,
    }),
  );
}

export function lint(program: Command): void {
  withReadOptions(
    command(program, 'lint [seeds...]', 'check schemas and seeds, with no database', 'schemas', ['github']),
  )
    .option('--max-warnings <n>', 'fail on more warnings than this', wholeNumber)
    .option('--env <name>', 'check the seeds of this environment only')
    .option('--scope <field=value>', 'as for seed', pairs)
    .option('--ir', "print each workflow's node graph, if there is no error")
    .action(async (paths: string[], options: Options) => {
      const absent = paths.find((path) => !existsSync(path));
      if (absent !== undefined) throw invalidInput(`There is no file or folder ${absent}.`);
      for (const path of paths)
        if ((await filesAt(path)).length === 0) throw invalidInput(`There is no seed file in ${path}.`);
      let graphs: unknown;
      const findings = await loadConfig(options).then(async ({ config, file, origins }) => {
        const found = await findAll(config, {
          ...toReadOptions(options),
          seeds: paths.length > 0 ? paths : config.seeds,
          env: options.env,
          scope: options.scope,
          file,
          origins,
        });
        if (options.ir && found.every(({ severity }) => severity !== 'error'))
          graphs = (config.workflows ?? []).map(buildGraph);
        return found;
      }, toFindings);

      const report = graphs
        ? JSON.stringify({ findings, workflows: graphs }, null, 2)
        : REPORTERS[options.format](findings);
      if (report !== '') console.log(printable(report));
      const warnings = findings.filter(({ severity }) => severity === 'warning').length;
      const tooMany = warnings > (options.maxWarnings ?? Infinity);
      if (tooMany)
        console.error(`There are more warnings than --max-warnings ${options.maxWarnings} allows.`);
      if (tooMany || warnings < findings.length) process.exitCode = 1;
    });
}
