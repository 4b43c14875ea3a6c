// pg's pool gives out the same client each time, so nothing in a transaction of Drizzle's shows that it has ended. A
// client that Drizzle uses is therefore lent as a new object each time. Others are not, since Kysely knows a client by its identity.
import { noteLease } from '../../../db/layer-transactions.js';

/** These use private fields, which a proxy lacks. */
const OWN_METHODS: readonly PropertyKey[] = ['query', 'emit'];
const BEGINS = /^begin\b/;

const usedByDrizzle = new WeakSet<object>();

/** Drizzle sends its BEGIN in lower case, and with parsers of its own. A spec pins that. */
export function noteIfDrizzles(client: object, query: { text?: string; types?: unknown }): void {
  if (query.types && BEGINS.test(query.text ?? '')) usedByDrizzle.add(client);
}

export function lend(client: object): object {
  const lease = usedByDrizzle.has(client) ? new Proxy(client, { get }) : client;
  noteLease(client, lease);
  return lease;
}

function get(client: object, name: PropertyKey): unknown {
  const value: unknown = Reflect.get(client, name);
  return OWN_METHODS.includes(name) ? (value as () => unknown).bind(client) : value;
}
