import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import knex from 'knex';
import { createEngine, Field, ObjectSchema } from 'writegate';
import { RefusedRows } from '../../lib/files/report.js';
import { readSeeds } from '../../lib/files/seed-files.js';
import { failure } from '../support/outcomes.js';

const Account = ObjectSchema.create({
  name: 'account',
  idType: 'increments',
  systemFields: false,
  fields: {
    name: Field.text({ label: 'Company' }),
    region: Field.text(),
    amount: Field.number(),
    labels: Field.tags(),
    grade: Field.select(['a', 'NULL', '#N/A']),
    day: Field.date(),
    at: Field.datetime(),
    time: Field.time(),
  },
});

describe('An export from another system', () => {
  let db;
  let engine;
  before(async () => {
    db = knex({ client: 'better-sqlite3', connection: { filename: ':memory:' }, useNullAsDefault: true });
    engine = createEngine({ knex: db, objects: [Account] });
    await engine.sync();
  });
  after(() => db.destroy());

  /** What an import stores, without the empty fields, and the line and code of each row that it refuses. */
  async function load(content, options = {}) {
    await db('account').delete();
    const source = typeof content === 'string' ? { csv: content } : { bytes: content };
    const { results, error } = await engine.imports.run('account', { ...source, ...options });
    if (error) throw new Error(error);
    const isGiven = ([field, value]) => field !== 'id' && value !== null;
    return {
      stored: (await engine.list('account')).map((row) =>
        Object.fromEntries(Object.entries(row).filter(isGiven)),
      ),
      refused: results.filter(({ ok }) => !ok).map(({ line, code }) => `${line} ${code}`),
    };
  }
  async function names(content, options = {}) {
    const { stored, refused } = await load(content, options);
    return [...stored.map(({ name }) => name), ...refused];
  }
  async function cell(field, text, options = {}) {
    const { stored, refused } = await load(`region,${field}\nNorth,"${text.replaceAll('"', '""')}"`, options);
    return refused[0]?.slice(2) ?? stored[0]![field];
  }

  describe('in UTF-16 with a BOM', () => {
    const little = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');
    for (const [format, text] of Object.entries({
      csv: 'name\nZoë 東京 😀',
      tsv: 'name\tregion\r\nZoë 東京 😀\t',
      json: '[{"name":"Zoë 東京 😀"}]',
      jsonl: '{"name":"Zoë 東京 😀"}',
    })) {
      it(`is read as ${format}, in either byte order`, async () => {
        expect(await names(little(text), { format })).to.eql(['Zoë 東京 😀']);
        expect(await names(little(text).swap16(), { format })).to.eql(['Zoë 東京 😀']);
      });
    }

    it('is refused for half a character', async () => {
      for (const bytes of [little('name\na\uD800b'), little('name\nab').subarray(0, -1)])
        expect((await failure(load(bytes, { format: 'csv' }))).message).to.include('not UTF-16LE text');
    });

    it('is read as a seed', async () => {
      const folder = await mkdtemp(join(tmpdir(), 'writegate-'));
      try {
        await db('account').delete();
        await writeFile(join(folder, 'account.csv'), little('name\nZoë').swap16());
        await writeFile(join(folder, 'more.yaml'), little('object: account\nrecords:\n  - name: 東京\n'));
        await engine.seed((await readSeeds([folder], [Account], {})).map(({ dataset }) => dataset));
        expect((await engine.list('account')).map(({ name }) => name)).to.eql(['Zoë', '東京']);
      } finally {
        await rm(folder, { recursive: true });
      }
    });
  });

  describe('with quotes', () => {
    it('keeps one inside an unquoted cell, and unwraps ="…"', async () => {
      expect(await names('name,region\n3" pipe,N\nPanel 24",N\nThe "Best" one,N\n="0071",N\n')).to.eql([
        '3" pipe',
        'Panel 24"',
        'The "Best" one',
        '0071',
      ]);
    });

    it('never lets a stray opening one swallow rows', async () => {
      for (const rest of ['3" pipe,N', '3"x4,N', '"b",N', 'b,N'])
        expect((await failure(load(`name,region\n"a,N\n${rest}\n`))).message).to.match(/:2: a quote is/);
      expect(await names('name,region\n"a,N\nb,N\nPanel 24",N\nc,N')).to.eql(['c', '2 not_a_record']);
      expect(await names('name,region\na,"\nb,"\nc,N')).to.eql(['c', '2 not_a_record']);
    });

    it('still reads a cell of several lines', async () => {
      expect(await cell('name', '1 Main St\nSalem, OR 97301')).to.equal('1 Main St\nSalem, OR 97301');
    });
  });

  const utc = { timezone: 'UTC' };
  for (const [field, expected, spellings, options] of [
    [
      'name',
      'spreadsheet_error',
      ['#N/A', '#REF!', '#DIV/0!', '#NAME?', '#####', '#WERT!', '#¡VALOR!', 'Err:502'],
    ],
    ['name', 'spreadsheet_error', ['#TIMEOUT!', '#SAKNAS!', '#ARVO!', '#DZIEL/0!']],
    ['labels', 'spreadsheet_error', ['#N/A']],
    ['name', '#URGENT!', ['#URGENT!']],
    ['name', '#N/A', ['="#N/A"']],
    ['grade', '#N/A', ['#N/A']],
    ['name', '0071', ['="0071"']],
    ['amount', 71, ['="0071"']],
    ['name', '="a"&"b"', ['="a"&"b"']],
    ['name', undefined, ['=""', '\\N']],
    ['amount', undefined, ['NULL', '\\N']],
    ['at', undefined, ['NULL', '0000-00-00 00:00:00']],
    ['name', 'ambiguous_null', ['NULL']],
    ['name', undefined, ['NULL'], { nullText: 'NULL' }],
    ['name', 'NULL', ['NULL'], { nullText: '' }],
    ['name', 'Null', ['Null']],
    ['grade', 'NULL', ['NULL']],
    ['labels', ['a', 'b, "c"'], ['{a,"b, \\"c\\""}', '{a,NULL,"b, \\"c\\""}']],
    ['labels', 'invalid_type', ['{{a},{b}}']],
    ['day', '2025-03-14', ['14/Mar/25', '14-MAR-25', '14MAR2025', '3/14/25', '14.03.25', '2025-Mar-14']],
    [
      'day',
      '2025-03-14',
      ['Friday, March 14th, 2025', '14. März 2025', '14 de marzo de 2025', '14/Mar/25 12:00 AM'],
    ],
    ['day', '1969-03-14', ['14/Mar/69']],
    ['day', '2068-03-14', ['14/Mar/68']],
    ['day', 'ambiguous_date', ['25-03-14', '03/04/25']],
    ['day', '2025-03-14', ['25-03-14', '25/03/14', '25-Mar-14'], { dateOrder: 'ymd' }],
    [
      'at',
      '2025-03-14T14:30:00.000Z',
      [
        '14/Mar/25 2:30 PM',
        '03/14/2025 02:30 pm',
        '3/14/2025, 2:30\u202fp.m.',
        'Mar 14 2025  2:30PM',
        'Mar 14 2025 02:30:00:000PM',
        '14-MAR-25 02.30.00.000000000 PM',
        '2025-03-14-14.30.00.000000',
        'March 14, 2025 at 2:30 PM',
        '14-03-2025 14:30:00',
        'Fri Mar 14 14:30:00 2025',
      ],
      utc,
    ],
    [
      'at',
      '2025-03-14T14:00:00.000Z',
      [
        '2025-03-14 15:00:00 +0100',
        '2025-03-14 15:00:00.0000000 +01:00',
        '2025-03-14 15:00 UTC+1',
        '2025-03-14 14:00:00 +0000 UTC',
        '2025-03-14T15:00:00+01:00[Europe/Paris]',
        '20250314T140000Z',
        '14-MAR-25 03.00.00.000000 PM EUROPE/PARIS',
        'Mar 14, 2025 7 AM PDT',
        'Fri Mar 14 15:00:00 CET 2025',
        'Fri Mar 14 15:00:00 2025 +0100',
        'Fri, 14 Mar 2025 14:00:00 GMT',
        '14/Mar/2025:14:00:00 +0000',
        'Fri Mar 14 2025 15:00:00 GMT+0100 (Central European Standard Time)',
      ],
    ],
    [
      'at',
      '2025-03-14T14:30:00.123456Z',
      ['2025-03-14 14:30:00.123456+00', '2025-03-14T14:30:00.123456789012Z'],
    ],
    [
      'at',
      'ambiguous_time',
      ['2025-01-14 08:00 CST', '2025-01-14 08:00 XYZ', '2025-01-14 08:00 Mars/Olympus'],
    ],
    ['at', '2025-01-14T14:00:00.000Z', ['2025-01-14 08:00 CST'], { timezone: 'America/Chicago' }],
    ['at', 'ambiguous_time', ['2025-01-14 08:00 CST'], utc],
    ['time', '14:00:00', ['2 PM', '2:00pm', '14:00:00.0000000']],
  ] as [string, unknown, string[], object?][]) {
    it(`gives ${field} ${JSON.stringify(expected)} for ${spellings.join(' | ')}`, async () => {
      for (const text of spellings) expect(await cell(field, text, options), text).to.eql(expected);
    });
  }

  it('never has one column read both day first and month first', async () => {
    expect(await load('day\n14/03/2025\n03/03/2025\n03/15/2025\n16/03/2025')).to.eql({
      stored: [{ day: '2025-03-14' }, { day: '2025-03-03' }, { day: '2025-03-16' }],
      refused: ['4 ambiguous_date'],
    });
  });

  describe('with repeated columns', () => {
    it('gathers them into a list', async () => {
      expect((await load('Labels,name,Labels,Labels\na,x,"b, c",a\n,y,d,\n,z,,')).stored).to.eql([
        { name: 'x', labels: ['a', 'b, c'] },
        { name: 'y', labels: ['d'] },
        { name: 'z' },
      ]);
      const mapping = { Tags: 'labels', Teams: 'labels' };
      expect((await load('Tags,Teams\n"a,b",c', { mapping })).stored).to.eql([{ labels: ['a', 'b', 'c'] }]);
    });

    it('takes a cell in brackets for a tag', async () => {
      expect((await load('Labels,Labels\n[wip],a')).stored).to.eql([{ labels: ['[wip]', 'a'] }]);
    });

    it('is refused if their field holds one value', async () => {
      expect((await failure(load('name,name\na,b'))).message).to.include('are both name');
    });
  });

  it('gives refused rows that load once mended, while its stray lines stay refused', async () => {
    const writer = new RefusedRows();
    let report = '';
    const onRefused = ({ row, error }, read) => {
      report += writer.text(read, row, error);
    };
    await load('name,labels,labels,amount\n="007",a,b,#REF!\nTotal,,,3\nExample Inc.\n', { onRefused });
    expect(await load(report.replace('#REF!', '3'))).to.eql({
      stored: [{ name: '007', amount: 3, labels: ['a', 'b'] }],
      refused: ['3 not_a_record', '4 not_a_record'],
    });
  });

  describe('laid out as a report', () => {
    const header = 'name,region,amount\n';
    const page = `${header}Alder,North,1\n`;

    for (const line of [
      'Total,,1',
      'Grand Total: 2,,',
      'Grand Totals (2 records),,',
      'Subtotal,North,1',
      'North Total,,1',
      'North Total,North,1',
      'Total,,−1',
      'Total North,,1',
      ',Total:,"$1,200.00"',
      'Summe,,1',
      'Total records: 2,,',
      'Total tickets: 4,,',
      'Total (USD),,1',
      'Overall total,,1',
      'Page 1 of 2,,',
      ',,Page 2',
      'Printed 3/4/2025,,Page 1 of 2',
      '(3 rows)',
      '(3 rows affected),,',
      '3 rows selected.,,',
      '-----,-----,---',
      '=====,,',
      'Generated By:,Kim,',
      'Confidential Information - Do Not Distribute,,',
      'Copyright 2025 Example, Inc.',
      '*** End of report ***,,',
    ]) {
      it(`refuses ${line}`, async () => {
        expect(await names(`${page}${line}\nBirch,South,2`)).to.eql(['Alder', 'Birch', '3 not_a_record']);
      });
    }

    for (const line of [
      'Total,,',
      'Page One,,',
      'Total,North,5',
      'Total Wine,,5',
      'Copyright Agency,,',
      'Region,,',
      'Sum,,',
    ]) {
      it(`loads ${line}`, async () => {
        const [name] = line.split(',');
        expect(await names(`${page}${line}\nBirch,South,2\n${line}`)).to.eql(['Alder', name, 'Birch', name]);
      });
    }

    it('refuses a total that fills its row, and a count under a single column', async () => {
      expect(await names('name,amount\nAlder,1\nTotal,1')).to.eql(['Alder', '3 not_a_record']);
      expect(await names('name\n-----\nPage 1\nTotal\nname\n(3 rows)')).to.eql([
        'Page 1',
        'Total',
        '5 not_a_record',
        '6 not_a_record',
      ]);
    });

    it('refuses lone cells under a blank row at the end, unless records look like that too', async () => {
      expect(await names(`${page},,\nOpen accounts,,\nExample Inc.,,`)).to.eql([
        'Alder',
        '4 not_a_record',
        '5 not_a_record',
      ]);
      expect(await names(`${page}\nBirch,South,2\n\nTotal,,`)).to.eql(['Alder', 'Birch', 'Total']);
    });

    it('takes every row for a record when it is told to', async () => {
      expect(await names(`${page}Total,,1\nPage 2`, { allRows: true })).to.eql(['Alder', 'Total', 'Page 2']);
    });

    it('passes over the header when it comes again, with its titles and its underline', async () => {
      const titled = `Accounts,,\nExported,2025,\n\n${header}----,----,----\nAlder,North,1\nTotal,,\n`;
      expect(await names(titled + titled)).to.eql(['Alder', 'Total', 'Alder', 'Total']);
      expect(await names(`${page}\uFEFF"Company","REGION","Amount"\nBirch,South,2`)).to.eql([
        'Alder',
        'Birch',
      ]);
    });

    it('refuses a title that differs from the first', async () => {
      expect(await names(`North office,,\n${page}South office,,\n${page}`)).to.eql([
        'Alder',
        'Alder',
        '4 not_a_record',
      ]);
    });

    it('stops at a header with other columns', async () => {
      for (const csv of [`${page}region,name,amount\nSouth,Birch,2`, `name,region\nBirch,South\n${page}`])
        expect((await failure(load(csv))).message).to.include(':3: a second header has other columns');
    });
  });

  it('has no subtotal of a year taken for a record, while a company keeps its id', async () => {
    const { stored, refused } = await load('region,name,amount\n2025,Alder,4\n2025,Total,4\n7,Total,4\n');
    expect([stored.map(({ region }) => region), refused]).to.eql([['2025', '7'], ['3 not_a_record']]);
  });

  it('has no range of times taken for a time with an offset', async () => {
    const times = ['2025-03-14 09:00-10:00', '2025-03-14 14:30-05:00', '2025-03-14T09:00-10:00'];
    const { stored, refused } = await load(['at', ...times].join('\n'));
    expect([stored.map(({ at }) => at), refused.length]).to.eql([
      ['2025-03-14T19:30:00.000Z', '2025-03-14T19:00:00.000Z'],
      1,
    ]);
  });

  it('has no code stored that a spreadsheet has shortened', async () => {
    expect(await load('name,amount\n1.23457E+11,\n="1E+11",1.5E+11\n')).to.eql({
      stored: [{ name: '1E+11', amount: 150_000_000_000 }],
      refused: ['2 spreadsheet_error'],
    });
  });
});
