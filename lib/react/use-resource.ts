import { useCallback, useEffect, useRef, useState } from 'react';
import type { Problem } from '../schema/errors.js';
import type { ApiError } from './client.js';

/** It hands the warnings of its write to `warn`. */
type Action<T> = (warn: (warnings: readonly Problem[]) => void) => Promise<T | void>;

const NO_WARNINGS: readonly Problem[] = [];

export interface Resource<T> {
  readonly data: T | undefined;
  /** Of the last action, or else of the last load. */
  readonly error: ApiError | undefined;
  /** Of the last action. They do not keep a write from being made. */
  readonly warnings: readonly Problem[];
  /** Whether an action is under way. */
  readonly busy: boolean;
  /** Loads it again, and clears the error and the warnings. */
  readonly refresh: () => Promise<void>;
  /** Runs an action, and shows what it gives or else loads again. Answers whether it succeeded. */
  readonly act: (action: Action<T>) => Promise<boolean>;
}

interface State<T> {
  readonly key: string | null;
  readonly data?: T;
  readonly loadError?: ApiError;
  readonly actError?: ApiError;
  readonly warnings?: readonly Problem[];
  readonly acting?: number;
}

/** Something that is loaded, polled and acted on. An answer never replaces one that was asked for later. */
export function useResource<T>(key: string | null, load: () => Promise<T>, pollMs = 0): Resource<T> {
  const [state, setState] = useState<State<T>>({ key });
  // Requests are numbered as they are made, and `shown` is the number of the one whose answer is on show.
  const latest = useRef({ key, load, asked: 0, shown: 0 }).current;
  useEffect(() => {
    latest.key = key;
    latest.load = load;
  });

  const update = useCallback(
    (change: (now: State<T>) => Partial<State<T>>): void => {
      if (latest.key !== key) return;
      setState((before) => {
        const now = before.key === key ? before : { key };
        return { ...now, ...change(now) };
      });
    },
    [key, latest],
  );
  const reload = useCallback(async (): Promise<void> => {
    if (key === null || latest.key !== key) return;
    const turn = ++latest.asked;
    const outcome = await latest.load().then(
      (data) => ({ data, loadError: undefined }),
      (error: unknown) => ({ loadError: error as ApiError }),
    );
    if (turn < latest.shown || latest.key !== key) return;
    latest.shown = turn;
    update(() => outcome);
  }, [key, latest, update]);

  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stopped = false;
    const poll = async (isFirst = false): Promise<void> => {
      if (isFirst || globalThis.document?.visibilityState !== 'hidden') await reload();
      if (pollMs > 0 && !stopped) timer = setTimeout(() => void poll(), pollMs);
    };
    void poll(true);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, [reload, pollMs]);

  const act = useCallback(
    async (action: Action<T>): Promise<boolean> => {
      update(({ acting = 0 }) => ({ acting: acting + 1, actError: undefined, warnings: undefined }));
      try {
        const data = await action((warnings) => update(() => ({ warnings })));
        if (data === undefined) await reload();
        else if (latest.key === key) {
          latest.shown = ++latest.asked;
          update(() => ({ data, loadError: undefined }));
        }
        return true;
      } catch (error) {
        update(() => ({ actError: error as ApiError }));
        return false;
      } finally {
        update(({ acting = 1 }) => ({ acting: acting - 1 }));
      }
    },
    [key, latest, reload, update],
  );
  const refresh = useCallback(async () => {
    await act(async () => {});
  }, [act]);

  const {
    data,
    actError,
    loadError,
    warnings = NO_WARNINGS,
    acting = 0,
  } = state.key === key ? state : ({} as State<T>);
  return { data, error: actError ?? loadError, warnings, busy: acting > 0, refresh, act };
}
