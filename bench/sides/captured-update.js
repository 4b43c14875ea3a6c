// One guarded update of a million rows, in a process of its own, so that its peak memory can be told.
import { openSide } from '../support/layers.js';
import { millisecondsOf } from '../support/measure.js';

const side = await openSide(JSON.parse(process.argv[2]), process.argv[3], true, 1_000_000);
const ms = await millisecondsOf(() => side.layer.moveAll('working'));
await side.close();
process.send({ ms, megabytes: process.resourceUsage().maxRSS / 1024 }, () => process.disconnect());
