// The parts of answers that are the same in every project. `operations/wire.ts` has their types.
import { STATUSES } from '../operations/failures.js';
import { RUN_STATUSES } from '../system/run-row.js';
import {
  ANY_OBJECT,
  ANYTHING,
  described,
  FLAG,
  INSTANT,
  INTEGER,
  KEY,
  listOf,
  mapOf,
  nullable,
  NUMBER,
  objectOf,
  oneOfWords,
  ref,
  TEXT,
  type Schema,
  type Schemas,
} from './json-schema.js';

/** The prefix keeps these apart from the schemas that are named after objects. */
export const shared = (name: string): Schema => ref(`writegate.${name}`);

export const PROBLEMS = listOf(shared('Problem'));

/** What a transition says of itself, besides its title. */
export const SELF_DESCRIPTION = {
  description: TEXT,
  input: described(mapOf(ANY_OBJECT), 'The definitions of its fields.'),
};

const IMPORT_JOB = {
  jobId: described(nullable(TEXT), 'Null for a dry run.'),
  object: TEXT,
  status: oneOfWords(['running', 'succeeded', 'failed', 'cancelled', 'reverting', 'reverted', 'interrupted']),
  historical: FLAG,
  actorId: nullable(TEXT),
  startedAt: INSTANT,
  error: nullable(TEXT),
  total: INTEGER,
  created: INTEGER,
  updated: INTEGER,
  skipped: INTEGER,
  errors: INTEGER,
};

const ROW_RESULT = objectOf(
  { row: INTEGER, ok: FLAG, action: oneOfWords(['created', 'updated', 'skipped', 'failed']) },
  { line: INTEGER, id: KEY, field: TEXT, code: TEXT, error: TEXT },
);

const RUN = objectOf(
  {
    id: TEXT,
    kind: oneOfWords(['effect', 'workflow']),
    name: TEXT,
    status: oneOfWords(RUN_STATUSES),
    attempt: INTEGER,
    tries: listOf(
      objectOf(
        { startedAt: nullable(INSTANT), durationMs: nullable(NUMBER), error: nullable(TEXT) },
        { node: TEXT },
      ),
    ),
    object: nullable(TEXT),
    recordId: nullable(TEXT),
    eventKey: nullable(TEXT),
    parentRunId: nullable(TEXT),
    error: nullable(TEXT),
    continuation: nullable(
      objectOf(
        { state: oneOfWords(['pending', 'applied', 'superseded']), transition: TEXT, tries: INTEGER },
        { error: TEXT },
      ),
    ),
    erased: FLAG,
    createdAt: INSTANT,
    finishedAt: nullable(INSTANT),
  },
  {
    input: ANYTHING,
    result: ANYTHING,
    revision: TEXT,
    parameters: ANY_OBJECT,
    steps: listOf(
      objectOf(
        { key: TEXT, type: TEXT },
        { result: ANYTHING, branch: TEXT, terminate: oneOfWords(['success', 'failure']) },
      ),
    ),
    failedNode: nullable(TEXT),
  },
);

const SCHEMAS: Schemas = {
  ErrorCode: oneOfWords([...Object.keys(STATUSES), 'INTERNAL_ERROR']),
  Error: {
    ...objectOf(
      { error: TEXT, code: shared('ErrorCode') },
      { object: TEXT, fields: PROBLEMS, blockers: PROBLEMS },
    ),
    additionalProperties: true,
  },
  Problem: objectOf(
    { field: described(TEXT, 'A field, or `_record` for the record as a whole.'), code: TEXT, message: TEXT },
    { rule: TEXT, constraint: ANY_OBJECT, index: INTEGER, recordId: KEY },
  ),
  HistoryEntry: objectOf(
    {
      field: TEXT,
      from: ANYTHING,
      to: ANYTHING,
      actorId: nullable(TEXT),
      at: INSTANT,
      source: oneOfWords(['write', 'transition', 'seed', 'import', 'undo', 'rename']),
    },
    {
      reason: TEXT,
      via: TEXT,
      erased: FLAG,
      transition: TEXT,
      input: ANY_OBJECT,
      requestId: TEXT,
      version: INTEGER,
    },
  ),
  Lifecycle: objectOf({
    name: TEXT,
    title: TEXT,
    object: TEXT,
    field: TEXT,
    initial: TEXT,
    states: listOf(objectOf({ name: TEXT, title: TEXT, final: FLAG }, { retired: FLAG })),
    transitions: listOf(
      objectOf(
        { name: TEXT, title: TEXT, from: listOf(TEXT), to: listOf(TEXT), manual: FLAG },
        { ...SELF_DESCRIPTION, accept: listOf(TEXT) },
      ),
    ),
  }),
  Run: RUN,
  RunStats: objectOf({
    kind: oneOfWords(['effect', 'workflow', 'timer']),
    name: TEXT,
    queued: INTEGER,
    running: INTEGER,
    failed: INTEGER,
    blocked: INTEGER,
    oldestWaitMs: nullable(NUMBER),
  }),
  Workflow: objectOf({
    key: TEXT,
    title: TEXT,
    revision: TEXT,
    enabled: FLAG,
    parameters: ANY_OBJECT,
    graph: ANY_OBJECT,
  }),
  ImportJob: objectOf(IMPORT_JOB),
  ImportReport: objectOf({ ...IMPORT_JOB, results: listOf(ROW_RESULT) }),
  UndoReport: objectOf({
    jobId: TEXT,
    deleted: INTEGER,
    restored: INTEGER,
    skipped: INTEGER,
    kept: listOf(
      objectOf({
        id: KEY,
        reason: oneOfWords(['changed', 'deleted', 'erased', 'referenced', 'refused']),
        message: TEXT,
      }),
    ),
  }),
};

export const SHARED_SCHEMAS: Schemas = Object.fromEntries(
  Object.entries(SCHEMAS).map(([name, schema]) => [`writegate.${name}`, schema]),
);
