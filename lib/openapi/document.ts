// The OpenAPI document of an engine's HTTP API. It is made from the definitions, and reads no record.
import { createHash } from 'node:crypto';
import type { Engine } from '../engine.js';
import { compileAll } from '../rules/link-objects.js';
import { describeObject } from './fields.js';
import { IMPORT_REQUEST, JOB_ROUTES, listImportRoutes } from './import-routes.js';
import { listLifecycleRoutes } from './lifecycle-routes.js';
import { listListRoutes } from './list-routes.js';
import { MANAGE_ROUTES } from './manage-routes.js';
import { META_ROUTES } from './meta-routes.js';
import { listRecordRoutes } from './record-routes.js';
import { describeFailure, describeRoute, type Route } from './route.js';
import { SHARED_SCHEMAS } from './shared-schemas.js';

export interface DocumentOptions {
  /** Where the routes are, as a path or a whole URL. */
  readonly serverUrl: string;
  /** For a handler that has no `authenticate`, and so serves nothing else. */
  readonly onlyMeta?: boolean;
}

export function buildOpenApi(engine: Engine, { serverUrl, onlyMeta }: DocumentOptions): object {
  const objects = compileAll(engine.objects);
  const lifecycles = engine.lifecycles.list();
  const schemas = { ...SHARED_SCHEMAS, 'writegate.ImportRequest': IMPORT_REQUEST };
  const routesByTag = new Map<string, readonly Route[]>();
  for (const [name, compiled] of Object.entries(objects)) {
    Object.assign(schemas, describeObject(compiled));
    const own = lifecycles.filter(({ object }) => object === name);
    routesByTag.set(name, [
      ...listListRoutes(compiled, own),
      ...listRecordRoutes(compiled),
      ...listImportRoutes(name),
    ]);
    for (const lifecycle of own)
      routesByTag.set(`lifecycle.${lifecycle.name}`, listLifecycleRoutes(lifecycle, compiled));
  }
  routesByTag.set('writegate.imports', JOB_ROUTES).set('writegate.manage', MANAGE_ROUTES);
  if (onlyMeta) routesByTag.clear();
  routesByTag.set('writegate.meta', META_ROUTES);

  const paths: Record<string, object> = {};
  for (const [tag, routes] of routesByTag) {
    for (const route of routes)
      paths[route.path] = { ...paths[route.path], [route.method]: describeRoute(route, tag) };
  }
  const components = { schemas, responses: { Failure: describeFailure() } };
  // The version changes just when a client would have to be made again.
  const version = createHash('sha256')
    .update(JSON.stringify([paths, components]))
    .digest('hex')
    .slice(0, 12);
  return {
    openapi: '3.1.0',
    info: { title: 'Writegate API', version },
    servers: [{ url: serverUrl }],
    paths,
    components,
  };
}
