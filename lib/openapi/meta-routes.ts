// The routes that say what the definitions are.
import { ANY_OBJECT, KEY, listOf, nullable, objectOf, TEXT } from './json-schema.js';
import type { Route } from './route.js';
import { shared } from './shared-schemas.js';

export const META_ROUTES: readonly Route[] = [
  {
    method: 'get',
    path: '/meta/object',
    id: 'objects',
    summary: 'The definitions of all objects',
    answer: objectOf({ objects: listOf(ANY_OBJECT) }),
  },
  {
    method: 'get',
    path: '/meta/object/{name}',
    id: 'object',
    summary: "One object's definition",
    answer: ANY_OBJECT,
  },
  {
    method: 'get',
    path: '/meta/object/{name}/state/{field}',
    id: 'next',
    summary: 'The states that may follow one',
    query: { from: TEXT },
    answer: objectOf({ object: TEXT, field: TEXT, from: nullable(TEXT), next: nullable(listOf(KEY)) }),
  },
  {
    method: 'get',
    path: '/meta/lifecycle',
    id: 'lifecycles',
    summary: 'The states and transitions of all lifecycles',
    answer: objectOf({ lifecycles: listOf(shared('Lifecycle')) }),
  },
];
