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
import { loadConfig, type Loaded } from '../project.js';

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

async function assertSeedsExist(paths: readonly string[]): Promise<void> {
  const absent = paths.find((path) => !existsSync(path));
  if (absent !== undefined) throw invalidInput(`There is no file or folder ${absent}.`);
  for (const path of paths) {
    if ((await filesAt(path)).length === 0) throw invalidInput(`There is no seed file in ${path}.`);
  }
}

async function lintProject(
  paths: string[],
  options: Options,
): Promise<{ findings: Finding[]; workflows?: unknown[] }> {
  let loaded: Loaded;
  try {
    loaded = await loadConfig(options);
  } catch (error) {
    return { findings: toFindings(error) };
  }
  const { config, file, origins } = loaded;
  const { env, scope } = options;
  const seeds = paths.length > 0 ? paths : config.seeds;
  const findings = await findAll(config, { ...toReadOptions(options), seeds, env, scope, file, origins });
  if (!options.ir || findings.some(({ severity }) => severity === 'error')) return { findings };
  return { findings, workflows: (config.workflows ?? []).map(buildGraph) };
}

async function runLint(paths: string[], options: Options): Promise<void> {
  await assertSeedsExist(paths);
  const result = await lintProject(paths, options);
  const { findings } = result;
  const report = result.workflows ? JSON.stringify(result, null, 2) : REPORTERS[options.format](findings);
  if (report !== '') console.log(printable(report));

  const warnings = findings.filter(({ severity }) => severity === 'warning').length;
  const hasTooManyWarnings = warnings > (options.maxWarnings ?? Infinity);
  if (hasTooManyWarnings)
    console.error(`There are more warnings than --max-warnings ${options.maxWarnings} allows.`);
  if (hasTooManyWarnings || warnings < findings.length) process.exitCode = 1;
}

export function lint(program: Command): void {
  withReadOptions(
    command(program, 'lint [seeds...]', 'check schemas and seeds, with no database', 'schemas', ['github']),
  )
    .option('--max-warnings <n>', 'fail on more warnings than this', wholeNumber)
    .option('--env <name>', 'check the seeds of this environment only')
    .option('--scope <field=value>', 'as for seed', pairs)
    .option('--ir', "print each workflow's node graph, if there is no error")
    .action(runLint);
}
