import type { LifecycleOutline, Panel } from '../operations/wire.js';
import { request, type ClientOptions } from '../react/client.js';
import { useResource, type Resource } from '../react/use-resource.js';
import type { CheckedObject } from '../schema/object.js';

export const POLL_MS = 1500;
const TOKEN = 'writegate token';

export const client: ClientOptions = {
  fetch(url, init) {
    const token = sessionStorage.getItem(TOKEN);
    return fetch(url, {
      ...init,
      headers: { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) },
    });
  },
};

/** Keeps a token for this tab. */
export function signIn(token: string): void {
  sessionStorage.setItem(TOKEN, token);
  location.reload();
}

export const call = <T>(method: string, path: string, body?: unknown): Promise<T> =>
  request<T>(client, method, path, body);

export const useGet = <T>(path: string, pollMs = 0): Resource<T> =>
  useResource(path, () => call<T>('GET', path), pollMs);

/** What does not change while the server runs. */
export interface Meta {
  readonly objects: CheckedObject[];
  readonly lifecycles: LifecycleOutline[];
  readonly panels: Panel[];
}

export async function loadMeta(): Promise<Meta> {
  const parts = [
    call('GET', '/meta/object'),
    call('GET', '/meta/lifecycle'),
    request({ baseUrl: '' }, 'GET', '/console.json'),
  ];
  return Object.assign({}, ...(await Promise.all(parts))) as Meta;
}
