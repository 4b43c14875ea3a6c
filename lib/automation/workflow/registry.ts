import { compileJsonSchema, type Mismatch } from '../../rules/json-schema.js';
import { messageOf, SchemaError, type SchemaProblem } from '../../schema/errors.js';
import { isRow } from '../../schema/row.js';
import { keysShape, pathTo, shapeProblems } from '../../schema/shape.js';
import { didYouMean, formatList, show } from '../../schema/wording.js';
import { LIMIT_SHAPES } from '../runs/shapes.js';
import { eachNode, type InstructionClass, type WorkflowDefinition, type WorkflowNode } from './definition.js';
import { ConditionInstruction, RunInstruction, TerminateInstruction } from './instructions.js';

export interface KnownInstruction {
  readonly class: InstructionClass;
  readonly checkResult: ((value: unknown) => Mismatch[]) | undefined;
}

const LimitsShape = keysShape({}, LIMIT_SHAPES);

/** The types of node that are known: the three built-in ones, and the user's. */
export class InstructionRegistry {
  private readonly known = new Map<string, KnownInstruction>();

  constructor() {
    for (const builtIn of [RunInstruction, ConditionInstruction, TerminateInstruction]) {
      this.register(builtIn);
    }
  }

  get(type: string): KnownInstruction | undefined {
    return this.known.get(type);
  }

  /** Adds a type of node, unless it is malformed, or some of the workflows that are `loaded` use it wrongly. */
  register(instruction: InstructionClass, loaded: readonly WorkflowDefinition[] = []): void {
    const compiled = this.compile(instruction);
    this.known.set(instruction.type, compiled);
    for (const workflow of loaded) {
      const problems = this.problemsIn(workflow);
      if (problems.length === 0) continue;
      this.known.delete(instruction.type);
      throw new SchemaError(`the workflow ${workflow.key}`, problems);
    }
  }

  /** The nodes whose type is not known. */
  unknownIn({ nodes }: WorkflowDefinition): SchemaProblem[] {
    const problems: SchemaProblem[] = [];
    for (const [{ type }, path] of eachNode(nodes)) {
      if (this.known.has(type)) continue;
      const message = `${show(type)} is not a registered instruction.${didYouMean(type, this.known.keys())}`;
      problems.push({ path: `${path}.type`, message });
    }
    return problems;
  }

  /** What is wrong with the nodes whose type is known. */
  problemsIn({ nodes }: WorkflowDefinition): SchemaProblem[] {
    const problems: SchemaProblem[] = [];
    for (const [node, path] of eachNode(nodes)) {
      const instruction = this.known.get(node.type)?.class;
      if (instruction) problems.push(...findNodeProblems(instruction, node, path));
    }
    return problems;
  }

  private compile(instruction: InstructionClass): KnownInstruction {
    const refusal = (path: string, message: string): SchemaError =>
      new SchemaError(`the instruction ${instruction?.type ?? show(instruction)}`, [{ path, message }]);
    if (typeof instruction !== 'function' || typeof instruction.type !== 'string') {
      throw refusal('type', 'must be a static text on a class.');
    }
    if (this.known.has(instruction.type)) throw refusal('type', 'is the type of another instruction.');
    if (typeof instruction.validateConfig !== 'function') {
      throw refusal('validateConfig', 'must be a static function.');
    }
    if (instruction.branches !== null && !Array.isArray(instruction.branches)) {
      throw refusal('branches', 'must be null or a list of names.');
    }
    try {
      return { class: instruction, checkResult: instruction.result && compileJsonSchema(instruction.result) };
    } catch (error) {
      throw refusal('result', `does not compile: ${messageOf(error)}.`);
    }
  }
}

function findNodeProblems(instruction: InstructionClass, node: WorkflowNode, at: string): SchemaProblem[] {
  const { type, config = {}, branches = {} } = node;
  const problems = findConfigProblems(instruction, config).map(({ path, message }) => ({
    path: path ? pathTo(`${at}.config`, path) : `${at}.config`,
    message,
  }));
  const allowed = instruction.branches ?? [];
  for (const name of Object.keys(branches)) {
    if (allowed.includes(name)) continue;
    const message = `is not a branch of ${type}, which has: ${formatList(allowed)}.`;
    problems.push({ path: `${at}.branches.${name}`, message });
  }
  return problems;
}

/** Any node's config may say how it is tried, so those keys are checked whatever its instruction knows of them. */
function findConfigProblems(instruction: InstructionClass, config: unknown): SchemaProblem[] {
  let problems: unknown;
  try {
    problems = instruction.validateConfig(config);
  } catch (error) {
    return [{ path: '', message: `could not be checked: ${messageOf(error)}` }];
  }
  if (!Array.isArray(problems)) return [{ path: '', message: 'validateConfig must give a list, at once.' }];
  if (problems.length > 0 || !isRow(config)) return problems as SchemaProblem[];
  return shapeProblems(LimitsShape, { retry: config.retry, timeoutMs: config.timeoutMs });
}
