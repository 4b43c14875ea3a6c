// Queues a run for each change of a record that the `on` of an effect or a workflow matches.
import type { Change } from '../../pipeline/change.js';
import type { ExtensionCall } from '../../pipeline/extension.js';
import type { CelProgram } from '../../rules/cel.js';
import { sameValue } from '../../schema/row.js';
import type { NewRun } from './queue.js';

export interface CompiledChangeTrigger {
  readonly object: string;
  readonly events: readonly string[];
  readonly when: CelProgram | undefined;
}

export interface Match {
  readonly change: Change;
  /** Set where the condition could not be evaluated. The run is then stored as failed, so that someone sees it. */
  readonly error?: string;
}

/** An update that only moves the audit stamps on has changed nothing. */
function changesAnything({ event, previous, record }: Change, { compiled }: ExtensionCall): boolean {
  if (event !== 'update') return true;
  for (const name in record) {
    if (!compiled.fields.get(name)?.audit && !sameValue(record[name], previous![name])) return true;
  }
  return false;
}

export function matchChanges(
  { events, when }: CompiledChangeTrigger,
  changes: readonly Change[],
  call: ExtensionCall,
): Match[] {
  const { actor, now } = call.hookContext;
  const matches: Match[] = [];
  for (const change of changes) {
    const { event, previous, record } = change;
    if (!events.includes(event) || !changesAnything(change, call)) continue;
    const verdict = when?.test({ previous, values: record, event, actor, now }) ?? true;
    if (verdict === true) matches.push({ change });
    else if (verdict !== false) {
      matches.push({ change, error: `Its condition could not be evaluated: ${verdict.message}.` });
    }
  }
  return matches;
}

/** Ties a run to the record whose change it is for. */
export function forMatch(run: NewRun, { change, error }: Match, { compiled }: ExtensionCall): NewRun {
  const recordId = String(change.record[compiled.key]);
  const isForDelete = change.event === 'delete';
  return { ...run, object: compiled.object.name, recordId, isForDelete, error: error ?? run.error };
}
