import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { addInvoice, invoice, line } from '../support/invoicing.js';
import { clientOf, Note, notes, outcome } from '../support/notes-api.js';
import { range } from '../support/outcomes.js';
import { Sample, sampleRows } from '../support/samples.js';

onEachDatabase('ETags', (db) => {
  let engine, send;
  const ifMatch = (tag) => ({ 'if-match': tag });
  const fire = (body, tag) => send('POST', '/lifecycle/notes/n/fire', body, ifMatch(tag));
  const readTag = async () => (await send('GET', '/data/note/n')).etag;

  beforeEach(async () => {
    engine = await db.engine([Note, Sample, invoice(), line()], {
      lifecycles: [notes],
      clock: () => new Date('2030-01-15'),
    });
    send = clientOf(engine);
    await engine.insert('note', {
      id: 'n',
      title: 'One',
      size: 1.5,
      extra: { long: 1, b: { z: null, a: [2] } },
    });
  });

  it('are the same from each route, and on each database', async () => {
    const view = await send('GET', '/lifecycle/notes/n');
    const read = await send('GET', '/data/note/n');
    expect([view.etag, view.body.data.etag, read.etag, read.body.etag]).to.eql(
      Array(4).fill('"8203bf1a10899b9e2ce37c757dea9a61"'),
    );

    const writes = [
      ['n', 'PATCH', '/data/note/n', { extra: { long: 2, b: 1 } }],
      ['n', 'POST', '/lifecycle/notes/n/fire', { transition: 'open' }],
      ['m', 'POST', '/lifecycle/notes', { id: 'm' }],
    ];
    for (const [id, ...write] of writes) {
      const { etag } = await send(...write);
      expect(etag)
        .to.equal((await send('GET', `/data/note/${id}`)).etag)
        .and.not.equal(read.etag);
    }
  });

  it('are the same from a write as from a read, for each kind of field', async () => {
    for (const row of await sampleRows(8)) {
      const created = await send('POST', '/data/sample', row);
      const path = `/data/sample/${created.body.id}`;
      const updated = await send('PATCH', path, (await sampleRows(1, true))[0], ifMatch(created.etag));
      expect([updated.status, updated.etag]).to.eql([200, (await send('GET', path)).etag]);
    }
  });

  it('change with a summary', async () => {
    await addInvoice(engine, 'i', ['1.50']);
    const { etag } = await send('PATCH', '/data/invoice/i', {});
    expect((await send('GET', '/data/invoice/i')).etag).to.equal(etag);
    await engine.update('line', 'i0', { price: '2' });
    expect(outcome(await send('PATCH', '/data/invoice/i', {}, ifMatch(etag)))).to.equal('412 CONFLICT');
  });

  it('hold back an update, a delete and a fire of a record that has changed', async () => {
    const stale = await readTag();
    const record = await engine.update('note', 'n', { title: 'Two' });
    const answers = [
      await send('PATCH', '/data/note/n', { size: 2 }, ifMatch(stale)),
      await send('DELETE', '/data/note/n', undefined, ifMatch(stale)),
      await fire({ transition: 'open' }, stale),
    ];
    expect(answers.map(outcome)).to.eql(Array(3).fill('412 CONFLICT'));
    expect(await engine.get('note', 'n')).to.eql(record);
    const { etag } = await fire({ transition: 'open' }, await readTag());
    expect(outcome(await send('DELETE', '/data/note/n', undefined, ifMatch(etag)))).to.equal('200');
  });

  it('may be listed, starred, or changed by a proxy', async () => {
    const spellings = [
      [(tag) => `"a,b", ${tag}`, '200'],
      [() => '*', '200'],
      [(tag) => `W/${tag}`, '200'],
      [(tag) => tag.replace(/"$/, '-gzip"'), '200'],
      [(tag) => tag.slice(1, -1), '200'],
      [() => '"*", W/"other"', '412 CONFLICT'],
      [() => '', '400 INVALID_INPUT'],
      [() => 'undefined', '400 INVALID_INPUT'],
      [(tag) => `*, ${tag}`, '400 INVALID_INPUT'],
    ];
    for (const [size, [spell, expected]] of spellings.entries()) {
      const header = spell(await readTag());
      expect(outcome(await send('PATCH', '/data/note/n', { size }, ifMatch(header))), header).to.equal(
        expected,
      );
    }
  });

  it('let exactly one of several racing writes through', async () => {
    const tag = await readTag();
    const answers = await Promise.all([
      ...range(5).map((size) => send('PATCH', '/data/note/n', { size }, ifMatch(tag))),
      fire({ transition: 'open' }, tag),
    ]);
    expect(answers.map(outcome).sort()).to.eql(['200', ...Array(5).fill('412 CONFLICT')]);
    expect(await readTag()).to.equal(answers.find(({ status }) => status === 200).etag);
  });

  it('do not keep a fire from being replayed', async () => {
    const tag = await readTag();
    const first = await fire({ transition: 'open', requestId: 'r' }, tag);
    const again = await fire({ transition: 'open', requestId: 'r' }, tag);
    expect([again.etag, again.body.data.replayed]).to.eql([first.etag, true]);
    expect(outcome(await fire({ transition: 'close', requestId: 's' }, tag))).to.equal('412 CONFLICT');
  });

  it('tell nothing to an actor who may write but not read', async () => {
    const tag = await readTag();
    send = clientOf(engine, ({ action }) => action !== 'read');
    const answers = [
      await send('PATCH', '/data/note/n', { size: 2 }, ifMatch(tag)),
      await send('PATCH', '/data/note/n', { size: 2 }, ifMatch('*')),
      await send('POST', '/data/note', {}),
      await fire({ transition: 'open' }, '*'),
    ];
    expect(answers.map(({ status, etag, body }) => [status, etag, (body.data ?? body).etag])).to.eql(
      [412, 200, 201, 200].map((status) => [status, null, undefined]),
    );
  });

  it('are refused, as any condition is, by a write that cannot honour them', async () => {
    const answers = [
      await send('POST', '/data/note', {}, ifMatch('*')),
      await send('POST', '/data/note/import', { rows: [{}] }, ifMatch('*')),
      await send('POST', '/data/note/import/jobs', { rows: [{}] }, { 'idempotency-key': 'k' }),
      await send('PATCH', '/data/note/n', { size: 2 }, { 'idempotency-key': 'k' }),
      await send('PATCH', '/data/note/n', { size: 2 }, { 'if-none-match': '*' }),
      await send('DELETE', '/data/note/n', undefined, { 'if-unmodified-since': new Date(0).toUTCString() }),
    ];
    expect(answers.map(outcome)).to.eql(Array(6).fill('400 INVALID_INPUT'));
    expect((await engine.list('note')).map(({ size }) => size)).to.eql([1.5]);
    expect(outcome(await send('GET', '/data/note/n', undefined, { 'if-none-match': '"x"' }))).to.equal('200');
  });

  it("come with the warnings of a lifecycle's create and fire", async () => {
    const created = await send('POST', '/lifecycle/notes', { id: 'm', size: 500 });
    const fired = await send('POST', '/lifecycle/notes/m/fire', { transition: 'open' });
    const messages = [created, fired].map(({ body }) => body.data.warnings.map(({ message }) => message));
    expect(messages).to.eql([['It is large.'], ['It is large.']]);
  });
});
