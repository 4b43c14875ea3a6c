import { expect } from 'chai';
import { zipSync } from 'fflate';
import { range } from '../support/outcomes.js';
import { CLI, folder, run } from '../support/processes.js';
import { workbook } from '../support/workbooks.js';

const thing = (more) =>
  JSON.stringify({ name: 'thing', fields: { name: { type: 'text' }, data: { type: 'json' } }, ...more });
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const script = (condition) => thing({ validations: [{ type: 'script', name: 's', condition }] });
const laughs = range(12).map((i) => `  - &a${i + 1} [${range(9).map(() => `*a${i}`)}]`);
const sheet = (xml) => zipSync({ 'xl/worksheets/sheet1.xml': xml });

const CASES = {
  'deep CEL': [
    'lint',
    'thing.json',
    () => script(`${'!('.repeat(5000)}true${')'.repeat(5000)}`),
    'is not valid CEL',
  ],
  'a long chain of CEL': [
    'lint',
    'thing.json',
    () => script(`1${'+1'.repeat(9000)} > 0`),
    'is not valid CEL',
  ],
  'a deep definition': [
    'lint',
    'thing.json',
    () => thing({ meta: 0 }).replace(':0', `:${nested(5e4)}`),
    'nested more than 64 deep',
  ],
  'a deep JSON seed': [
    'lint',
    'a.json',
    () => `{"object":"thing","records":[{"name":"a","data":${nested(1e5)}}]}`,
    'nested more than 64 deep',
  ],
  'a deep YAML seed': [
    'lint',
    'a.yaml',
    () => `object: thing\nrecords: ${nested(1e5)}`,
    'nested more than 100 deep',
  ],
  'multiplying YAML aliases': [
    'lint',
    'a.yaml',
    () => ['object: thing', 'records:', '  - &a0 [x]', ...laughs].join('\n'),
    'over 2 million values',
  ],
  'a YAML alias inside itself': [
    'lint',
    'a.yaml',
    () => 'object: thing\nrecords:\n  - { name: a, data: &d [*d, *d] }',
    'nested more than 100 deep',
  ],
  'a large YAML file': ['lint', 'a.yaml', () => '# x\n'.repeat(6e6), 'is over 20 MB'],
  'a long CSV row': ['import', 'a.csv', () => `name\n${'x'.repeat(1e8)}`, 'a row is over 1 MB'],
  'a CSV row of countless cells': ['import', 'a.csv', () => `name\n${','.repeat(1e8)}`, 'a row is over 1 MB'],
  'a long JSON record': [
    'import',
    'a.json',
    () => `[{"name":"${'x'.repeat(1e8)}"}]`,
    'a record is over 1 MB',
  ],
  'a long JSON line': ['import', 'a.jsonl', () => 'x'.repeat(1e8), 'a line is over 1 MB'],
  'a deep JSON cell': ['import', 'a.csv', () => `name,data\na,${nested(1e5)}`, 'nested more than 64 deep'],
  'an xlsx that unpacks to a lot': [
    'import',
    'a.xlsx',
    () => sheet(new Uint8Array(1.1e8)),
    'unpacks to over 100 MB',
  ],
  'an xlsx with far cells': [
    'import',
    'a.xlsx',
    () => workbook([['name'], ...range(700).map(() => ['<c r="XFD1"><v>1</v></c>'])]),
    'over 10 million cells',
  ],
};

describe('With its heap capped at 128 MB, the CLI refuses', () => {
  for (const [title, [command, file, content, message]] of Object.entries(CASES)) {
    it(title, async () => {
      const cwd = folder({ 'thing.json': thing(), [file]: content() });
      const args =
        command === 'import'
          ? ['import', 'thing', file, '--dry-run', '--db', 'none.sqlite']
          : ['lint', ...(file === 'thing.json' ? [] : [file])];
      const { code, stdout, stderr } = await run(
        process.execPath,
        ['--max-old-space-size=128', CLI, ...args, '--schema', 'thing.json'],
        { cwd, timeout: 30_000 },
      );
      expect([code, (stdout + stderr).includes(message)], (stdout + stderr).slice(0, 500)).to.eql([1, true]);
    });
  }
});
