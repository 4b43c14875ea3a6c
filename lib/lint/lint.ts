import type { Path } from '../files/json-stream.js';
import type { ReadOptions } from '../files/options.js';
import { readSeeds, type SeedSource } from '../files/seed-files.js';
import type { FileError } from '../files/source.js';
import type { CelScope } from '../rules/cel-uses.js';
import { compile } from '../rules/compile.js';
import type { FindObject } from '../rules/computed-field.js';
import { Project, type Definitions } from '../automation/project.js';
import { environmentsOf, SeedPlan } from '../rules/seed-plan.js';
import type { SchemaError } from '../schema/errors.js';
import type { CheckedObject } from '../schema/object.js';
import { isRow, type Row } from '../schema/row.js';
import { findUnknownOptions } from './compared-options.js';
import { splitPath, type Finding } from './finding.js';
import { Findings, type Origin } from './findings.js';
import { SCHEMA_RULES } from './schema-rules.js';
import { seedProblems, type SeedProblem, type SeedSite } from './seed-rules.js';

export interface LintOptions extends ReadOptions {
  /** Datasets, files and folders. */
  readonly seeds?: readonly unknown[];
  /** Left out, every environment that a dataset names is checked. */
  readonly env?: string;
  readonly scope?: Readonly<Row>;
  /** The file of whatever `origins` does not place. */
  readonly file?: string;
  readonly origins?: ReadonlyMap<unknown, Origin>;
}

function lintDefinitions(
  definitions: Definitions,
  origins: LintOptions['origins'],
  findings: Findings,
): Project {
  const findOrigin = (definition: unknown): Origin =>
    origins?.get(definition) ?? {
      file: undefined,
      path: isRow(definition) ? [String(definition.name ?? definition.key)] : [],
    };
  const faulty = new Set<unknown>();
  const report = ({ problems }: Pick<SchemaError, 'problems'>, definition: unknown): void => {
    faulty.add(definition);
    const origin = findOrigin(definition);
    for (const { path, message } of problems) {
      findings.add('error', 'invalid-definition', `${path} ${message}`.trim(), origin, splitPath(path));
    }
  };
  const project = new Project(definitions, report);
  for (const { definition } of project.workflows.values())
    report({ problems: project.instructions.unknownIn(definition) }, definition);
  const findObject: FindObject = (name) => project.objects.get(name)!.readable;
  for (const given of definitions.objects) {
    if (faulty.has(given)) continue;
    const { object } = compile(given);
    // The rules are the author's, so that paths lead into the file. The fields have a lifecycle's default too.
    const registered = project.objects.get(object.name)!;
    const scope = { ...registered.readable, related: { findObject } };
    lintObject({ ...object, fields: registered.object.fields }, scope, findOrigin(given), findings);
  }
  for (const { definition, trigger } of [...project.effects.values(), ...project.workflows.values()]) {
    if (!trigger?.when) continue;
    for (const { message, hint } of findUnknownOptions(trigger.when.source, findObject(trigger.object))) {
      findings.add('warning', 'unknown-option', message, findOrigin(definition), ['on', 'when'], { hint });
    }
  }
  return project;
}

function lintObject(object: CheckedObject, scope: CelScope, origin: Origin, findings: Findings): void {
  for (const [rule, look] of Object.entries(SCHEMA_RULES)) {
    for (const { path, message, hint } of look(object, scope)) {
      findings.add('warning', rule, message, origin, splitPath(path), { hint });
    }
  }
}

function reportUnreadCells(source: SeedSource, findings: Findings): void {
  for (const [index, problems = []] of (source.unread ?? []).entries()) {
    for (const { field, code, message } of problems) {
      findings.add('error', code, message, source, ['records', index, field]);
    }
  }
}

/** A cell that could not be read has been reported already, and its missing value is no second fault. */
function followsFromUnreadCell({ unread }: SeedSource, { index, field }: SeedProblem): boolean {
  const problems = index === undefined ? undefined : unread?.[index];
  return problems?.some((problem) => problem.field === field || problem.field === '_record') ?? false;
}

function pathInDataset({ index, field }: SeedProblem): Path {
  if (index === undefined) return [field];
  return field === '_record' ? ['records', index] : ['records', index, field];
}

function lintSeedPlan(
  plan: SeedPlan,
  sources: readonly SeedSource[],
  site: SeedSite,
  findings: Findings,
): void {
  for (const { position, path, message } of plan.faults) {
    const text = path === 'object' ? message : `${path} ${message}`;
    findings.add('error', 'invalid-dataset', text.trim(), sources[position]!, splitPath(path));
  }
  for (const problem of seedProblems(plan, site)) {
    if (findings.hasTooManyErrors) return;
    const source = sources[problem.position]!;
    if (followsFromUnreadCell(source, problem)) continue;
    findings.add(problem.severity, problem.code, problem.message, source, pathInDataset(problem));
  }
}

function lintSeeds(
  project: Project,
  sources: readonly SeedSource[],
  options: LintOptions,
  findings: Findings,
): void {
  const datasets = sources.map(({ dataset }) => dataset);
  const named = [...new Set(datasets.flatMap(environmentsOf))].map(String);
  const environments = options.env !== undefined || named.length === 0 ? [options.env] : named;
  const now = new Date();
  for (const source of sources) reportUnreadCells(source, findings);
  for (const env of environments) {
    const plan = new SeedPlan(datasets, project.objects, { env, scope: options.scope, now });
    lintSeedPlan(plan, sources, { now, isLinked: project.unlinked.size === 0 }, findings);
  }
}

/** Checks definitions and seeds, with no database. It calls the same hooks as the loader. */
export async function lint(definitions: Definitions, options: LintOptions = {}): Promise<Finding[]> {
  const findings = new Findings(options.file);
  const project = lintDefinitions(definitions, options.origins, findings);
  const objects = [...project.objects.values()].map(({ object }) => object);
  const reportUnreadable = (file: string, { reason, at }: FileError): void => {
    const message = reason[0]!.toUpperCase() + reason.slice(1);
    findings.add('error', 'unreadable-file', message, { file, path: [] }, [], at && { column: 1, ...at });
  };
  const sources = await readSeeds(options.seeds ?? [], objects, options, reportUnreadable);
  lintSeeds(project, sources, options, findings);
  return findings.placed();
}
