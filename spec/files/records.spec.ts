import { expect } from 'chai';
import * as fc from 'fast-check';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import writeXlsx from 'write-excel-file/node';
import { compile, Field, ObjectSchema, WritegateError } from 'writegate';
import { readRecords } from '../../lib/files/records.js';
import { RefusedRows } from '../../lib/files/report.js';
import { contentSource } from '../../lib/files/source.js';
import { failure } from '../support/outcomes.js';

const Item = ObjectSchema.create({
  name: 'item',
  systemFields: false,
  fields: {
    status: Field.select([{ label: 'In progress', value: 'working' }, 'closed']),
    code: Field.text({ label: 'Part number' }),
    price: Field.currency({ exact: true }),
    share: Field.percent({ max: 1 }),
    size: Field.number(),
    urgent: Field.boolean(),
    day: Field.date(),
    at: Field.datetime(),
    time: Field.time(),
    tags: Field.multiselect(['a', 'b', 'c, d']),
    data: Field.json(),
  },
});

async function rowsOf(name, content, options = {}) {
  const rows = [];
  for await (const batch of readRecords(Item, contentSource(name, content), options)) rows.push(...batch);
  return rows;
}

/** What each row would store, or the messages that refuse it. */
async function read(...args) {
  return (await rowsOf(...args)).map(({ data, problems }) => {
    const draft = compile(Item).prepare(null, data, {});
    const all = problems ?? draft.problems;
    return all.length > 0 ? all.map(({ message }) => message).join(' ') : draft.values;
  });
}
const cell = async (field, text, options) =>
  (await read('a.csv', `${field}\n"${text.replaceAll('"', '""')}"`, options))[0];
const workbook = (sheets) =>
  writeXlsx(Object.entries(sheets).map(([sheet, data]) => ({ sheet, data }))).toBuffer();
function withSheetXml(bytes, change) {
  const files = unzipSync(bytes);
  const path = 'xl/worksheets/sheet1.xml';
  return zipSync({ ...files, [path]: strToU8(change(strFromU8(files[path]))) });
}

describe('A file of rows', () => {
  const clean = [
    { status: 'working', code: '0071', size: 1.5 },
    { status: 'closed', code: 'é, "x"\ny' },
  ];
  const csv = 'status,code,size\nworking,0071,1.5\nclosed,"é, ""x""\ny",\n';
  const variants = {
    'clean.csv': csv,
    'bom.csv': `\uFEFF${csv}`,
    'crlf.CSV': csv.replaceAll('\n', '\r\n'),
    'cr.csv': csv.replaceAll('\n', '\r'),
    'semicolons.csv': 'sep=;\nstatus;code;size\nworking;0071;1,5\nclosed;"é, ""x""\ny";',
    'tabs.tsv': 'status\tcode\tsize\nworking\t0071\t1.5\nclosed\t"é, ""x""\ny"',
    'title.csv': `"Parts, by status"\nExported,2025\n\n${csv.replace('\nclosed', '\n,,\n \nclosed')}\n\n`,
    'labels.csv': ' STATUS , part  Number,Size,\nin PROGRESS, 0071 , 1.5,\nClosed, "é, ""x""\ny" ,,',
    'list.json': `\uFEFF${JSON.stringify([{ Status: 'In progress', code: '0071', size: '1.5' }, clean[1]], null, 2)}`,
    'lines.jsonl': clean.map((row) => `${JSON.stringify(row)}\r\n\r\n`).join(''),
  };
  for (const [name, content] of Object.entries(variants)) {
    it(`reads like a clean one: ${name}`, async () => expect(await read(name, content)).to.eql(clean));
  }

  it('refuses cents, a currency sign between digits, and a raised digit', async () => {
    for (const text of ['50¢', '5$00', '5 € 20', '10²', '120¹'])
      expect(await cell('price', text), text).to.match(/^price must be .*number/);
    for (const text of ['$5', '5 €', '€ 5'])
      expect(await cell('price', text), text).to.eql(await cell('price', '5'));
  });

  it('is decoded as it is told, and otherwise only as UTF-8', async () => {
    const windows = Buffer.from([...Buffer.from('code\n'), 0x80, 0xe9]);
    expect((await failure(read('a.csv', windows))).message).to.match(/not UTF-8 text.*--encoding/);
    expect((await failure(read('a.csv', Buffer.from(csv.replace('é', 'e'), 'utf16le')))).message).to.include(
      '--encoding',
    );
    expect(await read('a.csv', windows, { encoding: 'windows-1252' })).to.eql([{ code: '€é' }]);
    expect(await read('a.csv', Buffer.from(`\uFEFF${csv}`, 'utf16le'), { encoding: 'utf-16le' })).to.eql(
      clean,
    );
  });

  for (const [name, content, message] of [
    [
      'a.csv',
      'code,statsu\n1,2',
      'a.csv:1: The column "statsu" is not a field of item. Did you mean "status"? Pass --map "statsu=status"',
    ],
    ['a.csv', 'code,Part number\n1,2', 'are both code'],
    ['a.csv', 'x,y\n1,2', 'no row is a header'],
    ['a.csv', 'x,y\nfirst,\ncode,\nlast,', 'a.csv:1: no row is a header'],
    ['a.csv', '\n', 'it is empty'],
    ['a.csv', 'code\na\n"b\nc', 'a.csv:3: a quote is opened and never closed'],
    ['a.csv', `code\n"${'x'.repeat(2e6)}"`, 'a row is over 1 MB'],
    ['a.csv', 'code,size\n"a,1\n"b",2', 'a.csv:2: a quote is out of place'],
    ['a.json', '{"code":"a"}', 'must hold one list of records'],
    ['a.json', '[{"code":"a"},\n{code}]', 'a.json:2: it is not valid JSON'],
    ['a.json', '[{"code":"a"}', 'ends before'],
    ['a.json', '['.repeat(1e5), 'nested more than 100 deep'],
    ['a.jsonl', 'x'.repeat(2e6), 'a line is over 1 MB'],
    ['a.xlsx', 'code\na', 'not an xlsx workbook'],
    ['a.xls', '', 'is not one of csv, tsv, json, jsonl, xlsx'],
  ]) {
    it(`is refused as a whole: ${message}`, async () => {
      const error = await failure(read(name, content));
      expect([error.code, error.message]).to.satisfy(
        ([code, text]) => code === 'INVALID_FILE' && text.includes(message),
        error.message,
      );
    });
  }

  it('maps and leaves out columns, and refuses a row with a cell too many', async () => {
    expect(await read('a.csv', 'Ref,Notes\n1,2\n1,2,3', { mapping: { ref: 'code', Notes: '' } })).to.eql([
      { code: '1' },
      'Column 3 holds "3" and has no header. Does a cell need quotes around a separator?',
    ]);
  });

  it('refuses a row of totals and a line of text under the rows', async () => {
    expect(await read('a.csv', 'code,size,urgent\nTotal,1,no\nTotal,3,\nExported on Monday')).to.eql([
      { code: 'Total', size: 1, urgent: false },
      'This looks like a row of totals, and not a record. Remove it, or pass --all-rows if it is a record.',
      'The line "Exported on Monday" has no separator, so it is not a row. Remove it, or pass --all-rows if it is a record.',
    ]);
  });

  it('keeps every digit of a long number in JSON', async () => {
    const row = '{"price":12345678901234567890.12,"code":"1234567890123456789"}';
    const expected = [{ price: '12345678901234567890.12', code: '1234567890123456789' }];
    expect([await read('a.json', `[${row}]`), await read('a.jsonl', row)]).to.eql([expected, expected]);
  });

  it('reads a worksheet, with its dates as times that have no zone and its errors refused', async () => {
    const date = (iso, format) => ({ value: new Date(iso), type: Date, format });
    const data = [
      ['Parts'],
      ['code', 'day', 'at', 'size', 'urgent'],
      [
        71,
        date('2025-03-04T00:00:00Z', 'dd/mm/yyyy'),
        date('2025-03-04T10:30:00Z', 'yyyy-mm-dd hh:mm'),
        0.1 + 0.2,
        true,
      ],
    ];
    const bytes = await workbook({ Notes: [['Read me']], Parts: data });
    expect(await read('a.xlsx', bytes, { timezone: 'Europe/Paris' })).to.eql([
      { code: '71', day: '2025-03-04', at: '2025-03-04T09:30:00.000Z', size: 0.3, urgent: true },
    ]);
    expect((await read('a.xlsx', bytes))[0]).to.include('--timezone');
    const two = await workbook({ A: [['size'], [1]], B: [['size'], [2]] });
    expect([(await failure(read('a.xlsx', two))).message, await read('a.xlsx', two, { sheet: 'B' })]).to.eql([
      'a.xlsx: several sheets have a header: A, B. Pass --sheet.',
      [{ size: 2 }],
    ]);
    const failed = withSheetXml(two, (xml) =>
      xml.replace(/<c r="A2".*?<\/c>/, '<c r="A2" t="e"><v>#N/A</v></c>'),
    );
    expect(await read('a.xlsx', failed, { sheet: 'A' })).to.eql([
      `size holds "#N/A", which is a spreadsheet's error and not a value. Mend the cell, or clear it.`,
    ]);
  });

  it('reads what a formatted cell shows, and refuses a formula with no value', async () => {
    const formatted = (value, format) => ({ value, type: Number, format });
    const bytes = await workbook({
      A: [
        ['code', 'share', 'at'],
        [formatted(71, '0000'), formatted(0.07, '0%'), formatted(45730.604166666664, 'yyyy-mm-dd hh:mm')],
        [1234567890123456],
      ],
    });
    expect((await rowsOf('a.xlsx', bytes))[0].raw.slice(0, 2).map(String)).to.eql(['0071', '7%']);
    expect(await read('a.xlsx', bytes, { timezone: 'UTC' })).to.eql([
      { code: '0071', share: 0.07, at: '2025-03-14T14:30:00.000Z' },
      { code: '1234567890123456' },
    ]);
    const uncomputed = withSheetXml(bytes, (xml) => xml.replace('<v>71</v>', '<f>1+1</f><v></v>'));
    expect((await read('a.xlsx', uncomputed, { timezone: 'UTC' }))[0]).to.include(
      'the formula in A2 has no stored value',
    );
  });

  it('reports refused rows as text for a spreadsheet, in a form that reads again', async () => {
    const rows = await rowsOf('a.csv', 'code;size\n=1+1;-5\n@a;x');
    const writer = new RefusedRows();
    const report = rows.map((row, i) => writer.text(row, i + 1, '+why')).join('');
    expect(report).to.equal(
      "\uFEFFcode;size;writegate_row;writegate_error\n'=1+1;'-5;1;'+why\n'@a;x;2;'+why\n",
    );
    expect((await rowsOf('a.csv', report)).map(({ data }) => data)).to.eql(rows.map(({ data }) => data));
  });
});

describe('A cell', () => {
  const paris = { timezone: 'Europe/Paris' };
  for (const [field, stored, spellings, options] of [
    ['size', 1234.5, ['1234.5', '1,234.50', '1.234,5', '1 234,5', "1'234.5", '+1.2345e3', '１２３４.５']],
    ['size', -5, ['−5', '(5)', '5-', '-5.0']],
    ['size', 1234567, ['1,234,567', '1.234.567', '12,34,567']],
    ['size', 1234, ['1,234'], { decimal: '.' }],
    ['size', 1.234, ['1,234'], { decimal: ',' }],
    ['size', 0.125, ['0,125', '.125']],
    ['price', '1200.5', ['$1,200.50', '1.200,50 €']],
    ['share', 0.07, ['7%', '0.07']],
    ['urgent', true, ['Yes', 'TRUE', '1', 'y']],
    ['urgent', false, ['no', 'False', '0']],
    [
      'day',
      '2025-03-14',
      [
        '2025/3/14',
        '14/03/2025',
        '3/14/2025',
        '14.3.2025',
        '14 March 2025',
        'Mar 14, 2025',
        '14-Mar-2025',
        '20250314',
        '2025-03-14 00:00:00',
      ],
    ],
    ['day', '2025-04-03', ['03/04/2025'], { dateOrder: 'dmy' }],
    [
      'at',
      '2025-07-01T12:30:00.000Z',
      ['2025-07-01T14:30:00+02:00', '2025-07-01 12:30 UTC', '1 July 2025 6:00 PM +0530'],
    ],
    ['at', '2025-07-01T12:30:00.000Z', ['2025-07-01 14:30', '2025-07-01T12:30:00Z'], paris],
    ['time', '00:05:00', ['12:05 am', '0:05']],
    ['tags', ['a', 'b'], ['a;b', 'A, b', '["a","b"]']],
    ['tags', ['c, d'], ['c, d']],
    ['data', { a: [1] }, ['{"a":[1]}']],
  ]) {
    it(`gives ${JSON.stringify(stored)} for ${spellings.join(' | ')}`, async () => {
      for (const text of spellings)
        expect(await cell(field, text, options), text).to.eql({ [field]: stored });
    });
  }

  for (const [field, text, message, options] of [
    ['size', '1,234', '--decimal'],
    ['price', '1.250 €', '--decimal'],
    ['size', '1,23,4', 'must be a number'],
    ['size', '1.5', 'must be a number', { decimal: ',' }],
    ['size', '5 kg', 'must be a number'],
    ['size', '7%', 'must be a number'],
    ['day', '03/04/2025', '--date-order'],
    ['day', '25-03-14', 'year first or last'],
    ['day', '30/02/2025', 'must be a date'],
    ['day', '3/14/2025', 'must be a date', { dateOrder: 'dmy' }],
    ['day', '45000', 'must be a date'],
    ['at', '2025-03-04 10:00', '--timezone'],
    ['at', '2025-10-26 02:30', 'occurred twice', paris],
    ['at', '2025-03-30 02:30', 'never occurred', paris],
    ['status', 'clsoed', 'Did you mean "closed"?'],
    ['data', '{a}', 'must be JSON'],
  ]) {
    it(`is refused for ${text}, with: ${message}`, async () =>
      expect(await cell(field, text, options)).to.include(message));
  }

  it('asks what 1.234 is only in a file with semicolons', async () => {
    expect([
      await read('a.csv', 'code,size\na,1.234'),
      (await read('a.csv', 'code;size\na;1.234'))[0].includes('--decimal'),
    ]).to.eql([[{ code: 'a', size: 1.234 }], true]);
  });

  it('gives values, problems or a typed error for any content', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'0123456789.,;:/-+ "\n\t%$()[]{}TZaemp\\\0é') });
    const file = fc.tuple(
      fc.constantFrom('csv', 'json', 'jsonl', 'xlsx'),
      fc.constantFrom(...Object.keys(Item.fields)),
      fc.array(text),
    );
    const attempt = ([type, field, cells]) => {
      const content =
        type === 'csv'
          ? [field, ...cells].join('\n')
          : `${type === 'json' ? '[' : ''}${cells.map((one) => `{"${field}":"${one}"}`).join(type === 'json' ? ',' : '\n')}]`;
      return read(`a.${type}`, content, paris).then(
        () => true,
        (error) => error instanceof WritegateError || Promise.reject(error),
      );
    };
    await fc.assert(fc.property(file, attempt), { seed: 1, numRuns: 1500 });
  });
});
