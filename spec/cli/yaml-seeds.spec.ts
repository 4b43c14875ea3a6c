import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect } from 'chai';
import { folder, writegate } from '../support/processes.js';

const SCHEMA = JSON.stringify({ name: 'thing', fields: { name: { type: 'text' }, data: { type: 'json' } } });
const files = (yaml) => folder({ 'thing.json': SCHEMA, 'a.yaml': yaml });
const seedWith = (data) => `object: thing\nrecords:\n- name: a\n  data:\n${data.replace(/^/gm, '    ')}\n`;

async function storedData(yaml) {
  const cwd = files(yaml);
  const { stderr } = await writegate(['seed', 'a.yaml', '--schema', 'thing.json', '--db', 'db.sqlite'], {
    cwd,
  });
  expect(stderr).to.equal('');
  const db = new Database(join(cwd, 'db.sqlite'));
  const data = db.prepare('select data from thing').pluck().get();
  db.close();
  return JSON.parse(data);
}

describe('A YAML seed', () => {
  it('may close a list or a map under its key, and keeps such brackets in a text as they are', async () => {
    const data = 'a: [\n  1, # one\n]\nb: {\n  c: &c "x"\n}\nd: |\n  {\n  }\ne: |\n  ]\nf: *c';
    expect(await storedData(seedWith(data))).to.eql({ a: [1], b: { c: 'x' }, d: '{\n}\n', e: ']\n', f: 'x' });
  });

  it('keeps the digits of codes, leaves dates as text, and merges maps', async () => {
    const data = 'a: &a { code: 0071, long: 12345678901234567890 }\nb: { <<: *a, day: 2025-03-14, word: no }';
    const a = { code: '0071', long: '12345678901234567890' };
    expect(await storedData(seedWith(data))).to.eql({ a, b: { ...a, day: '2025-03-14', word: 'no' } });
  });

  it('has yes and no as booleans if it says that it is YAML 1.1', async () => {
    expect(await storedData(`%YAML 1.1\n---\n${seedWith('[yes, no]')}`)).to.eql([true, false]);
  });

  it('has its findings placed after such a bracket, at a quoted key', async () => {
    const cwd = files(`${seedWith('a: [\n  1\n]')}- { name: b, "nope": 1 }\n`);
    const { stdout } = await writegate(['lint', 'a.yaml', '--schema', 'thing.json'], { cwd });
    expect(stdout).to.match(/^a\.yaml:8:14 .*unknown_field/);
  });
});
