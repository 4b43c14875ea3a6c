// How a tool and its arguments are declared. One declaration gives both the JSON Schema and the check.
import type { ToolAnnotations } from '@modelcontextprotocol/server';
import { REASON } from '../db/context.js';
import { DEEPEST_BODY, isDeeperThan } from '../http/body.js';
import type { Call } from '../operations/call.js';
import { invalidInput, Is, optionsChecker, type OptionType } from '../schema/options.js';
import { isRow, type Row } from '../schema/row.js';
import { show } from '../schema/wording.js';
import type { AgentApi } from './agent-api.js';
import { holdsCut } from './bounds.js';

export interface Parameter extends OptionType {
  readonly schema: Row;
}

const parameterOf =
  (type: OptionType, schema: Row) =>
  (description: string): Parameter => ({ ...type, schema: { ...schema, description } });

export const Param = {
  text: parameterOf(Is.text, { type: 'string' }),
  identifier: parameterOf(Is.identifier, { type: 'string' }),
  reason: parameterOf(REASON, { type: 'string' }),
  textList: parameterOf(Is.textList, { type: 'array', items: { type: 'string' } }),
  count: parameterOf(Is.count, { type: 'integer', minimum: 0 }),
  object: parameterOf(Is.object, { type: 'object' }),
  key: parameterOf(
    {
      expected: 'text, or a whole number of at most 15 digits',
      accepts: (value) => Is.text.accepts(value) || Number.isSafeInteger(value),
    },
    { anyOf: [{ type: 'string' }, { type: 'integer' }] },
  ),
  upTo: (maximum: number, description: string): Parameter => ({
    expected: `a whole number from 1 to ${maximum}`,
    accepts: (value) => Is.positiveCount.accepts(value) && (value as number) <= maximum,
    schema: { type: 'integer', minimum: 1, maximum, description },
  }),
};

export const OBJECT = Param.text("The object's name, as describe gives it.");
export const ID = Param.key("The record's id.");

export const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };

const CUT_SENT_BACK =
  '{cut, length, start} stands for a long value, and cannot be sent back. Leave that field out, or read the whole value with get_record and field.';

interface ToolDefinition<A> {
  readonly name: string;
  readonly title: string;
  readonly description: string;
  readonly annotations: ToolAnnotations;
  /** Whether its `object` must be one that the server writes. A read-only server does not list such a tool. */
  readonly needsWritable?: boolean;
  readonly parameters: { readonly [K in keyof A]-?: Parameter };
  readonly required: readonly (keyof A & string)[];
  run(call: Call, args: A, api: AgentApi): object | Promise<object>;
}

/** The arguments that the server itself looks at, in the tools that have them. */
export interface CommonArguments {
  readonly object?: string;
  readonly id?: string | number;
  readonly values?: Row;
  readonly reason?: string;
}

export interface Tool extends Omit<ToolDefinition<CommonArguments>, 'parameters' | 'required'> {
  readonly inputSchema: { type: 'object' };
  check(args: unknown): CommonArguments;
}

export function defineTool<A extends CommonArguments>({
  parameters,
  required,
  ...tool
}: ToolDefinition<A>): Tool {
  const checkTypes = optionsChecker<A>(`the arguments of ${tool.name}`, parameters);
  const names = Object.keys(parameters);
  const schemas = Object.entries<Parameter>(parameters).map(([name, { schema }]) => [name, schema] as const);
  const inputSchema = {
    type: 'object' as const,
    properties: Object.fromEntries(schemas),
    required,
    additionalProperties: false,
  };
  return {
    ...tool,
    inputSchema,
    check(given) {
      if (isDeeperThan(given, DEEPEST_BODY))
        throw invalidInput(`The arguments are nested more than ${DEEPEST_BODY} deep.`);
      const unknown = Object.keys(isRow(given) ? given : {}).find((name) => !names.includes(name));
      if (unknown !== undefined)
        throw invalidInput(`${tool.name} has no argument ${show(unknown)}. It takes ${names.join(', ')}.`);
      const args = checkTypes(given);
      // A JSON field would take it, and lose all but the start of its value.
      if (holdsCut(args)) throw invalidInput(CUT_SENT_BACK);
      const missing = required.find((name) => args[name] === undefined);
      if (missing) throw invalidInput(`${missing} is required.`);
      return args;
    },
  };
}
