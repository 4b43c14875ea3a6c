import { Hono } from 'hono';
import type { Engine } from '../engine.js';
import { legalNextStates } from '../rules/next-states.js';
import type { ObjectNamed } from '../operations/call.js';
import { answer } from './errors.js';

/** What the schemas say. These read no record. */
export function metaRoutes(engine: Engine, named: ObjectNamed): Hono {
  return new Hono()
    .on('GET', ['/object', '/objects'], () => answer({ objects: engine.objects }))
    .get('/object/:name', (c) => answer(named(c.req.param('name'))))
    .get('/object/:name/state/:field', (c) => {
      const { name, field } = c.req.param();
      const object = named(name);
      const from = c.req.query('from');
      if (!from) return answer({ object: name, field, from: null, next: null });
      return answer({ object: name, field, from, next: legalNextStates(object, field, from) });
    })
    .get('/lifecycle', () => answer({ lifecycles: engine.lifecycles.list() }));
}
