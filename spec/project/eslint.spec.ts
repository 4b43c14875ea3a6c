import { expect } from 'chai';
import { ESLint } from 'eslint';
import ts from 'typescript-eslint';
import { ROOT } from '../support/processes.js';

const STRUCTURAL = /^(local\/|no-restricted-)/;

describe("The project's own lint", () => {
  const eslint = new ESLint({ cwd: ROOT, overrideConfig: ts.configs.disableTypeChecked });

  /** What lint would say of the project's structure if a file held this code. */
  async function complaints(filePath, code) {
    const [{ messages }] = await eslint.lintText(code, { filePath });
    return messages.filter(({ ruleId }) => STRUCTURAL.test(ruleId)).map(({ message }) => message);
  }

  it('lets imports run downwards only', async () => {
    const code = "import '../db/database.js';";
    expect(await complaints('lib/system/new.ts', code)).to.eql([]);
    expect(await complaints('lib/rules/new.ts', code)).to.eql(['lib/rules may import only: rules, schema.']);
    expect(await complaints('lib/unlisted/new.ts', code)).to.eql([
      'lib/unlisted is not among the layers in eslint.config.js.',
    ]);
  });

  it('lets the folders of automation import one way only', async () => {
    expect(await complaints('lib/automation/effects/new.ts', "import '../runs/queue.js';")).to.eql([]);
    expect(await complaints('lib/automation/runs/new.ts', "import '../effects/effects.js';")).to.eql([
      "'../effects/effects.js' import is restricted from being used by a pattern. It does not lie below this folder.",
    ]);
  });

  it('keeps Node.js out of the folders that run in a browser', async () => {
    expect(await complaints('lib/rules/new.ts', "import 'node:fs';")).to.eql([
      "'node:fs' import is restricted from being used by a pattern. This folder must run in a browser.",
    ]);
  });

  it('refuses a circle of imports, of whatever kind', async () => {
    const imports = [
      "import '../program.js';",
      "import type { Program } from '../program.js';",
      "export * from '../program.js';",
      "await import('../program.js');",
    ];
    for (const code of imports) {
      expect(await complaints('cli/commands/audit.ts', code)).to.eql([
        'This import closes a circle: cli/commands/audit.ts → cli/program.ts → cli/commands/audit.ts.',
      ]);
    }
    expect(
      await complaints('lib/db/dialects/triggers/sqlite.ts', "import '../../drivers/sqlite3.js';"),
    ).to.eql([
      'This import closes a circle: lib/db/dialects/triggers/sqlite.ts → lib/db/drivers/sqlite3.ts → ' +
        'lib/db/dialects/sqlite.ts → lib/db/dialects/triggers/sqlite.ts.',
    ]);
  });

  it('refuses a test of which database this is, outside the dialects', async () => {
    const tests = [
      'dialect.name;',
      'unit.dialect.name;',
      "name === 'mysql';",
      "switch (name) { case 'postgres': }",
      "['pg'].includes(name);",
      "import { sqlite } from '../dialects/sqlite.js';",
    ];
    for (const code of tests) {
      expect(await complaints('lib/db/other/new.ts', code), code).to.eql([
        'Ask the dialect for a named capability, and not which database it is.',
      ]);
      expect(await complaints('lib/db/dialects/new.ts', code), code).to.eql([]);
    }
  });
});
