import { rmSync } from 'node:fs';
import { expect } from 'chai';
import { range } from '../support/outcomes.js';
import { CLI, folder, run } from '../support/processes.js';
import { rowXml, workbook } from '../support/workbooks.js';

const COLUMNS = range(10).map((i) => `f${i}`);
const SCHEMA = JSON.stringify({
  name: 'thing',
  fields: {
    name: { type: 'text' },
    data: { type: 'json' },
    parent: { type: 'lookup', reference: 'thing' },
    ...Object.fromEntries(COLUMNS.map((name) => [name, { type: 'textarea' }])),
  },
});
const LINT = ['lint', 'seeds'];
const SEED = ['seed', 'seeds', '--db', 'db.sqlite'];
const importing = (file) => ['import', 'thing', file, '--db', 'db.sqlite'];

/** One such letter makes Node keep all of a text at two bytes a character. */
const text = (length) => `ж${'x'.repeat(length - 1)}`;
const lines = (count, line) => range(count).map(line).join('\n');
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const json = (records) => JSON.stringify({ object: 'thing', records });
const yaml = (records) => `object: thing\nrecords:\n${records}`;
/** Each points to the next, so none is complete until all have been written. */
const linked = (count) =>
  range(count).map((i) => ({
    name: `n${i}`,
    parent: `n${(i + 1) % count}`,
    ...Object.fromEntries(COLUMNS.map((name) => [name, `ж${name}${1e14 + i}`])),
  }));
const SHEET_ROW = rowXml(['a', ...COLUMNS.map(() => 'x'.repeat(20))]);
const oneRow = (book) => ({ 'a.xlsx': workbook([['name'], ['a']], book) });

/** Each makes its files for a number, which is tried at `below` and at `above`. `isLarge` marks those that take long. */
const LIMITS = {
  'a CSV row': {
    files: (n) => ({ 'a.csv': `name,f0\na,${'x'.repeat(n)}\n` }),
    commands: [importing('a.csv')],
    below: 999_000,
    above: 1_001_000,
    refusal: 'over 1 MB',
  },
  'a JSON record': {
    files: (n) => ({ 'a.json': JSON.stringify([{ f0: 'x'.repeat(n) }]) }),
    commands: [importing('a.json')],
    below: 999_000,
    above: 1_001_000,
    refusal: 'over 1 MB',
  },
  'a line of JSON': {
    files: (n) => ({ 'a.jsonl': JSON.stringify({ f0: 'x'.repeat(n) }) }),
    commands: [importing('a.jsonl')],
    below: 999_000,
    above: 1_001_000,
    refusal: 'over 1 MB',
  },
  'nesting in a JSON import': {
    files: (n) => ({ 'a.json': `[{"name":"a","other":${nested(n - 2)}}]` }),
    commands: [[...importing('a.json'), '--map', 'other=']],
    below: 100,
    above: 101,
    refusal: 'more than 100 deep',
  },
  'nesting in YAML': {
    files: (n) => ({
      'seeds/a.yaml': yaml(`  - { <<: [{ data: 1 }, { data: ${nested(n - 5)} }], name: a }`),
    }),
    commands: [LINT],
    below: 100,
    above: 102,
    refusal: 'more than 100 deep',
  },
  'the records of a load, in JSON with nearly all its values': {
    files: (n) => ({
      'seeds/a.json': json(linked(n)),
    }),
    below: 150_000,
    above: 150_001,
    refusal: 'over 150,000 records',
    isLarge: true,
  },
  'the records of a load, in many CSV files': {
    files: (n) =>
      Object.fromEntries(
        range(n / 1000).map((file) => [
          `seeds/${file}-thing.csv`,
          `name,${COLUMNS}\n${lines(1000, (i) => `n${file}-${i},${COLUMNS.map((name) => `ж${name}${1e20 + i}`)}`)}`,
        ]),
      ),
    below: 149_000,
    above: 151_000,
    refusal: 'the files before it, it holds over 150,000 records',
    isLarge: true,
  },
  'the values of a load': {
    files: (n) => ({
      'seeds/a.json': json([{ name: 'a', data: range(n / 2).map((i) => ({ [`k${i}`]: 0 })) }]),
    }),
    below: 1_999_990,
    above: 2_000_000,
    refusal: 'over 2 million values',
    isLarge: true,
  },
  'the size of a load, in one text': {
    files: (n) => ({ 'seeds/a.json': json([{ name: 'a', f0: text(n) }]) }),
    below: 49_999_000,
    above: 50_001_000,
    refusal: 'over 50 MB',
  },
  'the size of a load, in JSON Lines': {
    files: (n) => ({
      'seeds/thing.jsonl': lines(n, (i) => JSON.stringify({ name: `n${i}`, f0: text(99_970) })),
    }),
    below: 500,
    above: 501,
    refusal: 'over 50 MB',
  },
  'the size of a load, through YAML aliases': {
    files: (n) => ({
      'seeds/a.yaml': yaml(
        `  - { name: a, f0: &a ${text(1e5)} }\n${lines(n - 1, (i) => `  - { name: n${i}, f0: *a }`)}`,
      ),
    }),
    below: 499,
    above: 501,
    refusal: 'over 50 MB',
  },
  'the datasets of a load': {
    files: (n) => ({
      'seeds/a.json': `[${range(n).map((i) => json([{ name: `n${i}`, parent: `n${n - 1}` }]))}]`,
    }),
    below: 10_000,
    above: 10_001,
    refusal: 'over 10,000 datasets',
    isLarge: true,
  },
  'the fields of a record': {
    files: (n) => ({
      'thing.json': JSON.stringify({ ...JSON.parse(SCHEMA), additionalFields: true }),
      'seeds/a.json': json([{ name: 'a', ...range(n - 1) }]),
    }),
    commands: [LINT],
    below: 10_000,
    above: 10_001,
    refusal: 'over 10,000 fields',
  },
  'the values of a schema file': {
    files: (n) => ({
      'thing.json': JSON.stringify({
        name: 'thing',
        fields: Object.fromEntries(range(n / 2).map((i) => [`f${i}`, { type: 'text' }])),
      }),
    }),
    commands: [['lint']],
    below: 99_996,
    above: 99_998,
    refusal: 'over 100,000 values',
    exitCode: 2,
  },
  'the size of a YAML file, in one quoted text': {
    files: (n) => ({ 'seeds/a.yaml': yaml(`  - name: a\n    f0: "ж${'\\n'.repeat(n / 2)}"`) }),
    below: 19_999_000,
    above: 20_001_000,
    refusal: 'over 20 MB',
    isLarge: true,
  },
  'the size of a YAML file, in short lines': {
    files: (n) => ({ 'seeds/a.yaml': yaml(`  - name: a\n    f0: |\n${'     ж\n'.repeat(n / 7)}`) }),
    below: 19_999_000,
    above: 20_001_000,
    refusal: 'over 20 MB',
    isLarge: true,
  },
  'the values of a YAML file, in records': {
    files: (n) => ({
      'seeds/a.yaml': yaml(lines(n / 8, (i) => `- name: n${i}\n${lines(6, (k) => `  f${k}: ${text(16)}`)}`)),
    }),
    below: 999_992,
    above: 1_000_000,
    refusal: 'over 1 million values',
    isLarge: true,
  },
  'the values of a YAML file, in tiny maps': {
    files: (n) => ({ 'seeds/a.yaml': yaml(`- name: a\n  data: [${'{a},'.repeat(n / 2)}]`) }),
    below: 999_990,
    above: 1_000_000,
    refusal: 'over 1 million values',
  },
  'the size of a workbook, in rows': {
    files: (n) => ({
      'a.xlsx': workbook([['name', ...COLUMNS], SHEET_ROW.repeat(n / SHEET_ROW.length)]),
    }),
    commands: [importing('a.xlsx')],
    below: 99.9e6,
    above: 100.1e6,
    refusal: 'over 100 MB',
    isLarge: true,
  },
  'the size of a workbook, in shared strings': {
    files: (n) => oneRow({ strings: '<si><t>ж</t></si>'.repeat(n / 18) }),
    commands: [importing('a.xlsx')],
    below: 99.9e6,
    above: 100.1e6,
    refusal: 'over 100 MB',
    isLarge: true,
  },
  'the cells of a sheet': {
    files: (n) => ({
      'a.xlsx': workbook(
        range(n).map((i) =>
          [`<c r="ALL${i + 1}" t="str"><v>name</v></c>`].map((c) => (i ? c.replace('name', 'a') : c)),
        ),
      ),
    }),
    commands: [importing('a.xlsx')],
    below: 10_000,
    above: 10_001,
    refusal: 'over 10 million cells',
  },
  'the merged ranges of a sheet': {
    files: (n) => oneRow({ merged: range(n).map((i) => `A${i + 3}:B${i + 3}`) }),
    commands: [importing('a.xlsx')],
    below: 1_000_000,
    above: 1_000_001,
    refusal: 'over 1 million merged ranges',
    isLarge: true,
  },
  'the styles of a workbook': {
    files: (n) => oneRow({ styles: '<xf numFmtId="1"/>'.repeat(n - 2) }),
    commands: [importing('a.xlsx')],
    below: 200_000,
    above: 200_001,
    refusal: 'over 200,000 styles',
  },
  'a row of a sheet': {
    files: (n) => ({
      'a.xlsx': workbook([COLUMNS, COLUMNS.map(() => '<c t="s"><v>0</v></c>')], {
        strings: `<si><t>${text(n / 10)}</t></si>`,
      }),
    }),
    commands: [importing('a.xlsx')],
    below: 10_000_000,
    above: 10_000_010,
    refusal: 'a row is over 10 MB',
  },
};

/** Runs each command on the files, and gives its exit code and what it printed. */
async function runAll(files, commands) {
  const cwd = folder({ 'thing.json': SCHEMA, ...files });
  const outcomes = [];
  for (const args of commands) {
    const nodeArgs = ['--max-old-space-size=512', CLI, ...args, '--schema', 'thing.json'];
    const { code, stdout, stderr } = await run(process.execPath, nodeArgs, { cwd, timeout: 110_000 });
    outcomes.push({ code, output: stdout + stderr });
  }
  rmSync(cwd, { recursive: true });
  return outcomes;
}

describe('With its heap capped at 512 MB, the CLI', () => {
  const itIfLarge = process.env.WRITEGATE_TEST_LARGE ? it : it.skip;

  for (const [title, limit] of Object.entries(LIMITS)) {
    const { files, commands = [LINT, SEED], below, above, refusal, exitCode = 1, isLarge } = limit;
    (isLarge ? itIfLarge : it)(`works just below the limit on ${title}, and refuses just above`, async () => {
      for (const { code, output } of await runAll(files(below), commands))
        expect(code, `below: ${output.slice(0, 500)}`).to.equal(0);
      for (const { code, output } of await runAll(files(above), commands))
        expect([code, output.includes(refusal)], `above: ${output.slice(0, 500)}`).to.eql([exitCode, true]);
    });
  }

  const wrong = Object.fromEntries(COLUMNS.map((name) => [`${name}x`, 1]));
  for (const mode of ['upsert', 'update']) {
    itIfLarge(`refuses the largest seed to ${mode} in which every value is wrong`, async () => {
      const records = range(149_000).map((i) => ({ name: `n${i}`, ...wrong }));
      const files = { 'seeds/a.json': JSON.stringify({ object: 'thing', mode, records }) };
      const [linted, seeded] = await runAll(files, [LINT, SEED]);
      expect([linted.code, seeded.code]).to.eql([1, 1]);
      expect(linted.output).to.include('Only the first 10,000 errors are listed.');
    });
  }

  it('stops reading a seed file once 10,000 of its cells cannot be read', async () => {
    const files = (n) => ({ 'seeds/thing.csv': `name,data\n${lines(n, (i) => `n${i},{`)}` });
    const [[below], [above]] = [await runAll(files(10_000), [LINT]), await runAll(files(10_001), [LINT])];
    expect(below.output).to.include('10000 problems');
    expect(above.output).to.include('Over 10,000 of its cells cannot be read. The first: data must be JSON');
  });
});
