import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { isPostgres, LAYERS } from '../support/layers/index.js';
import { examplesOf, outputOf } from '../support/manual.js';

/** The object from the README, which each page takes for granted. */
const TICKET = `import { Field, ObjectSchema } from 'writegate';
${/^const Ticket = [^]*?^\}\);$/m.exec(examplesOf('README.md')[0].code)[0]}`;

onEachDatabase(
  "A data layer's page",
  (db) => {
    for (const name of Object.keys(LAYERS)) {
      it(`prints what it says for ${name}`, async () => {
        const [{ code }] = examplesOf(`docs/${name.toLowerCase()}.md`);
        expect(outputOf(code)).to.not.equal('');
        expect(await runInApp(appFolder(), `${TICKET}\n${code}`, db.url)).to.eql({
          code: 0,
          stdout: outputOf(code),
          stderr: '',
        });
      });
    }
  },
  isPostgres,
);
