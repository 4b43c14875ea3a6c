import { tracingChannel } from 'node:diagnostics_channel';
import type { RunRow } from '../../system/run-row.js';
import { parseHandler, type Run } from './run.js';
import type { Step } from './runner.js';
import { nodeOf } from './nodes.js';

/** One try of a run, as the tracing channel `writegate:run` tells of it. Node adds its `result` or its `error`. */
export interface RunMessage extends Pick<
  Run,
  'kind' | 'name' | 'attempt' | 'object' | 'recordId' | 'parentRunId'
> {
  readonly runId: string;
  readonly node: string | undefined;
}

const channel = tracingChannel<RunMessage>('writegate:run');

/** Makes one try of a step, where those who listen can see it. */
export function traceTry<T>(run: RunRow, step: Step, makeTry: () => Promise<T>): Promise<T> {
  if (!channel.hasSubscribers) return makeTry();
  const { id, handler, attempt, object, recordId, parentId } = run;
  return channel.tracePromise(makeTry, {
    ...(parseHandler(handler) as Pick<Run, 'kind' | 'name'>),
    runId: id,
    node: nodeOf(step),
    attempt,
    object,
    recordId,
    parentRunId: parentId,
  });
}
