// The headers that make a write safe. A write that cannot honour one refuses it, since its sender counts on it.
import type { HonoRequest } from 'hono';
import type { CreateOptions } from '../operations/create.js';
import { invalidInput } from '../schema/options.js';

export const IF_MATCH = 'If-Match';
export const IDEMPOTENCY_KEY = 'Idempotency-Key';

const USE_IF_MATCH = 'An update, a delete or a fire takes If-Match.';

const ADVICE: Readonly<Record<string, string>> = {
  [IF_MATCH]: 'It is for an update, a delete or a fire.',
  [IDEMPOTENCY_KEY]:
    'It is for a create or a fire. To send an update or a delete again safely, use If-Match.',
  'If-None-Match': USE_IF_MATCH,
  'If-Unmodified-Since': USE_IF_MATCH,
};

export const isConditionHeader = (name: string): boolean => Object.hasOwn(ADVICE, name);

/** A read may ignore them all, since it loses nothing. */
export function assertHonoured(request: HonoRequest, honoured: readonly string[] = []): void {
  if (request.method === 'GET' || request.method === 'HEAD') return;
  for (const [name, advice] of Object.entries(ADVICE)) {
    if (request.header(name) === undefined || honoured.includes(name)) continue;
    throw invalidInput(`This route cannot honour the header ${name}. ${advice}`);
  }
}

export const readCreateOptions = (request: HonoRequest): CreateOptions => ({
  idempotencyKey: request.header(IDEMPOTENCY_KEY),
});

/** A fire's `Idempotency-Key` is another way to give its `requestId`. */
export function readRequestId(request: HonoRequest, inBody: string | undefined): string | undefined {
  const key = request.header(IDEMPOTENCY_KEY);
  if (key === undefined || inBody === undefined || key === inBody) return key ?? inBody;
  throw invalidInput(`requestId and ${IDEMPOTENCY_KEY} differ. Give only one of them.`);
}
