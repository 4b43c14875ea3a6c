// The OpenAPI document of an engine's HTTP API. It is made from the definitions, and reads no record.
import { createHash } from 'node:crypto';
import type { Engine } from '../engine.js';
import { listScopes } from '../pipeline/actor-scopes.js';
import { coreOf } from '../pipeline/engine-core.js';
import { compileAll } from '../rules/link-objects.js';
import type { Actor } from '../schema/actor.js';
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
  /** Whose client it is for. A handler without `authenticate` has no actor, and serves only `/meta`. */
  readonly actor: Actor | undefined;
}

/** By object, the fields that a scope sets in a new record. */
type Stamped = ReadonlyMap<string, readonly string[]>;

/** Makes an engine's documents. Most actors have the same one, which is made only once. */
export class OpenApiDocuments {
  private readonly made = new Map<string, object>();

  constructor(private readonly engine: Engine) {}

  get({ serverUrl, actor }: DocumentOptions): object {
    const stamped = actor && findStamped(this.engine, actor);
    const key = stamped ? JSON.stringify([...stamped]) : '';
    const document = this.made.getOrInsertComputed(key, () => describeApi(this.engine, stamped));
    return { openapi: '3.1.0', servers: [{ url: serverUrl }], ...document };
  }
}

function findStamped(engine: Engine, actor: Actor): Stamped {
  const stamped = new Map<string, string[]>();
  for (const [object, values] of listScopes(coreOf(engine), actor)) {
    stamped.set(
      object,
      Object.keys(values).filter((field) => values[field] !== null),
    );
  }
  return stamped;
}

/** `stamped` is undefined if there is no actor. */
function describeApi(engine: Engine, stamped: Stamped | undefined): object {
  const objects = compileAll(engine.objects);
  const lifecycles = engine.lifecycles.list();
  const schemas = { ...SHARED_SCHEMAS, 'writegate.ImportRequest': IMPORT_REQUEST };
  const routesByTag = new Map<string, readonly Route[]>();
  for (const [name, compiled] of Object.entries(objects)) {
    Object.assign(schemas, describeObject(compiled, stamped?.get(name) ?? []));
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
  if (!stamped) routesByTag.clear();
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
  return { info: { title: 'Writegate API', version }, paths, components };
}
