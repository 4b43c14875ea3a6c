import { connect, dropAll } from '../support/databases.js';
import { millisecondsOf, serveSide } from '../support/measure.js';
import { kitOf } from '../wide/kit.js';

await serveSide(async (_, config) => {
  const db = await connect(config);
  let made = 0;
  return async (group, title, count) => {
    const { default: casesOf } = await import(`../wide/${group}.js`);
    const cases = casesOf(kitOf(db, config, `t${made++}`, count ?? 0));
    if (title === undefined) return Object.keys(cases);
    const [work, check] = await cases[title]();
    const ms = await millisecondsOf(work);
    await check();
    await dropAll();
    return count / (ms / 1000);
  };
});
