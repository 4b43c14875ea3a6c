import { Type } from '@sinclair/typebox';
import { compileCel, type CelProgram } from '../../rules/cel.js';
import { messageOf, type SchemaProblem } from '../../schema/errors.js';
import { ExpressionShape, type Expression } from '../../schema/expression.js';
import { Callback, keysShape, shapeProblems, wordShape } from '../../schema/shape.js';
import type { Limits } from '../runs/definition.js';
import { LIMIT_SHAPES } from '../runs/shapes.js';
import { Instruction, type NodeContext, type NodeOutcome } from './definition.js';

export interface RunConfig extends Limits {
  /** What it gives is the node's result. */
  run(context: NodeContext): unknown;
}

/** Calls a function. */
export class RunInstruction extends Instruction<RunConfig> {
  static override readonly type = 'run';

  static override validateConfig(config: unknown): SchemaProblem[] {
    return shapeProblems(keysShape({ run: Callback }, LIMIT_SHAPES), config);
  }

  async run(): Promise<NodeOutcome> {
    return { result: await this.config.run(this.context) };
  }
}

interface ConditionConfig {
  /** CEL over `input`, `parameters` and `results`. */
  readonly condition: Expression;
}

/** Where a node's context has the names of the project's exact fields, whose values reach a workflow as text. */
export const EXACT_FIELDS = Symbol('exact fields');

const programs = new WeakMap<ConditionConfig, { program: CelProgram; decimalKeys: readonly string[] }>();

/** A workflow's values have no declared types, and may be money, so its arithmetic is always decimal. */
function compileCondition(config: ConditionConfig, decimalKeys: readonly string[] = []): CelProgram {
  const known = programs.get(config);
  if (known?.decimalKeys === decimalKeys) return known.program;
  const scope = { variables: ['input', 'parameters', 'results'], decimal: true, decimalKeys };
  const program = compileCel(config.condition, scope, 'bool');
  programs.set(config, { program, decimalKeys });
  return program;
}

/** Takes its `yes` or its `no` branch. */
export class ConditionInstruction extends Instruction<ConditionConfig> {
  static override readonly type = 'condition';
  static override readonly branches = ['yes', 'no'];

  static override validateConfig(config: unknown): SchemaProblem[] {
    const hint = "Put the nodes of a branch in the node's `branches`, beside `config`.";
    const shape = { ...keysShape({ condition: ExpressionShape }), hints: { yes: hint, no: hint } };
    const problems = shapeProblems(shape, config);
    if (problems.length > 0) return problems;
    try {
      compileCondition(config as ConditionConfig);
      return [];
    } catch (error) {
      return [{ path: 'condition', message: messageOf(error) }];
    }
  }

  async run(): Promise<NodeOutcome> {
    const { input, parameters, results, now } = this.context;
    const exactFields = (this.context as { [EXACT_FIELDS]?: readonly string[] })[EXACT_FIELDS];
    const verdict = compileCondition(this.config, exactFields).test({
      variables: { input, parameters, results },
      now,
    });
    if (verdict instanceof Error) {
      throw new Error(`The condition could not be evaluated: ${verdict.message}.`);
    }
    return { result: verdict, branch: verdict ? 'yes' : 'no' };
  }
}

interface TerminateConfig {
  readonly outcome: 'success' | 'failure';
  readonly message?: string;
}

/** Ends the run. */
export class TerminateInstruction extends Instruction<TerminateConfig> {
  static override readonly type = 'terminate';

  static override validateConfig(config: unknown): SchemaProblem[] {
    return shapeProblems(
      keysShape({ outcome: wordShape(['success', 'failure']) }, { message: Type.String() }),
      config,
    );
  }

  async run(): Promise<NodeOutcome> {
    return { result: this.config.message, terminate: this.config.outcome };
  }
}
