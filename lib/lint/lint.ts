import type { Document } from '../files/documents.js';
import type { Path } from '../files/json-stream.js';
import type { ReadOptions } from '../files/options.js';
import { readSeeds, type SeedSource } from '../files/seed-files.js';
import type { FileError } from '../files/source.js';
import { compile } from '../rules/compile.js';
import { Project, type Definitions } from '../automation/project.js';
import { environmentsOf, SeedPlan } from '../rules/seed-plan.js';
import type { SchemaError } from '../schema/errors.js';
import { isRow, type Row } from '../schema/row.js';
import { pathTo } from '../schema/shape.js';
import { finding, splitPath, type Finding } from './finding.js';
import { SCHEMA_RULES } from './schema-rules.js';
import { seedProblems } from './seed-rules.js';

/** Where a definition or a dataset is written. */
export interface Origin {
  readonly file: string | undefined;
  readonly path: Path;
  readonly locate?: Document['locate'];
}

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

/** Collects findings, and looks up their lines when all are known. */
class Findings {
  private readonly all = new Map<string, { found: Finding; locate: Origin['locate']; keys: Path }>();

  constructor(private readonly file: string | undefined) {}

  add(
    severity: Finding['severity'],
    rule: string,
    message: string,
    { file = this.file, path, locate }: Origin,
    within: Path,
    more?: Partial<Finding>,
  ): void {
    const keys = [...path, ...within];
    const found = finding(severity, rule, message, {
      file: file ?? null,
      path: keys.reduce<string>(pathTo, ''),
      ...more,
    });
    this.all.set(JSON.stringify(found), { found, locate, keys });
  }

  async placed(): Promise<Finding[]> {
    const entries = [...this.all.values()];
    for (const locate of new Set(entries.map((entry) => entry.locate))) {
      const own = entries.filter((entry) => entry.locate === locate);
      (await locate?.(own.map(({ keys }) => keys)))?.forEach((position, i) =>
        Object.assign(own[i]!.found, position),
      );
    }
    const order = (a: Finding, b: Finding): number =>
      a.file === b.file
        ? a.line! - b.line! || a.column! - b.column!
        : (a.file ?? '') < (b.file ?? '')
          ? -1
          : 1;
    return entries.map(({ found }) => found).sort(order);
  }
}

function lintDefinitions(
  definitions: Definitions,
  origins: LintOptions['origins'],
  findings: Findings,
): Project {
  const originOf = (definition: unknown): Origin =>
    origins?.get(definition) ?? {
      file: undefined,
      path: isRow(definition) ? [String(definition.name ?? definition.key)] : [],
    };
  const faulty = new Set<unknown>();
  const report = ({ problems }: Pick<SchemaError, 'problems'>, definition: unknown): void => {
    faulty.add(definition);
    for (const { path, message } of problems)
      findings.add(
        'error',
        'invalid-definition',
        `${path} ${message}`.trim(),
        originOf(definition),
        splitPath(path),
      );
  };
  const project = new Project(definitions, report);
  for (const { definition } of project.workflows.values())
    report({ problems: project.instructions.unknownIn(definition) }, definition);
  for (const given of definitions.objects.filter((object) => !faulty.has(object))) {
    const { object } = compile(given);
    // A lifecycle gives its field a default.
    const governed = project.objects.get(object.name)!.object;
    for (const [rule, look] of Object.entries(SCHEMA_RULES)) {
      for (const { path, message, hint } of look({ ...object, fields: governed.fields }))
        findings.add('warning', rule, message, originOf(given), splitPath(path), { hint });
    }
  }
  return project;
}

function lintSeeds(
  project: Project,
  sources: readonly SeedSource[],
  { env, scope }: LintOptions,
  findings: Findings,
): void {
  const datasets = sources.map(({ dataset }) => dataset);
  const named = [...new Set(datasets.flatMap(environmentsOf))].map(String);
  const now = new Date();
  for (const source of sources) {
    source.unread?.forEach((problems = [], index) => {
      for (const { field, code, message } of problems)
        findings.add('error', code, message, source, ['records', index, field]);
    });
  }
  for (const each of env !== undefined || named.length === 0 ? [env] : named) {
    const plan = new SeedPlan(datasets, project.objects, { env: each, scope, now });
    for (const { position, path, message } of plan.faults)
      findings.add(
        'error',
        'invalid-dataset',
        `${path === 'object' ? '' : path} ${message}`.trim(),
        sources[position]!,
        splitPath(path),
      );
    for (const { severity, position, index, field, code, message } of seedProblems(plan, now)) {
      const source = sources[position]!;
      if (
        source.unread?.[index ?? -1]?.some(
          (problem) => problem.field === field || problem.field === '_record',
        )
      )
        continue;
      findings.add(
        severity,
        code,
        message,
        source,
        index === undefined ? [field] : ['records', index, ...(field === '_record' ? [] : [field])],
      );
    }
  }
}

/** Checks definitions and seeds, with no database. It calls the same hooks as the loader. */
export async function lint(definitions: Definitions, options: LintOptions = {}): Promise<Finding[]> {
  const findings = new Findings(options.file);
  const project = lintDefinitions(definitions, options.origins, findings);
  const objects = [...project.objects.values()].map(({ object }) => object);
  const sources = await readSeeds(options.seeds ?? [], objects, options, (file, { reason, at }: FileError) =>
    findings.add(
      'error',
      'unreadable-file',
      reason[0]!.toUpperCase() + reason.slice(1),
      { file, path: [] },
      [],
      at && { column: 1, ...at },
    ),
  );
  lintSeeds(project, sources, options, findings);
  return findings.placed();
}
