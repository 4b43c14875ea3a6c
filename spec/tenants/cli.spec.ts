import { expect } from 'chai';
import { CLI, folder, serving, writegate } from '../support/processes.js';

const CONFIG = `
import { defineConfig, Field } from 'writegate';
export default defineConfig({
  database: 'app.sqlite',
  objects: [{ name: 'note', fields: { tenant_id: Field.text(), name: Field.text() } }],
  seeds: [{ object: 'note', records: [{ name: 'seeded' }] }],
  scope: ({ actor }) => (actor?.isSystem ? undefined : { tenant_id: actor?.tenant }),
});`;
const AS_ACME = ['--actor', '{"id":"ann","tenant":"acme"}'];

describe("The CLI with a config's scope", () => {
  it('works within the scope of --actor, and runs the commands of an operator as the system', async () => {
    const cwd = folder({ 'writegate.config.ts': CONFIG, 'notes.csv': 'name\nimported\n' });
    const json = async (...args) =>
      JSON.parse((await writegate([...args, '--format', 'json'], { cwd })).stdout);

    expect((await json('seed', '--scope', 'tenant_id=rival')).created).to.equal(1);
    const refused = await writegate(['import', 'note', 'notes.csv'], { cwd });
    expect([refused.code, refused.stderr.includes('tenant_id is undefined')]).to.eql([2, true]);
    expect((await json('import', 'note', 'notes.csv', ...AS_ACME)).created).to.equal(1);
    expect((await json('audit')).objects[0].rows).to.equal(2);
    expect((await json('audit', ...AS_ACME)).objects[0].rows).to.equal(1);
    expect((await json('undo')).jobs).to.have.length(1);
    expect(await json('runs', 'list')).to.eql({ runs: [] });

    const { url, stop } = await serving([CLI, 'serve', ...AS_ACME], { cwd });
    try {
      const { records } = await (await fetch(`${url}/api/v1/data/note`)).json();
      expect(records.map(({ tenant_id, name }) => [tenant_id, name])).to.eql([['acme', 'imported']]);
    } finally {
      await stop();
    }
  });
});
