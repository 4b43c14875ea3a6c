import { dropDatabases, skipped } from './databases.js';

export const mochaHooks = { afterAll: dropDatabases };

export function mochaGlobalTeardown() {
  for (const { name, variable } of skipped)
    console.log(`SKIPPED: ${name}. Set ${variable} to its URL to test it.`);
}
