export { compile, ObjectSchema, type CompiledObject, type Verdict } from './rules/compile.js';
export { toMermaid } from './rules/diagram.js';
export type { HookContext } from './rules/hook-context.js';
export { compileAll } from './rules/link-objects.js';
export { legalNextStates } from './rules/next-states.js';
export { SYSTEM_ACTOR, type Actor } from './schema/actor.js';
export {
  SchemaError,
  ValidationError,
  WritegateError,
  type Problem,
  type SchemaProblem,
} from './schema/errors.js';
export type { ErrorCode, ProblemCode } from './schema/error-codes.js';
export { cel, P, type Expression } from './schema/expression.js';
export { Field, type FieldDefinition, type FieldType } from './schema/field.js';
export type { InputOf, Json, RecordOf, StateOf } from './schema/infer.js';
export type { ObjectDefinition } from './schema/object.js';
export type { Key, Row } from './schema/row.js';
export type { Rule, State, StateMachineRule } from './schema/rule.js';
export { defineSeed, type SeedDataset } from './schema/seed.js';
export {
  ConditionInstruction,
  RunInstruction,
  TerminateInstruction,
} from './automation/workflow/instructions.js';
export { defineEffect, type EffectContext } from './automation/effects/definition.js';
export type { Services } from './automation/runs/definition.js';
export { defineLifecycle } from './automation/lifecycle/define.js';
export { withLifecycle } from './automation/lifecycle/governed-object.js';
export {
  defineWorkflow,
  Instruction,
  type NodeContext,
  type NodeOutcome,
} from './automation/workflow/definition.js';
