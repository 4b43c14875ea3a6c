// Counts and statistics, of the records that an actor may read.
import { addStays, checkStatsOptions, openStays } from '../records/state-stats.js';
import { asState } from '../rules/machines.js';
import { formatDecimal, parseDecimal } from '../schema/decimal.js';
import type { CheckedObject, StoredField } from '../schema/object.js';
import type { Call } from './call.js';
import { MOST_SCANNED, reading, scan, toSelection, type Scanned, type SelectionRequest } from './scan.js';
import type { CountsBody, StatsBody } from './wire.js';

export interface StatsRequest extends SelectionRequest {
  /** How many of the longest waiting records to give for each state. */
  readonly longest?: number;
}

type Counts = CountsBody['states'][string];

/**
 * The chosen records that the actor may read, or `'all'`. `authorize` is asked about a real record. If it answers
 * without ever looking at that, its answer holds for every record, and the database can do the counting.
 */
async function findCountable(
  call: Call,
  object: CheckedObject,
  selection: SelectionRequest,
): Promise<Scanned | 'all'> {
  const [sample] = await call.engine.list(object.name, { ...selection, limit: 1 }, call.ctx);
  if (!sample) return { records: [] };
  let hasLooked = false;
  const answer = await call.api.authorize({
    actor: call.actor,
    action: 'read',
    object,
    get record() {
      hasLooked = true;
      return sample;
    },
  });
  if (hasLooked) return scan(call, object, { ...selection, order: 'desc' }, MOST_SCANNED);
  return answer === true ? 'all' : { records: [] };
}

/** Commonest first. */
function tally({ kind }: StoredField, values: readonly { value: unknown; count: number }[]): Counts {
  const byState = new Map<string | null, number>();
  for (const { value, count } of values) {
    const text = asState(value);
    // A database may spell the state 1 as 1.0.
    const number =
      text !== null && (kind === 'number' || kind === 'decimal') ? parseDecimal(text) : undefined;
    const state = number ? formatDecimal(number) : text;
    byState.set(state, (byState.get(state) ?? 0) + count);
  }
  const counts = [...byState].map(([state, count]) => ({ state, count }));
  return counts.sort((a, b) => b.count - a.count || ((a.state ?? '') < (b.state ?? '') ? -1 : 1));
}

export async function countRecords(
  call: Call,
  object: CheckedObject,
  request: SelectionRequest = {},
): Promise<CountsBody> {
  const selection = toSelection(call, object, request);
  const found = await findCountable(call, object, selection);
  const { fields, stateFields } = call.compiled(object.name);
  const states: CountsBody['states'] = {};
  for (const field of stateFields) {
    const values =
      found === 'all'
        ? await call.engine.countBy(object.name, field, { ...selection, ...call.ctx })
        : found.records.map((record) => ({ value: record[field], count: 1 }));
    states[field] = tally(fields.get(field)!, values);
  }
  if (found !== 'all')
    return { object: object.name, total: found.records.length, complete: !found.stop, states };
  const total =
    Object.values(states)[0]?.reduce((sum, { count }) => sum + count, 0) ??
    (await call.engine.count(object.name, selection, call.ctx));
  return { object: object.name, total, complete: true, states };
}

export async function readStateStats(
  call: Call,
  object: CheckedObject,
  field: string,
  request: StatsRequest = {},
): Promise<StatsBody> {
  const selection = toSelection(call, object, request);
  const options = checkStatsOptions({ ...selection, longest: request.longest });
  const stays = openStays(call.compiled(object.name), field, options.longest);
  const found = await findCountable(call, object, selection);
  const states =
    found === 'all'
      ? await call.engine.stateStats(object.name, field, { ...options, ...call.ctx })
      : await reading(call, object, async (read) => {
          await addStays(read, stays, field, found.records);
          return stays.report(read.hookContext.now);
        });
  return { object: object.name, field, complete: found === 'all' || !found.stop, states };
}
