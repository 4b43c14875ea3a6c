import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect } from 'chai';
import { createEngine } from 'writegate';
import { allowUsers, createHandler, toNodeListener } from 'writegate/http';
import { chromium, launch, runInPage } from '../support/browser.js';
import { tempPath } from '../support/databases.js';
import { Note, notes } from '../support/notes-api.js';
import { pick, until } from '../support/outcomes.js';

const flow = {
  type: 'state_machine',
  name: 'flow',
  field: 'status',
  transitions: { new: ['open'], open: ['new'] },
};
const Memo = { ...Note, name: 'memo', validations: [...Note.validations, flow] };
const LONG = 'é'.repeat(20_000);
const START = {
  title: 'One',
  body: LONG,
  size: 1,
  tags: ['a'],
  extra: { a: [1], b: null },
  team: null,
  status: 'new',
};

(chromium ? describe : describe.skip)('In a browser, the hooks', () => {
  let engine, server, browser, page, id;
  const editElsewhere = (values) => engine.update('memo', id, values);
  const stored = async () => pick(await engine.get('memo', id), ...Object.keys(START));
  const mount = async (pollMs) => {
    await page.evaluate(([...args]) => globalThis.mount(...args), [id, pollMs]);
    await page.waitForFunction((wanted) => globalThis.hook?.record?.id === wanted, id);
  };
  const polled = (title) => page.waitForFunction((wanted) => globalThis.hook.record.title === wanted, title);
  /** Runs an action, and gives `true`, or the code of its error and the fields that it names. */
  async function act(script) {
    const hasSucceeded = await page.evaluate(script);
    await page.waitForFunction(`!hook.busy && Boolean(hook.error) === ${!hasSucceeded}`);
    return (
      hasSucceeded ||
      page.evaluate(`[hook.error.code, ...hook.error.fields.map(({ field }) => field)].join(' ')`)
    );
  }

  before(async () => {
    engine = createEngine({
      database: tempPath('.sqlite'),
      objects: [Note, Memo],
      lifecycles: [notes],
      logger: { warn() {} },
    });
    await engine.sync();
    const handler = createHandler(engine, { authenticate: () => ({ id: 'ann' }), authorize: allowUsers });
    server = createServer(toNodeListener(handler));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    browser = await launch();
    page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${server.address().port}/api/v1/meta/lifecycle`);
    await runInPage(
      page,
      `import { flushSync } from 'react-dom';
       import { createRoot } from 'react-dom/client';
       import { createLifecycleHook, useRecord } from 'writegate/react';
       const useNote = createLifecycleHook('notes', { pollMs: 0 });
       function Probe({ id, pollMs }) {
         window.hook = useRecord('memo', id, { pollMs });
         window.note = useNote(window.noteId);
       }
       const root = createRoot(document.createElement('div'));
       window.mount = (id, pollMs) => flushSync(() => root.render(<Probe id={id} pollMs={pollMs} />));`,
    );
  });
  after(async () => {
    await browser?.close();
    server?.close();
    await engine?.close();
  });
  beforeEach(async () => ({ id } = await engine.insert('memo', START)));

  it('refuse to save a field that someone else has changed, of any kind', async () => {
    const edits = [
      ['body', `${LONG}!`, 'Mine'],
      ['tags', ['a', 'b'], ['c']],
      ['extra', { a: [1], b: 2 }, { a: [] }],
      ['team', 'b', 'c'],
      ['title', null, 'Mine'],
    ];
    await mount();
    for (const [field, theirs, mine] of edits) {
      await editElsewhere({ [field]: theirs });
      const save = `hook.save(${JSON.stringify({ [field]: mine })})`;
      expect([await act(save), await act(save)]).to.eql(Array(2).fill(`CONFLICT ${field}`));
      expect((await stored())[field]).to.eql(theirs);
      await page.evaluate('hook.refresh()');
      expect([await act(save), (await stored())[field]]).to.eql([true, mine]);
    }
  });

  it('save beside an edit of other fields, even a list that was edited in place', async () => {
    await mount();
    await editElsewhere({ title: 'Theirs', team: 'b' });
    const save = `hook.record.tags.push('b'), hook.save({ ...hook.record, body: hook.record.body + '!', size: '1', team: '' })`;
    expect(await act(save)).to.equal(true);
    expect(await stored()).to.eql({
      ...START,
      title: 'Theirs',
      team: 'b',
      body: `${LONG}!`,
      tags: ['a', 'b'],
    });
  });

  it('undo nothing when a form hands back a copy that a poll has outdated', async () => {
    await mount(30);
    await page.evaluate('window.form = structuredClone(hook.record)');
    await editElsewhere({ title: 'Theirs', extra: { c: 1 } });
    await polled('Theirs');
    for (const size of [2, 3, 1]) {
      expect(await act(`hook.save({ ...form, size: ${size} })`)).to.equal(true);
      expect(await stored()).to.eql({ ...START, title: 'Theirs', extra: { c: 1 }, size });
    }
    expect(await act(`hook.save({ ...form, title: 'Mine' })`)).to.equal('CONFLICT title');
  });

  it('refuse a field that a poll has changed under the form, unless the form says what it started from', async () => {
    await mount(30);
    await editElsewhere({ title: 'Theirs' });
    await polled('Theirs');
    const refused = [
      `hook.save({ title: 'Mine' })`,
      `hook.save({ title: 'One', size: 2 })`,
      `hook.save({ ...hook.record, title: 'One', size: 2 })`,
      `hook.save({ title: 'Mine' }, { base: { title: 'One' } })`,
    ];
    for (const save of refused) expect(await act(save), save).to.equal('CONFLICT title');
    expect(await act(`hook.save({ title: 'Mine' }, { base: hook.record })`)).to.equal(true);
    expect(await stored()).to.eql({ ...START, title: 'Mine' });
  });

  it('refuse an old value that may be left over or set back on purpose, and then save it', async () => {
    await mount(30);
    await editElsewhere({ title: 'Theirs' });
    await polled('Theirs');
    const save = `hook.save({ ...hook.record, updated_at: undefined, title: 'One', size: 2 })`;
    expect([await act(save), await stored()]).to.eql(['CONFLICT title', { ...START, title: 'Theirs' }]);
    await page.evaluate('hook.refresh()');
    expect([await act(save), await stored()]).to.eql([true, { ...START, size: 2 }]);
  });

  it('refuse an old value in a form that mixes two versions', async () => {
    await mount(30);
    await page.evaluate('window.form = structuredClone(hook.record)');
    await editElsewhere({ title: 'Theirs', team: 'b' });
    await polled('Theirs');
    expect(await act(`hook.save({ ...form, team: 'b', size: 2 })`)).to.match(/^CONFLICT title/);
    expect(await stored()).to.eql({ ...START, title: 'Theirs', team: 'b' });
  });

  it("refuse a copy that may or may not be meant to undo the user's own move", async () => {
    await mount();
    expect(await act(`hook.move('open')`)).to.equal(true);
    expect(await act(`hook.save({ title: 'One', status: 'new', size: 2 })`)).to.equal('CONFLICT status');
    expect(await act(`hook.save({ status: 'new', size: 2 })`)).to.equal(true);
    expect(await stored()).to.eql({ ...START, size: 2 });
  });

  it("refuse a move after anyone else's change, and not after the user's own", async () => {
    await mount();
    await editElsewhere({ team: 'b' });
    expect(await act(`hook.move('open')`)).to.equal('CONFLICT');
    const saveAndMove = (size) =>
      `(({ save, move }) => Promise.all([save({ size: 9 }), save({ size: ${size} }), move('open')]))(hook)`;
    expect(await page.evaluate(saveAndMove(2))).to.eql([true, true, false]);
    await page.evaluate('hook.refresh()');
    await page.waitForFunction('hook.record.size === 2');
    expect(await page.evaluate(saveAndMove(3))).to.eql([true, true, true]);
    expect(await stored()).to.eql({ ...START, team: 'b', size: 3, status: 'open' });
  });

  it('give the warnings of the last action', async () => {
    await page.evaluate(`window.noteId = '${(await engine.insert('note', { size: 500 })).id}'`);
    await mount();
    await page.waitForFunction('note.view');
    await page.evaluate(`Promise.all([hook.save({ size: 500 }), note.fire('open')])`);
    const messages = () =>
      page.evaluate('[hook, note].map(({ warnings }) => warnings.map(({ message }) => message))');
    await until(async () => (await messages()).flat().length > 1);
    expect(await messages()).to.eql([['It is large.'], ['It is large.']]);
    await act('hook.save({ size: 5 })');
    expect(await messages()).to.eql([[], ['It is large.']]);
  });
});
