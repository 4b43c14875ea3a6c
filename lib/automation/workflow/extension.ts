import type { Change } from '../../pipeline/change.js';
import type { Extension, ExtensionCall } from '../../pipeline/extension.js';
import type { Row } from '../../schema/row.js';
import { forMatch, matchChanges, type CompiledChangeTrigger } from '../runs/change-triggers.js';
import type { NewRun, RunQueue } from '../runs/queue.js';
import { errorText } from '../runs/storable.js';
import { readSettings } from './settings.js';
import { checkWorkflowInput, newWorkflowRun, type CompiledWorkflow } from './workflow.js';

/** Has the writes to an object start a workflow. */
export function createWorkflowExtension(
  workflow: CompiledWorkflow,
  trigger: CompiledChangeTrigger,
  queue: RunQueue,
): Extension {
  return {
    *onChange(changes, call) {
      const matches = matchChanges(trigger, changes, call);
      if (matches.length === 0) return undefined;
      const { enabled, parameters } = yield* readSettings(workflow);
      if (!enabled) return undefined;
      const runs = matches.map((match) =>
        forMatch(toRun(workflow, parameters, match.change, call), match, call),
      );
      return yield* queue.append(call, runs);
    },
  };
}

/** An input that cannot be had fails the run, and not the write. */
function toRun(workflow: CompiledWorkflow, parameters: Row, change: Change, call: ExtensionCall): NewRun {
  try {
    const input = checkWorkflowInput(workflow, buildInput(workflow, change, call));
    return newWorkflowRun(workflow, input, parameters);
  } catch (error) {
    return newWorkflowRun(workflow, {}, parameters, errorText(error));
  }
}

function buildInput({ definition }: CompiledWorkflow, change: Change, { compiled }: ExtensionCall): unknown {
  const { event, record, previous } = change;
  if (definition.on?.input) return definition.on.input({ ...record }, previous && { ...previous });
  return { object: compiled.object.name, event, id: record[compiled.key] };
}
