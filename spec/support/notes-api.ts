import { defineEffect, defineLifecycle, Field, ObjectSchema } from 'writegate';
import { createHandler } from 'writegate/http';

export const Note = ObjectSchema.create({
  name: 'note',
  fields: {
    title: Field.text(),
    body: Field.textarea(),
    size: Field.number({ max: 1000 }),
    tags: Field.tags(),
    extra: Field.json(),
    team: Field.text(),
    status: Field.select(['new', 'open', 'closed']),
  },
  validations: [
    {
      type: 'script',
      name: 'large',
      condition: 'record.size != null && record.size > 100',
      message: 'It is large.',
      severity: 'warning',
    },
  ],
});

const greet = defineEffect({ name: 'greet', run: () => null });

export const notes = defineLifecycle({
  name: 'notes',
  object: Note,
  initial: 'new',
  onEnter: { new: [greet] },
  states: ['new', 'open', 'closed'],
  transitions: { open: { from: 'new', to: 'open' }, close: { from: 'open', to: 'closed' } },
});

/** Calls an engine's API as the actor `ann`, or as the one that `x-actor` gives in JSON. */
export function clientOf(engine, authorize = () => true) {
  const authenticate = ({ headers }) => JSON.parse(headers.get('x-actor') ?? '{"id":"ann","team":"a"}');
  const handler = createHandler(engine, { authenticate, authorize });
  return async (method, path, body, headers) => {
    const init = {
      method,
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    };
    const response = await handler(new Request(`http://localhost/api/v1${path}`, init));
    const { status, headers: answered } = response;
    return { status, headers: answered, etag: answered.get('etag'), body: await response.json() };
  };
}

export const outcome = ({ status, body }) => [status, body.code].join(' ').trim();
