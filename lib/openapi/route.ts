// One route of the API, and how OpenAPI describes it.
import { STATUSES } from '../operations/failures.js';
import { described, KEY, TEXT, type Schema, type Schemas } from './json-schema.js';
import { shared } from './shared-schemas.js';

export interface Route {
  readonly method: 'get' | 'post' | 'patch' | 'delete';
  /** With its parameters in braces. */
  readonly path: string;
  readonly id: string;
  readonly summary: string;
  /** The path's parameters that take only some values. Any other takes a key. */
  readonly params?: Schemas;
  readonly query?: Schemas;
  readonly headers?: Schemas;
  /** A body of JSON. It may be left out if none of its keys is required. */
  readonly body?: Schema;
  /** The media types of files that may be sent in place of that. */
  readonly files?: readonly string[];
  readonly answer: Schema;
  /** The default is 200. */
  readonly statuses?: readonly number[];
  readonly hasEtag?: boolean;
}

export const REASON = { reason: described(TEXT, 'Why the write is made. It is stored in history.') };
export const IF_MATCH = {
  'If-Match': described(TEXT, 'The ETag that was read. If the record has changed since, the answer is 412.'),
};
export const IDEMPOTENCY_KEY = {
  'Idempotency-Key': described(
    TEXT,
    'A request that is sent again with the same key is carried out only once.',
  ),
};
export const PAGE_SIZE: Schema = {
  type: 'integer',
  minimum: 1,
  maximum: 500,
  description: 'The default is 50.',
};

const json = (schema: Schema): object => ({ 'application/json': { schema } });

/** A list is written with commas, as in `status.in=sent,overdue`. */
function describeParameters(place: 'query' | 'header', schemas: Schemas = {}): object[] {
  return Object.entries(schemas).map(([name, { description, ...schema }]) => ({
    name,
    in: place,
    description,
    schema,
    ...(schema.type === 'array' && { explode: false }),
  }));
}

function describeBody(body: Schema, files: readonly string[] = []): object {
  const content = Object.fromEntries(files.map((type) => [type, {}]));
  return {
    required: '$ref' in body || 'required' in body || 'oneOf' in body,
    content: { ...json(body), ...content },
  };
}

export function describeRoute(route: Route, tag: string): object {
  const { path, params, body, statuses = [200] } = route;
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: params?.[name!] ?? KEY,
  }));
  const answer = {
    description: 'Success.',
    ...(route.hasEtag && { headers: { ETag: { description: 'For `If-Match`.', schema: TEXT } } }),
    content: json(route.answer),
  };
  const failure = { $ref: '#/components/responses/Failure' };
  return {
    operationId: `${tag}.${route.id}`,
    summary: route.summary,
    tags: [tag],
    parameters: [
      ...inPath,
      ...describeParameters('query', route.query),
      ...describeParameters('header', route.headers),
    ],
    requestBody: body && describeBody(body, route.files),
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, answer])),
      '4XX': failure,
      '5XX': failure,
    },
  };
}

/** The answer to any request that fails, with the codes of each status. */
export function describeFailure(): object {
  const byStatus = Map.groupBy(Object.entries(STATUSES), ([, status]) => status);
  const lines = [...byStatus].map(
    ([status, codes]) => `- ${status}: ${codes.map(([code]) => code).join(', ')}`,
  );
  return {
    description: ['The request failed. A CONFLICT over `If-Match` is a 412.', '', ...lines].join('\n'),
    content: json(shared('Error')),
  };
}
