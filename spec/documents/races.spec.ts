import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { onEachDatabase } from '../support/databases.js';
import { invoice, line, PAYABLE, payment, script, verdictOf } from '../support/invoicing.js';
import { range } from '../support/outcomes.js';
import { remoteEngine } from '../support/processes.js';

const ROUNDS = 200;

const send = (a) => ['update', 'invoice', a, { status: 'sent' }];
const pay = (a) => ['insert', 'payment', { invoice: a, amount: 20 }];

/**
 * Each round has two invoices of its own, `a` and `b`, with lines of 10 and 20 and a limit of 100. `results` are the two
 * verdicts and what is then stored, if the first write goes first and if the second does. Nothing else may happen.
 */
const RACES = {
  'sending an invoice against adding a line': {
    writes: (a) => [send(a), ['insert', 'line', { invoice: a, price: 5 }]],
    results: ['sent 30, frozen: 30 30', 'sent 35, ok: 35 30'],
  },
  'sending an invoice against editing a line': {
    writes: (a) => [send(a), ['update', 'line', `${a}0`, { quantity: 2 }]],
    results: ['sent 30, frozen: 30 30', 'sent 40, ok: 40 30'],
  },
  'sending an invoice against moving a line out of it': {
    writes: (a, b) => [send(a), ['update', 'line', `${a}0`, { invoice: b }]],
    results: ['sent 30, frozen: 30 30', 'sent 20, ok: 20 40'],
  },
  'sending an invoice against deleting a line': {
    writes: (a) => [send(a), ['delete', 'line', `${a}0`]],
    results: ['sent 30, frozen: 30 30', 'sent 20, ok: 20 30'],
  },
  "two payments against the invoice's rule": {
    invoiceRules: [script('overpaid', 'record.paid > record.total')],
    writes: (a) => [pay(a), pay(a)],
    results: ['ok, overpaid: 10 30', 'overpaid, ok: 10 30'],
  },
  "two payments against their own rule on the invoice's balance": {
    paymentRules: [script('too_much', 'record.amount > parent.balance')],
    writes: (a) => [pay(a), pay(a)],
    results: ['ok, too_much: 10 30', 'too_much, ok: 10 30'],
  },
  'deleting an invoice against editing its line': {
    writes: (a) => [
      ['delete', 'invoice', a],
      ['update', 'line', `${a}0`, { quantity: 2 }],
    ],
    results: ['draft 30, RECORD_NOT_FOUND: gone 30', 'draft 40, ok: gone 30'],
  },
  'opposite moves between two invoices': {
    writes: (a, b) => [
      ['update', 'line', `${a}0`, { invoice: b }],
      ['update', 'line', `${b}1`, { invoice: a }],
    ],
    results: ['ok, ok: 40 20', 'ok, ok: 40 20'],
  },
};

/** A write to an invoice is shown with the total that it saw. */
const show = (writing) =>
  writing.then(
    ({ status, total }) => (status ? `${status} ${Number(total)}` : 'ok'),
    () => verdictOf(writing),
  );

/**
 * Runs one write here and one in the other process, each in a transaction, so that no deadlock is hidden by a retry.
 * With `goesFirst`, the other starts when this one is written and not yet committed. The pause only varies the overlap.
 */
async function race(engine, remote, [method, ...args], theirs, { goesFirst, pause }) {
  let other = goesFirst ? undefined : show(remote.callInTransaction(...theirs));
  if (!goesFirst && pause > 0) await sleep(pause);
  const own = await show(
    engine.transaction(async () => {
      const record = await engine[method](...args);
      if (other) return record;
      other = show(remote.callInTransaction(...theirs));
      await sleep(pause + 1);
      return record;
    }),
  );
  return [own, await other];
}

onEachDatabase('Two processes', (db) => {
  for (const [title, { invoiceRules, paymentRules = [], writes, results }] of Object.entries(RACES)) {
    it(`take turns in ${ROUNDS} races of ${title}`, async () => {
      const objects = [
        invoice({ fields: PAYABLE, validations: invoiceRules }),
        line(),
        payment({ validations: paymentRules }),
      ];
      const [engine, remote] = await Promise.all([db.engine(objects), remoteEngine(db.config, objects)]);
      const rounds = [];
      try {
        const ids = range(ROUNDS).flatMap((i) => [`${i}a`, `${i}b`]);
        await engine.insertMany(
          'invoice',
          ids.map((id) => ({ id })),
        );
        await engine.insertMany(
          'line',
          ids.flatMap((id) => [10, 20].map((price, i) => ({ id: `${id}${i}`, invoice: id, price }))),
        );
        for (const i of range(ROUNDS)) {
          const both = writes(`${i}a`, `${i}b`);
          const here = i % 2;
          const timing = { goesFirst: i % 4 < 2, pause: i % 3 };
          const verdicts = await race(engine, remote, both[here], both[1 - here], timing);
          if (here === 1) verdicts.reverse();
          rounds.push({ verdicts, possible: timing.goesFirst ? [results[here]] : results });
        }
      } finally {
        await remote.stop();
      }

      const invoices = await engine.list('invoice', { limit: 2 * ROUNDS });
      const balances = new Map(invoices.map(({ id, balance }) => [id, Number(balance)]));
      const wrong = rounds.flatMap(({ verdicts, possible }, i) => {
        const stored = ['a', 'b'].map((side) => balances.get(`${i}${side}`) ?? 'gone');
        const result = `${verdicts.join(', ')}: ${stored.join(' ')}`;
        return possible.includes(result) ? [] : [`round ${i}: ${result}`];
      });
      expect(wrong).to.eql([]);
      const lineCount = invoices.reduce((sum, { line_count }) => sum + line_count, 0);
      expect(await db.count('line')).to.equal(lineCount);
    });
  }
});
