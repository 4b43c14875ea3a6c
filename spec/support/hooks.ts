import { chromium } from './browser.js';
import { dropDatabases, skipped } from './databases.js';

export const mochaHooks = { afterAll: dropDatabases };

export function mochaGlobalTeardown() {
  if (!process.env.WRITEGATE_TEST_REDIS)
    console.log('SKIPPED: BullMQ. Set WRITEGATE_TEST_REDIS to a Redis URL to test it.');
  if (!process.env.WRITEGATE_TEST_LARGE)
    console.log('SKIPPED: the largest files. Set WRITEGATE_TEST_LARGE=1 to load them.');
  if (!chromium)
    console.log('SKIPPED: the browser. Install Chromium, or set WRITEGATE_TEST_CHROMIUM to its path.');
  for (const { name, variable } of skipped)
    console.log(`SKIPPED: ${name}. Set ${variable} to its URL to test it.`);
}
