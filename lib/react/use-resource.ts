import { useCallback, useEffect, useRef, useState } from 'react';
import type { ApiError } from './client.js';

export interface Resource<T> {
  readonly data: T | undefined;
  /** Of the last action, or else of the last load. */
  readonly error: ApiError | undefined;
  /** Whether an action is under way. */
  readonly busy: boolean;
  /** Loads it again, and clears the error. */
  readonly refresh: () => Promise<void>;
  /** Runs an action, and shows what it gives or else loads again. Answers whether it succeeded. */
  readonly act: (action: () => Promise<T | undefined>) => Promise<boolean>;
}

interface State<T> {
  readonly key: string | null;
  readonly data?: T;
  readonly loadError?: ApiError;
  readonly actError?: ApiError;
  readonly acting?: number;
}

/** Something that is loaded, polled and acted on. An answer never replaces one that was asked for later. */
export function useResource<T>(key: string | null, load: () => Promise<T>, pollMs = 0): Resource<T> {
  const [state, setState] = useState<State<T>>({ key });
  const live = useRef({ key, load, asked: 0, shown: 0 }).current;
  useEffect(() => void Object.assign(live, { key, load }));

  const update = useCallback(
    (change: (now: State<T>) => Partial<State<T>>): void => {
      if (live.key !== key) return;
      setState((before) => {
        const now = before.key === key ? before : { key };
        return { ...now, ...change(now) };
      });
    },
    [key, live],
  );
  const reload = useCallback(async (): Promise<void> => {
    if (key === null || live.key !== key) return;
    const turn = ++live.asked;
    const outcome = await live.load().then(
      (data) => ({ data, loadError: undefined }),
      (error: unknown) => ({ loadError: error as ApiError }),
    );
    if (turn < live.shown || live.key !== key) return;
    live.shown = turn;
    update(() => outcome);
  }, [key, live, update]);

  useEffect(() => {
    let [timer, stopped]: [ReturnType<typeof setTimeout> | undefined, boolean] = [undefined, false];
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
    async (action: () => Promise<T | undefined>): Promise<boolean> => {
      update(({ acting = 0 }) => ({ acting: acting + 1, actError: undefined }));
      try {
        const data = await action();
        if (data === undefined) await reload();
        else if (live.key === key) {
          live.shown = ++live.asked;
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
    [key, live, reload, update],
  );
  const refresh = useCallback(async () => void (await act(async () => undefined)), [act]);

  const { data, actError, loadError, acting = 0 } = state.key === key ? state : ({} as State<T>);
  return { data, error: actError ?? loadError, busy: acting > 0, refresh, act };
}
