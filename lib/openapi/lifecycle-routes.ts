// The routes of one lifecycle.
import type { LifecycleOutline } from '../operations/wire.js';
import type { CompiledObject } from '../rules/compile.js';
import { describeInput } from './fields.js';
import {
  closedObjectOf,
  described,
  exactly,
  FLAG,
  INSTANT,
  INTEGER,
  KEY,
  listOf,
  nullable,
  objectOf,
  oneOfWords,
  ref,
  TEXT,
  type Schema,
  type Schemas,
} from './json-schema.js';
import { inData, listRecoveryRoutes } from './manage-routes.js';
import { describeExpectations } from './record-routes.js';
import { IDEMPOTENCY_KEY, IF_MATCH, REASON, type Route } from './route.js';
import { PROBLEMS, SELF_DESCRIPTION, shared } from './shared-schemas.js';

const stateOf = ({ states }: LifecycleOutline): Schema => oneOfWords(states.map(({ name }) => name));

function transitionAmong(transitions: LifecycleOutline['transitions']): Schema {
  return transitions.length > 0 ? oneOfWords(transitions.map(({ name }) => name)) : TEXT;
}

/** The manual transitions from a record's state. */
export function describeAvailable(lifecycle: LifecycleOutline): Schema {
  const state = stateOf(lifecycle);
  const required = {
    name: transitionAmong(lifecycle.transitions.filter(({ manual }) => manual)),
    title: TEXT,
    to: { anyOf: [state, listOf(state)] },
    accept: listOf(TEXT),
    allowed: FLAG,
    blockers: PROBLEMS,
  };
  return listOf(objectOf(required, SELF_DESCRIPTION));
}

function describeView(lifecycle: LifecycleOutline): Schemas {
  return {
    record: ref(lifecycle.object),
    etag: TEXT,
    state: nullable(stateOf(lifecycle)),
    available: describeAvailable(lifecycle),
    timers: listOf(
      objectOf({ name: TEXT, transition: transitionAmong(lifecycle.transitions), dueAt: INSTANT }),
    ),
    history: objectOf({
      transitions: listOf(shared('HistoryEntry')),
      effectRuns: listOf(shared('Run')),
      hasEarlierTransitions: FLAG,
      hasEarlierRuns: FLAG,
    }),
  };
}

/** One body for each manual transition, so that a client is held to that one's input. */
function describeFireBodies({ transitions }: LifecycleOutline, compiled: CompiledObject): Schema[] {
  const options = {
    requestId: described(TEXT, 'Firing again with the same one changes nothing.'),
    expectVersion: described(INTEGER, 'It is a CONFLICT unless the record is at this version.'),
    dryRun: described(FLAG, 'Gives the verdict, and changes nothing.'),
  };
  return transitions
    .filter(({ manual }) => manual)
    .map(({ name, title, description, input: fields, accept = [] }) => {
      const input = describeInput(compiled, fields, accept);
      const transition = exactly(name);
      const body = input.required
        ? closedObjectOf({ transition, input }, options)
        : closedObjectOf({ transition }, { input, ...options });
      return { ...body, title, description };
    });
}

export function listLifecycleRoutes(lifecycle: LifecycleOutline, compiled: CompiledObject): Route[] {
  const path = `/lifecycle/${encodeURIComponent(lifecycle.name)}`;
  const view = describeView(lifecycle);
  const afterWrite = (required: Schemas, optional?: Schemas): Schema =>
    inData(
      described(
        objectOf({ ...required, warnings: PROBLEMS }, { ...view, ...optional }),
        'The view is left out if the actor may not read the record.',
      ),
    );
  const bodies = describeFireBodies(lifecycle, compiled);
  const fire: Route = {
    method: 'post',
    path: `${path}/{id}/fire`,
    id: 'fire',
    summary: 'Fire a transition',
    query: { ...REASON, ...describeExpectations(compiled) },
    headers: { ...IF_MATCH, ...IDEMPOTENCY_KEY },
    body: { oneOf: bodies },
    answer: afterWrite({ version: INTEGER, replayed: FLAG }, { dryRun: exactly(true) }),
    hasEtag: true,
  };
  return [
    {
      method: 'get',
      path: `${path}/lifecycle`,
      id: 'outline',
      summary: 'Its states and transitions',
      answer: inData(shared('Lifecycle')),
    },
    {
      method: 'post',
      path,
      id: 'create',
      summary: 'Create a record in the initial state',
      query: REASON,
      headers: IDEMPOTENCY_KEY,
      body: ref(`${lifecycle.object}.create`),
      answer: afterWrite({ id: KEY }, { version: INTEGER, replayed: FLAG }),
      statuses: [201],
      hasEtag: true,
    },
    {
      method: 'get',
      path: `${path}/{id}`,
      id: 'view',
      summary: 'A record, what can be done to it, and what has happened to it',
      answer: inData(objectOf({ ...view, version: INTEGER })),
      hasEtag: true,
    },
    ...(bodies.length > 0 ? [fire] : []),
    ...listRecoveryRoutes(`${path}/{id}/runs/{run}`),
  ];
}
