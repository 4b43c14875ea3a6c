import type { Command } from 'commander';
import { activeMachines, listStates } from '../../lib/rules/machines.js';
import { findMachine, legalNextStates } from '../../lib/rules/next-states.js';
import { listOptions } from '../../lib/schema/field.js';
import { lookUp } from '../../lib/schema/look-up.js';
import type { CheckedObject } from '../../lib/schema/object.js';
import { invalidInput } from '../../lib/schema/options.js';
import { didYouMean, formatList, show } from '../../lib/schema/wording.js';
import { command, type Common } from '../options.js';
import { print, printable } from '../output.js';
import { loadObjects } from '../project.js';

type Options = Common & { readonly from?: string };

/** The field and the state that the arguments name. With one machine, the first argument may be the state. */
function readArguments(
  object: CheckedObject,
  first: string,
  state: string | undefined,
): { field: string; from: string } {
  if (state !== undefined) return { field: first, from: state };
  const fields = activeMachines(object).map(({ field }) => field);
  if (fields.length === 1 && fields[0] !== first) return { field: fields[0]!, from: first };
  throw invalidInput(
    `Name a field and a state: writegate next ${object.name} FIELD STATE. Its state fields are: ${formatList(fields)}.`,
  );
}

/** Why there is no state to print. */
function explainNone(object: CheckedObject, field: string, from: string): string {
  const machine = findMachine(object, field);
  if (!machine) return `No state machine governs ${object.name}.${field}.`;
  const known = [...listOptions(object.fields[field]!).map(({ value }) => value), ...listStates(machine)];
  if (known.includes(from)) return `No state follows ${show(from)}.`;
  return `${show(from)} is not a state of ${object.name}.${field}.${didYouMean(from, known)}`;
}

async function printNext(
  name: string,
  first: string,
  second: string | undefined,
  options: Options,
): Promise<void> {
  const object = lookUp(await loadObjects(options), 'object', name);
  const { field, from } = readArguments(object, first, second ?? options.from);
  lookUp(new Map(Object.entries(object.fields)), 'field', field);
  const targets = legalNextStates(object, field, from);
  if (!targets?.length) console.error(printable(explainNone(object, field, from)));
  if (targets?.length || options.format === 'json') {
    print(options, { object: name, field, from, next: targets }, () => targets ?? []);
  }
}

export function next(program: Command): void {
  command(
    program,
    'next <object> <field> [from]',
    'print the states that may follow one; the field may be left out if it is the only one',
    'schemas',
  )
    .option('--from <state>', 'the state, in place of the argument')
    .action(printNext);
}
