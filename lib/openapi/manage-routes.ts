// The routes for runs and workflows.
import { RUN_STATUSES } from '../system/run-row.js';
import {
  ANY_OBJECT,
  ANYTHING,
  closedObjectOf,
  described,
  exactly,
  FLAG,
  INTEGER,
  listOf,
  NUMBER,
  objectOf,
  oneOfWords,
  TEXT,
  type Schema,
} from './json-schema.js';
import { PAGE_SIZE, type Route } from './route.js';
import { shared } from './shared-schemas.js';

export const inData = (data: Schema): Schema => objectOf({ data });

const RUN = inData(shared('Run'));

/** `path` is that of one run. */
export function listRecoveryRoutes(path: string): Route[] {
  const recovery = (id: string, summary: string): Route => ({
    method: 'post',
    path: `${path}/${id}`,
    id,
    summary,
    answer: RUN,
  });
  return [
    { ...recovery('retry', 'Retry a run'), body: closedObjectOf({}, { force: FLAG }) },
    recovery('continue', 'Try again the transition that follows a run'),
    recovery('cancel', 'Cancel a run'),
  ];
}

const TRIGGERED = {
  oneOf: [
    objectOf({ status: exactly('accepted'), eventKey: TEXT }),
    objectOf({ status: exactly('skipped'), reason: oneOfWords(['not-found', 'disabled']) }),
  ],
};

export const MANAGE_ROUTES: readonly Route[] = [
  {
    method: 'get',
    path: '/manage/runs',
    id: 'runs',
    summary: 'List runs, newest first',
    query: {
      status: oneOfWords(RUN_STATUSES),
      kind: oneOfWords(['effect', 'workflow']),
      name: TEXT,
      object: TEXT,
      recordId: TEXT,
      eventKey: TEXT,
      before: described(TEXT, 'The id of the last run of the page before.'),
      limit: PAGE_SIZE,
    },
    answer: inData(listOf(shared('Run'))),
  },
  {
    method: 'get',
    path: '/manage/runs/stats',
    id: 'stats',
    summary: 'How each effect, workflow and timer is doing',
    answer: inData(listOf(shared('RunStats'))),
  },
  {
    method: 'post',
    path: '/manage/runs/prune',
    id: 'prune',
    summary: 'Delete finished runs',
    body: closedObjectOf({ olderThan: described(NUMBER, 'An age in milliseconds.') }),
    answer: inData(objectOf({ pruned: INTEGER })),
  },
  { method: 'get', path: '/manage/runs/{id}', id: 'run', summary: 'Read a run', answer: RUN },
  ...listRecoveryRoutes('/manage/runs/{id}'),
  {
    method: 'get',
    path: '/manage/workflows',
    id: 'workflows',
    summary: 'List workflows',
    answer: inData(listOf(shared('Workflow'))),
  },
  {
    method: 'patch',
    path: '/manage/workflows/{key}',
    id: 'configure',
    summary: 'Switch a workflow on or off, or change its parameters',
    body: closedObjectOf({}, { enabled: FLAG, parameters: ANY_OBJECT }),
    answer: inData(shared('Workflow')),
  },
  {
    method: 'post',
    path: '/manage/workflows/{key}/runs',
    id: 'trigger',
    summary: 'Run a workflow',
    body: closedObjectOf({}, { input: ANYTHING, eventKey: TEXT }),
    answer: inData(TRIGGERED),
    statuses: [200, 202],
  },
];
