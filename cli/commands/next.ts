import type { Command } from 'commander';
import { activeMachines, listStates } from '../../lib/rules/machines.js';
import { legalNextStates } from '../../lib/rules/next-states.js';
import { listOptions } from '../../lib/schema/field.js';
import { lookUp } from '../../lib/schema/look-up.js';
import { invalidInput } from '../../lib/schema/options.js';
import { didYouMean, formatList, show } from '../../lib/schema/wording.js';
import { command, type Common } from '../options.js';
import { print, printable } from '../output.js';
import { loadObjects } from '../project.js';

export function next(program: Command): void {
  command(
    program,
    'next <object> <field> [from]',
    'print the states that may follow one; the field may be left out if it is the only one',
    'schemas',
  )
    .option('--from <state>', 'the state, in place of the argument')
    .action(
      async (
        name: string,
        first: string,
        second: string | undefined,
        options: Common & { from?: string },
      ) => {
        const object = lookUp(await loadObjects(options), 'object', name);
        const machines = activeMachines(object);
        const given = second ?? options.from;
        if (given === undefined && (machines.length !== 1 || machines[0]!.field === first)) {
          throw invalidInput(
            `Name a field and a state: writegate next ${name} FIELD STATE. Its state fields are: ${formatList(machines.map(({ field }) => field))}.`,
          );
        }
        const [field, from] = given === undefined ? [machines[0]!.field, first] : [first, given];
        const definition = lookUp(new Map(Object.entries(object.fields)), 'field', field);
        const targets = legalNextStates(object, field, from);
        const known = [
          ...listOptions(definition).map(({ value }) => value),
          ...machines.filter((machine) => machine.field === field).flatMap(listStates),
        ];
        if (!targets) console.error(`No state machine governs ${name}.${field}.`);
        else if (!known.includes(from))
          console.error(
            printable(`${show(from)} is not a state of ${name}.${field}.${didYouMean(from, known)}`),
          );
        else if (targets.length === 0) console.error(printable(`No state follows ${show(from)}.`));
        if (targets?.length || options.format === 'json')
          print(options, { object: name, field, from, next: targets }, () => targets ?? []);
      },
    );
}
