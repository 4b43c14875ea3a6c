import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import ts from 'typescript';
import { ROOT, run } from '../support/processes.js';

function readRecipe() {
  const page = readFileSync(join(ROOT, 'docs/monitoring.md'), 'utf8');
  const [, code] = /^## OpenTelemetry$[^]*?^```ts\n([^]*?)^```/m.exec(page);
  return ts.transpile(code, { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 });
}

describe('The recipe for OpenTelemetry', () => {
  let exported;

  // The recipe and the SDK both register for good, so they get a process of their own.
  before(async () => {
    const app = `import { observe } from './spec/support/opentelemetry-app.js';
      ${readRecipe()}
      console.log(JSON.stringify(await observe(instrumentWritegate)));`;
    const { stdout, stderr } = await run(process.execPath, ['--input-type=module', '-e', app]);
    expect(stderr).to.equal('');
    exported = JSON.parse(stdout);
  });

  it('counts written and refused records', () => {
    expect(exported.counters).to.eql({
      'writegate.writes': [{ object: 'note', event: 'insert', source: 'write', value: 2 }],
      'writegate.refusals': [{ object: 'note', code: 'VALIDATION_FAILED', source: 'write', value: 1 }],
    });
  });

  it("makes a span for each try, which is the parent of the handler's own", () => {
    expect(exported.spans).to.have.deep.members([
      { name: 'effect notify', attempt: 1, hasFailed: true, children: ['send 1'] },
      { name: 'effect notify', attempt: 2, hasFailed: false, children: ['send 2'] },
      { name: 'workflow digest', node: 'collect', attempt: 1, hasFailed: false, children: [] },
    ]);
  });
});
