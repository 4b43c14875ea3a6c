// The routes that list and count an object's records.
import type { LifecycleOutline } from '../operations/wire.js';
import type { CompiledObject } from '../rules/compile.js';
import { isOrdered } from '../rules/filter.js';
import { holdsJson, isSortable, listSearchable } from '../schema/object.js';
import { findStates, stateName, valueOf } from './fields.js';
import {
  described,
  exactly,
  FLAG,
  INSTANT,
  INTEGER,
  KEY,
  listOf,
  mapOf,
  nullable,
  objectOf,
  oneOfWords,
  ref,
  TEXT,
  type Schema,
  type Schemas,
} from './json-schema.js';
import { describeAvailable } from './lifecycle-routes.js';
import { describeMoves } from './record-routes.js';
import { PAGE_SIZE, type Route } from './route.js';

/** A field that is called like one of these is named with `filter.` before it. */
const OPTIONS = ['q', 'sort', 'order', 'limit', 'cursor', 'include', 'longest'];

/** Empty text stands for null. */
const NOTHING = exactly('');

/** The parameters that choose records, such as `status.in`. */
function describeFilters(compiled: CompiledObject): Schemas {
  const searchable = listSearchable(compiled.object);
  const filters: Record<string, Schema> = {};
  if (searchable.length > 0) filters.q = described(TEXT, `Text to look for in ${searchable.join(', ')}.`);
  for (const field of compiled.fields.values()) {
    if (holdsJson(field.kind)) continue;
    const { name } = field;
    const value = valueOf(compiled, field);
    const orNull = field.kind === 'text' ? value : { anyOf: [value, NOTHING] };
    filters[OPTIONS.includes(name) ? `filter.${name}` : name] = orNull;
    filters[`${name}.ne`] = orNull;
    for (const test of ['in', 'nin']) filters[`${name}.${test}`] = listOf(orNull);
    for (const test of isOrdered(field) ? ['gt', 'gte', 'lt', 'lte'] : []) filters[`${name}.${test}`] = value;
  }
  return filters;
}

function describeDetails(compiled: CompiledObject, lifecycles: readonly LifecycleOutline[]): Schema {
  const plain = [...findStates(compiled).keys()].filter(
    (name) => !lifecycles.some(({ field }) => field === name),
  );
  const title = nullable(TEXT);
  return objectOf({
    id: KEY,
    etag: TEXT,
    next: objectOf(
      Object.fromEntries(plain.map((field) => [field, describeMoves(ref(stateName(compiled, field)))])),
    ),
    available: objectOf(Object.fromEntries(lifecycles.map((each) => [each.name, describeAvailable(each)]))),
    titles: mapOf({ anyOf: [title, listOf(title)] }),
  });
}

const STATE_STATS = objectOf({
  state: nullable(TEXT),
  count: INTEGER,
  stays: INTEGER,
  medianMs: nullable(INTEGER),
  p90Ms: nullable(INTEGER),
  longestWaiting: listOf(objectOf({ id: KEY, since: INSTANT, waitedMs: INTEGER })),
});

export function listListRoutes(compiled: CompiledObject, lifecycles: readonly LifecycleOutline[]): Route[] {
  const { name } = compiled.object;
  const object = exactly(name);
  const filters = describeFilters(compiled);
  const sortable = [...compiled.fields.values()].filter(isSortable).map((field) => field.name);
  const complete = described(FLAG, 'False if there were too many records to put them all to `authorize`.');
  const statsRoutes = compiled.stateFields.map((field): Route => ({
    method: 'get',
    path: `/stats/${name}/${field}`,
    id: `stats.${field}`,
    summary: `How long records stay in each state of ${field}`,
    query: { ...filters, longest: described(INTEGER, 'How many waiting records to give for each state.') },
    answer: objectOf({ object, field: exactly(field), complete, states: listOf(STATE_STATS) }),
  }));
  const counts = mapOf(listOf(objectOf({ state: nullable(TEXT), count: INTEGER })));
  return [
    {
      method: 'get',
      path: `/data/${name}`,
      id: 'list',
      summary: 'List records',
      query: {
        sort: listOf(oneOfWords(sortable.flatMap((field) => [field, `-${field}`]))),
        order: oneOfWords(['asc', 'desc']),
        limit: PAGE_SIZE,
        cursor: described(TEXT, 'The `nextCursor` of the page before.'),
        include: described(exactly('next'), "Adds each record's moves, and the titles of its lookups."),
        ...filters,
      },
      answer: objectOf(
        { object, records: listOf(ref(name)), nextCursor: nullable(TEXT) },
        { details: listOf(describeDetails(compiled, lifecycles)) },
      ),
    },
    {
      method: 'get',
      path: `/counts/${name}`,
      id: 'count',
      summary: 'Count records, in all and by state',
      query: filters,
      answer: objectOf({ object, total: INTEGER, complete, states: counts }),
    },
    ...statsRoutes,
  ];
}
