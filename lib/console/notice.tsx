import type { ReactElement } from 'react';
import type { ApiError } from '../react/client.js';
import type { Problem } from '../schema/errors.js';

/** An error, with a way to load the record again where someone else has changed it. */
export function Notice({
  error,
  refresh,
}: {
  error: ApiError | undefined;
  refresh?: () => unknown;
}): ReactElement | null {
  if (!error) return null;
  const isConflict = error.code === 'CONFLICT' && refresh;
  const reasons =
    error.fields.length > 0 ? error.fields.map(({ message }) => message).join(' ') : error.message;
  return (
    <p className="notice" role="alert">
      {isConflict ? 'Someone else changed this record first, so nothing was done.' : reasons}
      {isConflict && <button onClick={() => void refresh()}>Refresh</button>}
    </p>
  );
}

export function Warnings({ warnings }: { warnings: readonly Problem[] }): ReactElement | null {
  if (warnings.length === 0) return null;
  return (
    <p className="notice" role="alert">
      Done, with a warning: {warnings.map(({ message }) => message).join(' ')}
    </p>
  );
}
