import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect } from 'chai';
import { folder, writegate } from '../support/processes.js';

const CONFIG = `
import { defineConfig, Field } from 'writegate';
export default defineConfig({
  database: 'app.sqlite',
  objects: [{ name: 'note', fields: { name: Field.text(), size: Field.number({ trackHistory: true }) } }],
  seeds: [{ object: 'note', records: [{ name: 'a' }] }],
});`;

describe("The CLI's --reason", () => {
  it('is stored by an import and by its undo', async () => {
    const cwd = folder({ 'writegate.config.ts': CONFIG, 'notes.csv': 'name,size\na,2\n' });
    await writegate(['seed'], { cwd });
    const flags = ['--mode', 'update', '--match', 'name', '--reason', 'Recounted', '--format', 'json'];
    const { stdout } = await writegate(['import', 'note', 'notes.csv', ...flags], { cwd });
    await writegate(['undo', JSON.parse(stdout).jobId, '--reason', 'Wrong file'], { cwd });

    const database = new Database(join(cwd, 'app.sqlite'));
    const entries = database.prepare('select * from writegate_history order by id').all();
    database.close();
    expect(entries.map((entry) => /Recounted|Wrong file/.exec(JSON.stringify(entry))?.[0])).to.eql([
      'Recounted',
      'Wrong file',
    ]);
  });
});
