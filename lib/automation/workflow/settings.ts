// What can be changed of a workflow while it runs. It is stored, so that it holds for every process.
import type { Steps } from '../../db/steps.js';
import type { UnitOfWork } from '../../db/unit-of-work.js';
import { invalidInput, Is, optionsChecker } from '../../schema/options.js';
import type { Row } from '../../schema/row.js';
import { didYouMean, show } from '../../schema/wording.js';
import { changeSetting, readSetting } from '../../system/settings.js';
import { checkInput } from '../runs/input.js';
import type { CompiledWorkflow } from './workflow.js';

export interface WorkflowSettings {
  enabled: boolean;
  parameters: Row;
}

const checkKeys = optionsChecker<WorkflowSettings>('the settings', {
  enabled: Is.flag,
  parameters: Is.object,
});

const settingName = ({ definition }: CompiledWorkflow): string => `workflow ${definition.key}`;

const typeTag = (value: unknown): string => Object.prototype.toString.call(value);

export function* readSettings(workflow: CompiledWorkflow): Steps<WorkflowSettings> {
  const stored: Partial<WorkflowSettings> | undefined = yield* readSetting(settingName(workflow));
  return {
    enabled: stored?.enabled ?? true,
    parameters: { ...workflow.definition.parameters, ...stored?.parameters },
  };
}

/** Each parameter must be one that the workflow declares, and of its default's type. */
export function checkSettings({ definition }: CompiledWorkflow, given: unknown): Partial<WorkflowSettings> {
  const { enabled, parameters = {} } = checkKeys(given);
  const defaults = definition.parameters ?? {};
  for (const [name, value] of Object.entries(parameters)) {
    if (!Object.hasOwn(defaults, name)) {
      const hint = didYouMean(name, Object.keys(defaults));
      throw invalidInput(`${show(name)} is not a parameter of ${definition.key}.${hint}`);
    }
    const fallback = defaults[name];
    if (fallback != null && typeTag(value) !== typeTag(fallback)) {
      throw invalidInput(
        `The parameter ${name} must be like its default, ${show(fallback)}, and not ${show(value)}.`,
      );
    }
  }
  return { enabled, parameters: checkInput(parameters) as Row };
}

/** What is left out stays as it was. */
export async function storeSettings(
  unit: UnitOfWork,
  workflow: CompiledWorkflow,
  { enabled, parameters }: Partial<WorkflowSettings>,
): Promise<void> {
  await changeSetting(unit, settingName(workflow), (stored) => ({
    enabled: enabled ?? stored.enabled,
    parameters: { ...(stored.parameters as Row), ...parameters },
  }));
}
