import { expect } from 'chai';
import { compile, Field, ObjectSchema } from 'writegate';
import { verdict } from '../support/conditions.js';

const fields = {
  n: Field.number(),
  s: Field.text(),
  at: Field.datetime(),
  day: Field.date(),
  done: Field.boolean(),
  tags: Field.tags(),
  data: Field.json(),
  invoice: Field.lookup('invoice'),
  lines: Field.lookup('line', { multiple: true }),
};
const values = {
  n: 2,
  s: 'É😀a',
  at: '2025-07-01T12:00:00Z',
  day: '2025-07-01',
  done: true,
  tags: ['a', 'b'],
  data: { list: [1, 2], days: ['2025-07-01'], zone: 'Nowhere/Land', local: '2025-07-01T12:00:00.000' },
  invoice: 'i1',
  lines: ['l1'],
};

const TRUE = [
  'record.day in ["2025-06-30", "2025-07-01"] && !(record.day in ["2025-07-02", "x", 1, null])',
  '"2025-07-01" in [record.day] && record.day in record.data.days && [record.day] == ["2025-07-01"]',
  '{"a": [record.at]} == {"a": ["2025-07-01T14:00:00+02:00"]} && [record.day] != [record.at]',
  'record.n in [1, 2] && 2u in record.data.list && "list" in record.data && !("x" in {"a": 1}) && 1 in {1: 2}',
  'record.data.list == [1, 2] && [b"a", duration("1s"), int] == [b"a", duration("1000ms"), int]',
  'string(record.at) == "2025-07-01T12:00:00Z" && string(record.at + duration("250ms")) == "2025-07-01T12:00:00.25Z"',
  'int(record.at) == 1751371200 && timestamp(1751371200) == record.at && timestamp(record.at) == record.at',
  'int(timestamp("1969-12-31T23:59:59.5Z")) == -1 && int(timestamp(record.n)) == 2',
  'timestamp("2025-07-01T14:00:00.000000000+02:00") == record.at',
  'string(record.at - record.day) == "43200s" && string(duration("-1.5s")) == "-1.5s"',
  'duration("12h") + record.day == record.at && duration("1s") - duration("1.5s") == duration("-0.5s")',
  'record.at.getDayOfYear() == 181 && record.at.getDayOfYear("UTC") == 181 && record.at.getDayOfYear("+14:00") == 182',
  'record.at.getHours("Europe/Paris") == 14 && record.at.getHours("+02:00") == 14 && record.at.getHours("02:00") == 14',
  'record.at.getMinutes("-03:30") == 30 && record.day.getDate("-00:30") == 30 && record.day.getMonth("America/Lima") == 5',
  'timestamp("2025-03-09T01:30:00Z").getHours("Europe/Paris") == 2 && record.day.getDayOfWeek("-01:00") == 1',
  'timestamp("0050-06-01T00:00:00Z").getFullYear("UTC") == 50 && (record.at - record.day).getHours() == 12',
  'datetime(record.data.local) == record.at',
  '"ÉA".lowerAscii() == "Éa" && "éa".upperAscii() == "éA" && lower("É") == "é"',
  'record.s.indexOf("a") == 2 && record.s.lastIndexOf("a", 2) == 2 && record.s.indexOf("a", 3) == -1',
  'record.s.substring(1, 2) == "😀" && record.s.substring(2) == "a" && record.s.split("") == ["É", "😀", "a"]',
  '"a,b,c".split(",", 2) == ["a", "b,c"] && "a,b".split(",", 0) == [] && record.tags.join("-") == "a-b"',
  'int(-2.7) == -2 && int("-12") == -12 && int(3u) == 3 && round(1.005, 2) == 1.01',
  '10 - (4 - 3) == 9 && -(1 + 2) * 2 == -6 && 12 / (2 * 3) == 2 && !(true && false) && (1 < 2) == true',
  '((true ? false : true) ? 1 : 2) == 2 && (true || false) != false && ("a" + "b").size() == 2 && --1 == 1',
  `r"\\d" == '\\\\d' && """a"b""" == 'a"b' && 0x10 == 16 // A comment.`,
  'record.invoice.startsWith("i") && record.lines.all(line, line != "") && record["n"] == 2',
  'cel.bind(record, record.data, record.list[0] == 1) && has(record.data.list) && !has(record.data.x)',
  'record.tags.map(tag, tag != "a", tag + "!") == ["b!"] && record.tags[record.n - 1] == "b"',
];

for (const zone of ['UTC', 'America/New_York', 'Australia/Lord_Howe']) {
  describe(`CEL on a host in ${zone}`, () => {
    const original = process.env.TZ;
    before(() => {
      process.env.TZ = zone;
    });
    after(() => {
      if (original === undefined) delete process.env.TZ;
      else process.env.TZ = original;
    });

    for (const condition of TRUE) {
      it(`finds true: ${condition}`, () => expect(verdict(fields, condition, values)).to.equal(true));
    }

    it('reads a stored time with no zone as UTC, and a local midnight in a date field as its day', () => {
      const previous = { at: '2025-07-01 12:00:00', day: new Date(2025, 6, 1) };
      const condition = 'previous.at == "2025-07-01T12:00:00Z" && previous.day == "2025-07-01"';
      expect(verdict(fields, condition, { n: 1 }, previous)).to.equal(true);
    });
  });
}

describe('A CEL condition', () => {
  for (const [condition, reason] of [
    ['record.at.getHours(record.data.zone) == 1', '"Nowhere/Land" is not a time zone'],
    ['timestamp(record.data.local) == record.at', 'timestamp() needs a time and a zone'],
    ['int(record.n * 1e19) > 0', '20000000000000000000 is too large for an int'],
    ['int(record.s.substring(3)) == 0', 'int() cannot convert ""'],
  ]) {
    it(`cannot evaluate ${condition}`, () => expect(verdict(fields, condition, values)).to.include(reason));
  }

  for (const [condition, reason] of [
    ['record.invoice.status == "paid"', 'record.invoice is a key, so it has no field "status"'],
    ['previous.invoice["status"] == "paid"', 'previous.invoice is a key'],
    ['record.lines.exists(line, line.total > 0)', 'line is a key, so it has no field "total"'],
    ['coalesce(record.invoice, previous.invoice).status == "x"', 'a value is a key'],
    ['cel.bind(it, record.id, it.x == 1)', 'it is a key'],
    ['record.tags.length > 0', 'record.tags is a list, so it has no field "length"'],
    ['record.n > "5"', '> does not take record.n (a number) and "5" (text)'],
    ['record.s + 1 == "a"', '+ does not take record.s (text) and 1 (a whole number)'],
    ['record.day + 1 > today()', '+ does not take record.day (a time)'],
    ['record.day > "tomorrow"', '"tomorrow" is not a date'],
    ['record.day.startsWith("2025")', 'startsWith() does not take record.day (a time)'],
    ['record.tags.contains("a")', 'contains() does not take record.tags (a list)'],
    ['size(record.n) > 0', 'size() does not take record.n (a number)'],
    ['abs(record.s) > 0', 'record.s is text, where a number is needed'],
    ['record.s && record.done', 'record.s is text, where true or false is needed'],
    ['"a" in record.s', 'record.s is text, where a list or a map is needed'],
    ['record.at.getHours("Paris") == 1', '"Paris" is not a time zone'],
    ['record.at > timestamp("2025-07-01T12:00:00.000")', 'timestamp() needs a time and a zone'],
    ['record.n + 1', 'must give true or false, not a number'],
  ]) {
    it(`does not load if it is ${condition}`, () => {
      const validations = [{ type: 'script', name: 'r', condition }];
      expect(() => compile(ObjectSchema.create({ name: 'o', fields, validations }))).to.throw(reason);
    });
  }

  it('may be a long chain of terms', () => {
    const sum = Array(500).fill('record.n').join(' + ');
    expect(verdict({ n: Field.currency() }, `${sum} == 50`, { n: 0.1 })).to.equal(true);
  });
});
