import type { ReactElement } from 'react';
import type { Run } from '../operations/wire.js';
import { linkTo, formatTime } from './names.js';

interface Props {
  readonly runs: readonly Run[];
  readonly recover: (runId: string, how: 'retry' | 'continue') => unknown;
}

function describeRun({ kind, name, steps }: Run): string {
  if (kind === 'effect') return name;
  return (steps ?? []).map(({ key }) => key).join(' → ') || 'Run';
}

function RunItem({ run, recover }: { run: Run; recover: Props['recover'] }): ReactElement {
  const { id, kind, status, attempt, continuation, object, recordId, createdAt } = run;
  const error = continuation?.error ?? run.error;
  const canRetry = (status === 'failed' || status === 'cancelled') && continuation?.state !== 'applied';
  return (
    <li>
      <span>
        <b>{describeRun(run)}</b> <span className={`chip ${status}`}>{status}</span>{' '}
        {kind === 'workflow' && object !== null && <a href={linkTo(object, recordId!)}>{object}</a>}
      </span>
      <small className="quiet">
        {formatTime(createdAt)} · {attempt} {attempt === 1 ? 'attempt' : 'attempts'}
        {continuation && ` · ${continuation.transition} ${continuation.state}`}
      </small>
      {error && <small className="problem">{error}</small>}
      {canRetry && <button onClick={() => recover(id, 'retry')}>Retry</button>}
      {continuation?.state === 'pending' && <button onClick={() => recover(id, 'continue')}>Continue</button>}
    </li>
  );
}

export function RunList({ runs, recover }: Props): ReactElement {
  return (
    <ol className="events">
      {runs.map((run) => (
        <RunItem key={run.id} run={run} recover={recover} />
      ))}
      {runs.length === 0 && <li className="quiet">There are no runs yet.</li>}
    </ol>
  );
}
