// The routes for one record of an object.
import type { CompiledObject } from '../rules/compile.js';
import { holdsJson } from '../schema/object.js';
import { findStates, stateName, storedValueOf } from './fields.js';
import {
  described,
  exactly,
  FLAG,
  KEY,
  listOf,
  nullable,
  objectOf,
  ref,
  TEXT,
  type Schema,
  type Schemas,
} from './json-schema.js';
import { IDEMPOTENCY_KEY, IF_MATCH, REASON, type Route } from './route.js';
import { PROBLEMS, shared } from './shared-schemas.js';

/** The parameters such as `expect.status`. */
export function describeExpectations({ fields, computed }: CompiledObject): Schemas {
  const comparable = [...fields.values(), ...computed.values()].filter(({ kind }) => !holdsJson(kind));
  const expectation = described(
    TEXT,
    'The write is a CONFLICT unless the record has this value. Empty text is null.',
  );
  return Object.fromEntries(comparable.map(({ name }) => [`expect.${name}`, expectation]));
}

export const describeMoves = (state: Schema): Schema =>
  listOf(objectOf({ to: state, allowed: FLAG, blockers: PROBLEMS }));

export function listRecordRoutes(compiled: CompiledObject): Route[] {
  const { name } = compiled.object;
  const path = `/data/${name}/{id}`;
  const identity = { object: exactly(name), id: KEY };
  const record = described(nullable(ref(name)), 'Null if the actor may not read it.');
  const written = { ...identity, record, warnings: PROBLEMS };
  const conditions = { query: { ...REASON, ...describeExpectations(compiled) }, headers: IF_MATCH };
  const movesRoutes = [...findStates(compiled).keys()].map((field): Route => {
    const state = ref(stateName(compiled, field));
    return {
      method: 'get',
      path: `${path}/state/${field}`,
      id: `moves.${field}`,
      summary: `The moves of ${field}, and what blocks each`,
      answer: objectOf({
        ...identity,
        field: exactly(field),
        from: nullable(storedValueOf(compiled, compiled.fields.get(field)!)),
        next: describeMoves(state),
      }),
    };
  });
  return [
    {
      method: 'post',
      path: `/data/${name}`,
      id: 'create',
      summary: 'Create a record',
      query: REASON,
      headers: IDEMPOTENCY_KEY,
      body: ref(`${name}.create`),
      answer: objectOf(written, { etag: TEXT, replayed: FLAG }),
      statuses: [201],
      hasEtag: true,
    },
    {
      method: 'get',
      path,
      id: 'get',
      summary: 'Read a record',
      answer: objectOf({ ...identity, record: ref(name), etag: TEXT }, { computed: listOf(TEXT) }),
      hasEtag: true,
    },
    {
      method: 'patch',
      path,
      id: 'update',
      summary: 'Change some fields of a record',
      ...conditions,
      body: ref(`${name}.update`),
      answer: objectOf(written, { etag: TEXT }),
      hasEtag: true,
    },
    {
      method: 'delete',
      path,
      id: 'delete',
      summary: 'Delete a record',
      ...conditions,
      answer: objectOf({ ...identity, success: exactly(true), warnings: PROBLEMS }),
    },
    {
      method: 'get',
      path: `${path}/history`,
      id: 'history',
      summary: "A record's history, oldest first",
      answer: objectOf({ ...identity, history: listOf(shared('HistoryEntry')) }),
    },
    ...movesRoutes,
  ];
}
