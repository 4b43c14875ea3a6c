import { expect } from 'chai';
import { Field, ObjectSchema } from 'writegate';
import { onEachDatabase } from '../support/databases.js';
import { failure } from '../support/outcomes.js';
import { workbook } from '../support/workbooks.js';

const Part = ObjectSchema.create({
  name: 'part',
  systemFields: false,
  fields: {
    name: Field.textarea(),
    note: Field.text(),
    status: Field.select(['open', 'closed']),
    size: Field.number(),
    share: Field.percent({ max: 1 }),
    rate: Field.percent(),
    day: Field.date(),
    at: Field.datetime(),
    clock: Field.time(),
  },
});
const styled = (value) => `<c s="1"><v>${value}</v></c>`;

function declare(db) {
  /** For each row, the values that were stored or the code that refused it. */
  async function load(rows, book, options) {
    const engine = await db.engine([Part]);
    const bytes = workbook(rows, book);
    const report = await engine.imports.run('part', { bytes, format: 'xlsx', timezone: 'UTC', ...options });
    const outcomes = [];
    for (const { ok, id, code } of report.results.toSorted((a, b) => a.row - b.row)) {
      const entries = ok ? Object.entries(await engine.get('part', id)) : undefined;
      const given = entries?.filter(([name, value]) => name !== 'id' && value !== null);
      outcomes.push(given ? Object.fromEntries(given) : code);
    }
    return outcomes;
  }

  for (const [field, format, stored, expected] of [
    ['rate', '0.0_%', 5, 5],
    ['rate', '0.0*%', 5, 5],
    ['rate', 10, 0.055, 5.5],
    ['rate', '[>1]0;0%', 5, 5],
    ['rate', '[>1]0;0%', 0.5, 50],
    ['rate', '0%;[Red]-0%;"-"', -0.07, -7],
    ['rate', '0%;[Red]-0%;"-"', 0, 0],
    ['share', '0"%"', 5, 0.05],
    ['size', '0\\%', 5, 5],
    ['size', '#,##0_)_%;\\(#,##0\\)_%', -1200, -1200],
    ['size', '0 "days"', 3, 3],
    ['size', '[Red]#,##0,', 12345, 12345],
    ['size', '00000-0000', 12345678, 12345678],
    ['name', '00000-0000', 12345678, '01234-5678'],
    ['name', '[Blue]"INV-"0000', 12, 'INV-0012'],
    ['name', '[<=9999999]###\\-####;\\(###\\)\\ ###\\-####', 5551234567, '(555) 123-4567'],
    ['name', '0.00', 1.1, '1.10'],
    ['name', '000', 1.5, '1.5'],
    ['name', '#,##0', 12345, '12345'],
    ['name', '0.00E+00', 123456789012, '123456789012'],
    ['name', ';;;', 3, '3'],
    ['name', 0, '1.234567890123456E15', '1234567890123456'],
    ['name', 20, 0.604166666666667, '14:30'],
    ['name', 46, 1.25, '30:00:00'],
    ['name', 'mm:ss', 0.03125, '45:00'],
    ['name', 'mm:ss', 0.0625, '1:30:00'],
    ['name', 'd "days" h:mm', 2.5, '60:00:00'],
    ['name', 'd mmm h:mm', 45730.5, '2025-03-14 12:00:00'],
    ['name', 14, 45730, '2025-03-14'],
    ['clock', 20, 0.604166666666667, '14:30:00'],
    ['clock', 46, 0.25, '06:00:00'],
    ['clock', 20, 45730.5, '12:00:00'],
    ['day', 14, 45730.6, '2025-03-14'],
    ['day', 14, 1, '1900-01-01'],
    ...[15, 31, 34, 57, 71].map((id) => ['day', id, 45730, '2025-03-14']),
    ['day', '[$-411]ggge"年"m"月"d"日";@', 45730, '2025-03-14'],
    ['day', '[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy', 45730, '2025-03-14'],
    ['at', 22, 45730.604166666664, '2025-03-14T14:30:00.000Z'],
  ]) {
    it(`gives ${field} ${expected} for ${stored} under the format ${format}`, async () => {
      expect(await load([[field], [styled(stored)]], { format })).to.eql([{ [field]: expected }]);
    });
  }

  for (const [field, format, stored, code] of [
    ['clock', 46, 1.25, 'invalid_time'],
    ['clock', 20, 1.25, 'ambiguous_time'],
    ['clock', 14, 45730, 'invalid_time'],
    ['day', 20, 0.5, 'invalid_date'],
    ['day', 14, 60, 'invalid_date'],
    ['day', 14, 1e12, 'invalid_date'],
    ['size', 14, 45730, 'invalid_number'],
    ['size', 46, 1.25, 'invalid_number'],
  ]) {
    it(`refuses as ${field} ${stored} under the format ${format}`, async () => {
      expect(await load([[field], [styled(stored)]], { format })).to.eql([code]);
    });
  }

  it('counts days from 1904 where it says so, and reads dates that are stored as text', async () => {
    const rows = [['day'], [styled(44268)], ['<c t="d"><v>2025-03-15T00:00:00</v></c>']];
    expect(await load(rows, { format: 14, settings: '<workbookPr date1904="true"/>' })).to.eql([
      { day: '2025-03-14' },
      { day: '2025-03-15' },
    ]);
  });

  it('reads a percentage whatever decimal mark its text has', async () => {
    const rows = [['rate'], [styled(0.01234)]];
    expect(await load(rows, { format: 10 }, { decimal: ',' })).to.eql([{ rate: 1.234 }]);
  });

  it('joins runs of text, leaves out phonetic ones, and decodes escapes', async () => {
    const texts = [
      '<r><t>Hello</t></r><r><t xml:space="preserve"> world</t></r><rPh><t>haroo</t></rPh>',
      '<t>a_x000D_\r\nb_x005F_x0020_</t>',
      '<t>&#128512; &amp;lt; <![CDATA[<b>]]></t>',
    ];
    const inline = texts.map((text) => [`<c t="inlineStr"><is>${text}</is></c>`]);
    const shared = texts.map((_, i) => [`<c t="s"><v>${i}</v></c>`]);
    const strings = texts.map((text) => `<si>${text}</si>`).join('');
    const expected = ['Hello world', 'a\nb_x0020_', '😀 &lt; <b>'].map((name) => ({ name }));
    expect(await load([['name'], ...inline, ...shared], { strings })).to.eql([...expected, ...expected]);
  });

  it('refuses only the row of a formula that has not been worked out', async () => {
    const results = ['', '<v/>', '<v>0</v>', '<v>2</v>'];
    const rows = [['size'], ...results.map((result) => [`<c><f>1+1</f>${result}</c>`])];
    expect(await load(rows, { settings: '<calcPr fullCalcOnLoad="1"/>' })).to.eql([
      ...Array(3).fill('invalid_type'),
      { size: 2 },
    ]);
  });

  it('gives a cell that is merged down to each row beside it, and reads a tall record once', async () => {
    const rows = [['name', 'status'], ['a', 'closed'], ['b', 'open'], ['c'], ['d'], ['e', 'open'], []];
    expect(await load(rows, { merged: ['B2:B4', 'A6:A7', 'B6:B7'] })).to.eql([
      ...['a', 'b', 'c'].map((name) => ({ name, status: 'closed' })),
      { name: 'd' },
      { name: 'e', status: 'open' },
    ]);
  });

  it('takes no merged title or total for a record', async () => {
    const rows = [
      ['Parts'],
      ['name', 'note', 'size'],
      ['North'],
      ['a', 'x', 1],
      [null, 'Subtotal', 1],
      ['Sum', null, 1],
    ];
    expect(await load(rows, { merged: ['A1:C1', 'A3:C3', 'A4:A5', 'A6:B6'] })).to.eql([
      'not_a_record',
      { name: 'a', note: 'x', size: 1 },
      'not_a_record',
      'not_a_record',
    ]);
  });

  it('refuses a merged title that starts in a column that is left out', async () => {
    const rows = [
      ['skip', 'name', 'size'],
      ['North', null, 1],
    ];
    expect(await load(rows, { merged: ['A2:B2'] }, { mapping: { skip: '' } })).to.eql(['not_a_record']);
  });

  it('reads a header of two rows, and cells that are merged across as their header is', async () => {
    const rows = [
      ['name', null, 'Facts'],
      [null, null, 'note', 'size'],
      ['a', null, 'x', 1],
    ];
    expect(await load(rows, { merged: ['A1:B2', 'C1:D1', 'A3:B3'] })).to.eql([
      { name: 'a', note: 'x', size: 1 },
    ]);
  });

  it("takes a header's lower row for no record, though it names no field", async () => {
    const rows = [
      ['name', 'note'],
      [null, 'in words'],
      ['a', 'x'],
    ];
    expect((await failure(load(rows, { merged: ['A1:A2'] }))).message).to.include('The column "in words"');
  });

  it('passes over a header of two rows that comes again, and stops at one with other columns', async () => {
    const top = ['name', 'Facts'];
    const page = (name, lower = [null, 'note', 'size']) => [top, lower, [name, 'x', 1]];
    const merged = ['A1:A2', 'B1:C1', 'A4:A5', 'B4:C4'];
    expect(await load([...page('a'), ...page('b')], { merged })).to.eql([
      { name: 'a', note: 'x', size: 1 },
      { name: 'b', note: 'x', size: 1 },
    ]);
    const { message } = await failure(load([...page('a'), ...page('b', [null, 'size', 'note'])], { merged }));
    expect(message).to.include('a second header has other columns');
  });

  for (const label of ['North Total', 'Sum', 'Summe']) {
    const rows = [
      ['note', 'name', 'size'],
      ['North', 'a', 1],
      [null, label, 1],
    ];
    const first = { note: 'North', name: 'a', size: 1 };

    it(`refuses ${label} beside a group that is merged down`, async () => {
      expect(await load(rows, { merged: ['A2:A3'] })).to.eql([first, 'not_a_record']);
    });

    it(`loads ${label} there if all rows are records`, async () => {
      expect(await load(rows, { merged: ['A2:A3'] }, { allRows: true })).to.eql([
        first,
        { ...first, name: label },
      ]);
    });
  }

  it('reads a boolean however its writer spells it', async () => {
    const rows = ['1', 'TRUE', 'True', '0', 'FALSE'].map((value) => [`<c t="b"><v>${value}</v></c>`]);
    expect(await load([['name'], ...rows])).to.eql(
      ['true', 'true', 'true', 'false', 'false'].map((name) => ({ name })),
    );
  });

  it("is refused if a cell's address cannot be read", async () => {
    const rows = [['name', 'size'], ['<c r = "B2"><v>1</v></c>']];
    expect((await failure(load(rows))).code).to.equal('INVALID_FILE');
  });

  it('writes nothing if its XML breaks off', async () => {
    const rows = [['name'], ...Array(5000).fill(['a']), '<row><c>'];
    expect([(await failure(load(rows))).code, await db.count('part')]).to.eql(['INVALID_FILE', 0]);
  });
}

onEachDatabase('A workbook', declare);
