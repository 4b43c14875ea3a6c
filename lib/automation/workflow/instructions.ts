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

const programs = new WeakMap<ConditionConfig, CelProgram>();

function compileCondition(config: ConditionConfig): CelProgram {
  let program = programs.get(config);
  if (!program) {
    program = compileCel(config.condition, { variables: ['input', 'parameters', 'results'] }, 'bool');
    programs.set(config, program);
  }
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
    const verdict = compileCondition(this.config).test({ variables: { input, parameters, results }, now });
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
