// What `include=next` adds to a page. The number of its queries follows from the definitions, and not from the page.
import { viewersByCore } from '../automation/lifecycle/lifecycles.js';
import { coreOf } from '../pipeline/engine-core.js';
import { keysIn } from '../pipeline/lookups.js';
import { nextStates } from '../records/check.js';
import { addTo } from '../schema/groups.js';
import { keyOf, type CheckedObject, type StoredField } from '../schema/object.js';
import { Refusal, type Key, type Row } from '../schema/row.js';
import { recordTitle } from '../schema/titles.js';
import type { Call } from './call.js';
import { Disclosure, findParent } from './disclosure.js';
import { computeEtag } from './etag.js';
import { vetMoves, vetTransitions } from './moves.js';
import { reading } from './scan.js';
import type { RecordDetails } from './wire.js';

/** By object and by key, the records that the actor may read. */
type Readable = ReadonlyMap<string, ReadonlyMap<string, Row>>;

/** Takes whole records that the actor may read. */
export async function describeRecords(
  call: Call,
  object: CheckedObject,
  records: readonly Row[],
): Promise<RecordDetails[]> {
  const lookups = [...call.compiled(object.name).fields.values()].filter(({ definition }) =>
    call.api.objects.has(definition.reference ?? ''),
  );
  const details = await findMoves(call, object, records);
  const readable = await findReadable(call, listNamed(lookups, records, details));
  const disclosure = new Disclosure(object.name, (name, id) => readable.get(name)?.has(String(id)) === true);
  for (const [i, { next, available, titles }] of details.entries()) {
    const record = records[i]!;
    for (const field in next) await vetMoves(call, object, record, field, next[field]!, disclosure);
    for (const name in available) await vetTransitions(call, object, record, available[name]!, disclosure);
    for (const lookup of lookups) titles[lookup.name] = findTitles(call, readable, lookup, record);
  }
  return details;
}

async function findMoves(
  call: Call,
  object: CheckedObject,
  records: readonly Row[],
): Promise<RecordDetails[]> {
  const compiled = call.compiled(object.name);
  const { key, stateFields } = compiled;
  const details = records.map((record): RecordDetails => ({
    id: record[key] as Key,
    etag: computeEtag(compiled, record),
    next: {},
    available: {},
    titles: {},
  }));
  const lifecycles = call.lifecyclesOf(object);
  for (const field of stateFields) {
    if (lifecycles.some((each) => each.field === field)) continue;
    const moves = await reading(call, object, (read) => nextStates(read, records, field));
    for (const [i, own] of (moves ?? []).entries()) details[i]!.next[field] = own;
  }
  for (const { name } of lifecycles) {
    const moves = await viewersByCore.get(coreOf(call.engine))!(name).listAvailable(records, call.actor);
    for (const [i, own] of moves.entries()) details[i]!.available[name] = own;
  }
  return details;
}

/** By object, the keys of the records that the page's lookups and blockers name. */
function listNamed(
  lookups: readonly StoredField[],
  records: readonly Row[],
  details: readonly RecordDetails[],
): Map<string, Key[]> {
  const named = new Map<string, Key[]>();
  for (const { name, definition } of lookups) {
    for (const key of records.flatMap((record) => keysIn(record[name])))
      addTo(named, definition.reference!, key);
  }
  for (const { next, available } of details) {
    for (const { blockers } of [...Object.values(next), ...Object.values(available)].flat()) {
      for (const parent of blockers.map(findParent)) if (parent) addTo(named, parent.object, parent.id);
    }
  }
  return named;
}

async function findReadable(call: Call, named: ReadonlyMap<string, readonly Key[]>): Promise<Readable> {
  const readable = new Map<string, Map<string, Row>>();
  for (const [name, given] of named) {
    const object = call.object(name);
    const keyField = call.compiled(name).fields.get(keyOf(object))!;
    // Outside SQL may have put anything in a list of keys, and that must not fail the page.
    const keys = [...new Set(given)].filter((key) => !(keyField.check(key) instanceof Refusal));
    if (keys.length === 0) continue;
    const options = { where: { [keyOf(object)]: { $in: keys } }, limit: keys.length };
    const allowed = new Map<string, Row>();
    for (const record of await call.engine.list(name, options, call.ctx)) {
      if (await call.can('read', { object, record })) allowed.set(String(record[keyOf(object)]), record);
    }
    readable.set(name, allowed);
  }
  return readable;
}

function findTitles(
  call: Call,
  readable: Readable,
  { name, kind, definition }: StoredField,
  record: Row,
): RecordDetails['titles'][string] {
  const object = call.object(definition.reference!);
  const titles = keysIn(record[name]).map((key) => {
    const target = readable.get(object.name)?.get(String(key));
    return target ? recordTitle(object, target, definition.displayField) : null;
  });
  return kind === 'references' ? titles : (titles[0] ?? null);
}
