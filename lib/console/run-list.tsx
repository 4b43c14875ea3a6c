import type { ReactElement } from 'react';
import type { Run } from '../http/wire.js';
import { linkTo, timeOf } from './names.js';

interface Props {
  readonly runs: readonly Run[];
  readonly recover: (runId: string, how: 'retry' | 'continue') => unknown;
}

export function RunList({ runs, recover }: Props): ReactElement {
  return (
    <ol className="events">
      {runs.map(
        ({ id, kind, name, status, attempt, error, continuation, steps, object, recordId, createdAt }) => (
          <li key={id}>
            <span>
              <b>{kind === 'effect' ? name : (steps ?? []).map(({ key }) => key).join(' → ') || 'Run'}</b>{' '}
              <span className={`chip ${status}`}>{status}</span>{' '}
              {kind === 'workflow' && object !== null && <a href={linkTo(object, recordId!)}>{object}</a>}
            </span>
            <small className="quiet">
              {timeOf(createdAt)} · {attempt} {attempt === 1 ? 'attempt' : 'attempts'}
              {continuation && ` · ${continuation.transition} ${continuation.state}`}
            </small>
            {(continuation?.error ?? error) && (
              <small className="problem">{continuation?.error ?? error}</small>
            )}
            {(status === 'failed' || status === 'cancelled') && continuation?.state !== 'applied' && (
              <button onClick={() => recover(id, 'retry')}>Retry</button>
            )}
            {continuation?.state === 'pending' && (
              <button onClick={() => recover(id, 'continue')}>Continue</button>
            )}
          </li>
        ),
      )}
      {runs.length === 0 && <li className="quiet">There are no runs yet.</li>}
    </ol>
  );
}
