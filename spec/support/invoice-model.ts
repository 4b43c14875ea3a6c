// A model of invoices with lines and payments, written from the manual and sharing no code with the library.

const MOVES = { draft: ['sent'], sent: ['paid', 'draft'], paid: [] };
const DEFAULTS = { invoice: { status: 'draft', credit_limit: 100 }, line: { quantity: 1 }, payment: {} };

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const namesOfTrue = (tests) => Object.keys(tests).filter((name) => tests[name]);

/** Each object's rows, by their ids. */
export const emptyBooks = () => ({ invoice: {}, line: {}, payment: {} });

export function summariesOf(books, id) {
  const childrenIn = (object) => Object.values(books[object]).filter(({ invoice }) => invoice === id);
  return {
    total: sum(childrenIn('line').map(({ price, quantity }) => price * quantity)),
    line_count: childrenIn('line').length,
    paid: sum(childrenIn('payment').map(({ amount }) => amount)),
  };
}

function judgeSummaries(books, invoice) {
  const { total, line_count, paid } = summariesOf(books, invoice.id);
  return namesOfTrue({
    within_limit: total > invoice.credit_limit,
    has_lines: invoice.status !== 'draft' && line_count === 0,
    overpaid: paid > total,
  });
}

/** A row's own rules, on the books as they are before its turn. `before` or `after` is missing for an insert or a delete. */
const JUDGES = {
  invoice(books, before, after) {
    if (!after) {
      if (before.status === 'paid') return ['keep_paid'];
      // It has lines, which would go with it.
      return before.status === 'sent' ? ['frozen'] : [];
    }
    const allowed = before ? [before.status, ...MOVES[before.status]] : ['draft'];
    return [...namesOfTrue({ flow: !allowed.includes(after.status) }), ...judgeSummaries(books, after)];
  },
  line(books, before, after) {
    const parents = [before, after].filter(Boolean).map(({ invoice }) => books.invoice[invoice]);
    return namesOfTrue({ frozen: parents.some(({ status }) => status !== 'draft') });
  },
  payment(books, before, after) {
    if (before) return [];
    const { total, paid } = summariesOf(books, after.invoice);
    return namesOfTrue({ over_half: after.amount * 2 > total - paid });
  },
};

function removeRow(books, object, id) {
  delete books[object][id];
  if (object !== 'invoice') return;
  for (const children of [books.line, books.payment]) {
    for (const child of Object.values(children)) if (child.invoice === id) delete children[child.id];
  }
}

/** Gives the rules that refuse one call's rows, and the books that it leaves. With `deletes`, only their ids count. */
export function applyWrite(books, object, rows, deletes) {
  const next = structuredClone(books);
  let broken = [];
  for (const row of rows) {
    const before = next[object][row.id];
    const after = deletes ? undefined : { ...(before ?? DEFAULTS[object]), ...row };
    broken.push(...JUDGES[object](next, before, after));
    if (after) next[object][row.id] = after;
    else removeRow(next, object, row.id);
  }
  // A delete stops at its own rule, before it comes to the lines.
  if (broken.includes('keep_paid')) broken = ['keep_paid'];
  // Parents are judged by the call's result, once its own rows have passed.
  if (broken.length === 0) broken = Object.values(next.invoice).flatMap((each) => judgeSummaries(next, each));
  return { broken: [...new Set(broken)].sort(), books: broken.length > 0 ? books : next };
}

export function nextStatesOf(books, id) {
  return MOVES[books.invoice[id].status].map((to) => [
    to,
    applyWrite(books, 'invoice', [{ id, status: to }]).broken,
  ]);
}
