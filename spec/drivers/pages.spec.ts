import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { appFolder, runInApp } from '../support/layers/app.js';
import { DRIVERS, isPostgres } from '../support/layers/index.js';
import { examplesOf, outputOf, textOf } from '../support/manual.js';

/** The object from the README, which each page takes for granted. */
const TICKET = `import { Field, ObjectSchema } from 'writegate';
${/^const Ticket = [^]*?^\}\);$/m.exec(examplesOf('README.md')[0].code)[0]}`;

onEachDatabase(
  "A data layer's page",
  (db) => {
    for (const name of Object.keys(DRIVERS.pg.layers)) {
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

    it("lists the tables and sequences that the layer's migrations must leave alone", async () => {
      await db.engine([]);
      const namesOfKind = (relkind) =>
        db.knex('pg_class').where({ relkind }).whereLike('relname', 'writegate%').pluck('relname');
      expect(textOf('docs/prisma.md').match(/writegate_\w+/g)).to.have.members(await namesOfKind('r'));
      expect(textOf('docs/drizzle.md').match(/writegate_\w+/g)).to.have.members(await namesOfKind('S'));
    });
  },
  isPostgres,
);
