import type { ErrorBody } from '../operations/wire.js';
import type { Problem } from '../schema/errors.js';

export interface ClientOptions {
  /** The default is `/api/v1`. */
  readonly baseUrl?: string;
  /** The application's own, with its credentials. */
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

type ApiErrorCode = ErrorBody['code'] | 'NETWORK_ERROR';

/** A refusal by the API or, with the code `NETWORK_ERROR`, a request that got no answer from it. */
export class ApiError extends Error {
  override name = 'ApiError';
  readonly code: ApiErrorCode;
  /** The problems of a refused write, or the blockers of a transition. */
  readonly fields: Problem[];

  constructor(
    readonly status: number,
    { error, code, fields, blockers }: Omit<ErrorBody, 'code'> & { code: ApiErrorCode },
  ) {
    super(error);
    this.code = code;
    this.fields = fields ?? blockers ?? [];
  }
}

/** A path whose interpolated parts stay single segments. */
export const route = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  parts.reduce((path, part, i) => path + encodeURIComponent(values[i - 1]!) + part);

export interface WriteOptions {
  /** Why the write is made. It is stored in the record's history. */
  readonly reason?: string;
}

/** A path with a query of those parameters that have a value. */
export function withQuery(path: string, parameters: Record<string, string | undefined>): string {
  const given = Object.entries(parameters).filter(
    (entry): entry is [string, string] => entry[1] !== undefined,
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Calls the API. It throws only an `ApiError`. */
export async function request<T>(
  { baseUrl = '/api/v1', fetch: send = fetch }: ClientOptions,
  method: string,
  path: string,
  body?: unknown,
  headers?: Record<string, string>,
): Promise<T> {
  const init =
    method === 'GET'
      ? { method }
      : {
          method,
          headers: { 'content-type': 'application/json', ...headers },
          body: JSON.stringify(body ?? {}),
        };
  let status = 0;
  let answer: unknown;
  try {
    const response = await send(baseUrl + path, init);
    status = response.status;
    answer = await response.json();
    if (response.ok) return answer as T;
  } catch {
    // There was no answer, or a proxy's page came in place of one. Both are a NETWORK_ERROR.
  }
  const isOurs = typeof (answer as Partial<ErrorBody> | undefined)?.code === 'string';
  throw new ApiError(
    status,
    isOurs ? (answer as ErrorBody) : { error: 'The server did not answer.', code: 'NETWORK_ERROR' },
  );
}
