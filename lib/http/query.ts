// A request's query parameters. One that its route does not use is refused, since the caller must have meant something by it.
import type { HonoRequest, MiddlewareHandler } from 'hono';
import type { Expected } from '../operations/expected.js';
import { invalidInput } from '../schema/options.js';
import { didYouMean, formatList, show } from '../schema/wording.js';
import { assertHonoured, IF_MATCH, isConditionHeader } from './conditions.js';
import type { Env } from './env.js';

const EXPECT_PREFIX = 'expect.';

/** Stands for each parameter such as `expect.status`. */
export const EXPECTATIONS = `${EXPECT_PREFIX}FIELD`;

/** Many clients write a list by repeating its parameter, and not with commas. */
const isList = (name: string): boolean => /^sort$|\.n?in$/.test(name);

/** All the parameters, of which each but a list must be given only once. */
export function readQuery(request: HonoRequest): Record<string, string> {
  const entries = Object.entries(request.queries());
  const repeated = entries.find(([name, values]) => values!.length > 1 && !isList(name));
  if (repeated) throw invalidInput(`${show(repeated[0])} is given more than once.`);
  return Object.fromEntries(entries.map(([name, values]) => [name, values!.join()]));
}

/** The middleware for a route that takes these parameters and conditional headers, and no others. */
export function takes<Path extends string>(...taken: string[]): MiddlewareHandler<Env, Path> {
  const names = taken.filter((name) => !isConditionHeader(name));
  const isTaken = (name: string): boolean =>
    names.includes(name.startsWith(EXPECT_PREFIX) ? EXPECTATIONS : name);
  return async ({ req }, next) => {
    assertHonoured(req, taken);
    const unknown = Object.keys(readQuery(req)).find((name) => !isTaken(name));
    if (unknown === undefined) return next();
    const hint = didYouMean(unknown, names) || ` It takes ${names.length > 0 ? formatList(names) : 'none'}.`;
    throw invalidInput(`This route has no parameter ${show(unknown)}.${hint}`);
  };
}

/** `If-Match` and `?expect.status=open` make a write conditional on what the caller last saw. */
export function readExpected(request: HonoRequest): Expected {
  const given = Object.entries(readQuery(request)).filter(([name]) => name.startsWith(EXPECT_PREFIX));
  return {
    values: Object.fromEntries(given.map(([name, text]) => [name.slice(EXPECT_PREFIX.length), text])),
    ifMatch: request.header(IF_MATCH),
  };
}
