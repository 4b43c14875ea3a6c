import { useRef } from 'react';
import type { View } from '../operations/wire.js';
import type { Problem } from '../schema/errors.js';
import type { Key, Row } from '../schema/row.js';
import { request, route, withQuery, type ApiError, type ClientOptions, type WriteOptions } from './client.js';
import { useResource, type Resource } from './use-resource.js';

export interface LifecycleHookOptions extends ClientOptions {
  /** How often to load the view again. The default is two seconds, and 0 is never. */
  readonly pollMs?: number;
}

export interface LifecycleHook<R = Row, S = string, T = string> extends Pick<
  Resource<unknown>,
  'busy' | 'error' | 'warnings' | 'refresh'
> {
  readonly view: View<R, S, T> | undefined;
  /**
   * Fires a transition at the version of `view`. It answers whether that succeeded, and sets `error` if not. A page
   * that shows another copy of the record, such as one that it has just saved, gives that copy's `version`.
   */
  readonly fire: (
    transition: T,
    input?: Row,
    options?: WriteOptions & { readonly version?: number },
  ) => Promise<boolean>;
  readonly recover: (runId: string, how: 'retry' | 'continue' | 'cancel') => Promise<boolean>;
}

const RESEND_AFTER_MS = [200, 1000];

// `crypto.randomUUID` is missing from pages that are served without TLS.
const newRequestId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('-');

/** Whether a request may or may not have been carried out. */
const isUnanswered = (error: unknown): boolean =>
  (error as ApiError).code === 'NETWORK_ERROR' || (error as ApiError).status >= 500;

/** Sends a request again while its fate is not known. Its `requestId` keeps it from being applied twice. */
async function postUntilAnswered<T>(client: ClientOptions, path: string, body: Row): Promise<T> {
  for (const waitMs of RESEND_AFTER_MS) {
    try {
      return await request<T>(client, 'POST', path, body);
    } catch (error) {
      if (!isUnanswered(error)) throw error;
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
  }
  return request<T>(client, 'POST', path, body);
}

/** Makes the hook for one lifecycle's records. */
export function createLifecycleHook<R = Row, S = string, T extends string = string>(
  name: string,
  options: LifecycleHookOptions = {},
): (id: Key | null | undefined) => LifecycleHook<R, S, T> {
  type Answer = { data: View<R, S, T> };
  type Fired = View<R, S, T> & { warnings: Problem[] };

  return function useLifecycle(id) {
    const path = id === null || id === undefined ? null : route`/lifecycle/${name}/${id}`;
    const load = async (): Promise<View<R, S, T>> => (await request<Answer>(options, 'GET', path!)).data;
    const { data: view, act, ...rest } = useResource(path, load, options.pollMs ?? 2000);
    /** The request whose fate is not known. Asking for the same again resends it, so it cannot be applied twice. */
    const unanswered = useRef<{ asked: string; body: Row }>(undefined);

    const send = async (
      transition: T,
      input: Row | undefined,
      expectVersion: number | undefined,
      reason: string | undefined,
    ): Promise<Fired> => {
      const asked = JSON.stringify([path, transition, input]);
      if (unanswered.current?.asked !== asked) {
        const body = { transition, input, requestId: newRequestId(), expectVersion };
        unanswered.current = { asked, body };
      }
      try {
        const url = withQuery(`${path}/fire`, { reason });
        const { data } = await postUntilAnswered<{ data: Fired }>(options, url, unanswered.current.body);
        unanswered.current = undefined;
        return data;
      } catch (error) {
        if (!isUnanswered(error)) unanswered.current = undefined;
        throw error;
      }
    };
    return {
      ...rest,
      view,
      fire: (transition, input, given) =>
        act(async (warn) => {
          const { warnings, ...after } = await send(
            transition,
            input,
            given?.version ?? view?.version,
            given?.reason,
          );
          warn(warnings);
          // An actor who may no longer read the record gets no view of it.
          return after.record ? after : undefined;
        }),
      recover: (runId, how) =>
        act(async () => {
          await request(options, 'POST', path! + route`/runs/${runId}/${how}`);
        }),
    };
  };
}
