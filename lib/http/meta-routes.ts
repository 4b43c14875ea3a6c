import { Hono } from 'hono';
import type { Engine } from '../engine.js';
import { legalNextStates } from '../rules/next-states.js';
import { lookUp } from '../schema/look-up.js';
import type { CheckedObject } from '../schema/object.js';
import { answer } from './errors.js';
import { takes } from './query.js';

/** What the schemas say. These read no record. */
export function metaRoutes(engine: Engine): Hono {
  const objects = new Map(engine.objects.map((object) => [object.name, object]));
  const named = (name: string): CheckedObject => lookUp(objects, 'object', name);
  return new Hono()
    .on('GET', ['/object', '/objects'], takes(), () => answer({ objects: engine.objects }))
    .get('/object/:name', takes(), (c) => answer(named(c.req.param('name'))))
    .get('/object/:name/state/:field', takes('from'), (c) => {
      const { name, field } = c.req.param();
      const object = named(name);
      const from = c.req.query('from');
      if (!from) return answer({ object: name, field, from: null, next: null });
      return answer({ object: name, field, from, next: legalNextStates(object, field, from) });
    })
    .get('/lifecycle', takes(), () => answer({ lifecycles: engine.lifecycles.list() }));
}
