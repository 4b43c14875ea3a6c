import * as fc from 'fast-check';
import { Field, ObjectSchema } from 'writegate';

const text = fc.string({ unit: 'binary' }).map((value) => value.replaceAll('\0', ''));
const instant = fc
  .date({ min: new Date('1000-01-01'), max: new Date('9999-12-30'), noInvalidDate: true })
  .map((date) => date.toISOString());
const json = fc.oneof(
  text,
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.boolean(),
  fc.array(fc.record({ 'a?': text }, { noNullPrototype: true })),
);
const kinds = {
  text: [
    Field.text(),
    fc.oneof(text, fc.constantFrom('5', '0071', '1e3', '?', '\\?', ' ', 'NULL', '{a,"b"}')),
  ],
  number: [Field.number(), fc.double({ noNaN: true, noDefaultInfinity: true })],
  exact: [
    Field.number({ exact: true }),
    fc.tuple(fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n }), fc.nat()).map((parts) => parts.join('.')),
  ],
  flag: [Field.boolean(), fc.boolean()],
  day: [Field.date(), instant.map((iso) => iso.slice(0, 10))],
  at: [Field.datetime(), instant],
  time: [Field.time(), instant.map((iso) => iso.slice(11, 23))],
  tags: [Field.tags(), fc.array(text)],
  json: [Field.json(), json],
  owner: [Field.user(), fc.oneof(fc.nat(), fc.uuid())],
};
const part = (i) => Object.fromEntries(Object.entries(kinds).map(([name, pair]) => [name, pair[i]]));

/** An object with a field of each kind. */
export const Sample = ObjectSchema.create({ name: 'sample', fields: part(0) });

/** Rows for it, the same each time. Unless `full`, each has only some of the fields. */
export const sampleRows = (numRuns, full) =>
  fc.sample(fc.record(part(1), full ? {} : { requiredKeys: [] }), { seed: 1, numRuns });
