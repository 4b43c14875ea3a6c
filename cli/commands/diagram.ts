import type { Command } from 'commander';
import { toMermaid } from '../../lib/rules/diagram.js';
import { activeMachines } from '../../lib/rules/machines.js';
import { lookUp } from '../../lib/schema/look-up.js';
import { invalidInput } from '../../lib/schema/options.js';
import { formatList } from '../../lib/schema/wording.js';
import { command, type Common } from '../options.js';
import { print } from '../output.js';
import { loadObjects } from '../project.js';

export function diagram(program: Command): void {
  command(
    program,
    'diagram <object> [field]',
    "print an object's state machines as a Mermaid diagram",
    'schemas',
  ).action(async (object: string, field: string | undefined, options: Common) => {
    const all = activeMachines(lookUp(await loadObjects(options), 'object', object));
    const machines = all.filter((machine) => field === undefined || machine.field === field);
    if (machines.length === 0) {
      throw invalidInput(
        `${object} has no state machine${field === undefined ? '' : ` on ${field}`}. Its state fields are: ${formatList(all.map((machine) => machine.field))}.`,
      );
    }
    const mermaid = toMermaid(...machines);
    print(options, { object, fields: machines.map((machine) => machine.field), mermaid }, () => [mermaid]);
  });
}
