import { expect } from 'chai';
import { cel, compileAll, Field } from 'writegate/core';
import { invoice, line, script, summary } from '../support/invoicing.js';
import { failure } from '../support/outcomes.js';

const formula = (expression, more) => Field.formula({ expression, ...more });
const onInvoice = (fields, lineFields) => [invoice({ fields }), line({ fields: lineFields })];
const onLine = (condition, fields) => [invoice(), line({ fields, validations: [script('r', condition)] })];
const counting = (filter) => onInvoice({ n: summary('line', 'count', undefined, { filter }) });
const onDelete = (rule) => [
  invoice({ fields: { stage: Field.text() }, validations: [{ name: 'r', events: ['delete'], ...rule }] }),
  line(),
];
const second = { other: Field.masterDetail('invoice') };

const FAULTS = [
  [
    'a formula that reads itself',
    onInvoice({ a: formula('record.a + 1') }),
    'fields.a.expression goes round in a circle: invoice.a reads invoice.a.',
  ],
  [
    'formulas that read each other',
    onInvoice({ a: formula('record.b'), b: formula('record.a') }),
    'fields.b.expression goes round in a circle: invoice.a reads invoice.b reads invoice.a.',
  ],
  [
    'summaries that read each other across objects',
    onInvoice(
      { item: Field.lookup('line'), a: summary('line', 'sum', 'b') },
      { b: summary('invoice', 'sum', 'a') },
    ),
    'fields.b.summaryOperations.field goes round in a circle: invoice.a reads line.b reads invoice.a.',
  ],
  [
    'a summary of an unknown object',
    onInvoice({ n: summary('lien', 'count') }),
    'fields.n.summaryOperations.object needs "lien", which is not a registered object. Did you mean "line"?',
  ],
  [
    'a summary of an unknown field',
    onInvoice({ n: summary('line', 'sum', 'prise') }),
    'fields.n.summaryOperations.field "prise" is not a field of line. Did you mean "price"?',
  ],
  [
    'a sum of no field',
    onInvoice({ n: summary('line', 'sum') }),
    'fields.n.summaryOperations.field is required.',
  ],
  [
    'a sum of text',
    onInvoice({ n: summary('line', 'sum', 'note') }),
    'fields.n.summaryOperations.field must hold numbers, and note does not.',
  ],
  [
    'a summary of an object that does not point to it',
    onInvoice({ n: summary('invoice', 'count') }),
    'fields.n.summaryOperations.relationshipField cannot be found: invoice has no single lookup to invoice.',
  ],
  [
    'a relationshipField that is no lookup',
    onInvoice({ n: summary('line', 'count', undefined, { relationshipField: 'note' }) }),
    'fields.n.summaryOperations.relationshipField must say which lookup of line is meant: invoice.',
  ],
  [
    'a summary that could mean two lookups',
    [{ name: 'invoice', fields: { n: summary('line', 'count') } }, line({ fields: second, validations: [] })],
    'fields.n.summaryOperations.relationshipField must say which lookup of line is meant: invoice, other.',
  ],
  [
    'a filter on an unknown field',
    counting({ nots: 'a' }),
    'fields.n.summaryOperations.filter names "nots", which is not a field. Did you mean "note"?',
  ],
  [
    'a filter with an unknown operator',
    counting({ price: { $over: 1 } }),
    'fields.n.summaryOperations.filter tests price by "$over". There are: $eq, $ne, $in, $nin, $gt, $gte, $lt, $lte.',
  ],
  [
    'a filter with a value of the wrong type',
    counting({ price: 'cheap' }),
    'fields.n.summaryOperations.filter cannot match: price must be a number, not "cheap".',
  ],
  [
    'a filter with an unknown option',
    onInvoice(
      { n: summary('line', 'count', undefined, { filter: { kind: 'fees' } }) },
      { kind: Field.select(['fee']) },
    ),
    'fields.n.summaryOperations.filter cannot match: kind must be one of fee, not "fees". Did you mean "fee"?',
  ],
  [
    'an unknown field of the parent',
    onLine('parent.stauts == "a"'),
    'validations[0].condition reads "stauts", which is not a field. Did you mean "status"?',
  ],
  [
    'an unknown field of the parent in an inactive rule',
    [invoice(), line({ validations: [script('r', 'has(parent.stauts)', { active: false })] })],
    'validations[0].condition reads "stauts", which is not a field. Did you mean "status"?',
  ],
  [
    "a parent's text compared with a number",
    onLine('parent.status > 1'),
    'validations[0].condition can never be evaluated: > does not take parent.status (text) and 1 (a whole number).',
  ],
  [
    'parent with no master-detail field',
    onLine('parent.status == "sent"', { invoice: Field.lookup('invoice') }),
    'validations[0].condition reads parent, which needs one master-detail field, and there are 0. Name the lookup, as in related.invoice.',
  ],
  [
    'parent with two master-detail fields',
    onLine('parent.status == "sent"', second),
    'validations[0].condition reads parent, which needs one master-detail field, and there are 2. Name the lookup, as in related.invoice.',
  ],
  [
    'a parent that is passed whole',
    onLine('[parent].all(p, has(p.status))'),
    'validations[0].condition must read a field of the record that invoice points to, or compare that record with null.',
  ],
  [
    'a test for a target by has',
    onLine('has(related.invoice)'),
    'validations[0].condition must read a field of the record that invoice points to, or compare that record with null.',
  ],
  [
    'related with no lookup',
    onLine('size(related) > 0'),
    'validations[0].condition must name a lookup after related, as in related.customer.',
  ],
  [
    'related on a multiple lookup',
    onLine('related.many.status == "sent"', { many: Field.lookup('invoice', { multiple: true }) }),
    'validations[0].condition reads related.many, but the single lookups are: invoice.',
  ],
  [
    'related on a lookup to an unknown object',
    onLine('related.shop.open', { shop: Field.lookup('shop') }),
    'validations[0].condition needs "shop", which is not a registered object.',
  ],
  [
    'parent in a formula',
    onInvoice({}, { a: formula('parent.total') }),
    'fields.a.expression reads "parent", but its variables are: record.',
  ],
  [
    'parent in a default',
    onInvoice({}, { a: Field.text({ defaultValue: cel`parent.status` }) }),
    'fields.a.defaultValue reads "parent", but its variables are: record, previous, event, actor, current_user.',
  ],
  [
    'a machine on delete',
    onDelete({ type: 'state_machine', field: 'stage', transitions: {} }),
    'validations[4].type state_machine has nothing to judge in a delete. Use a script for that event.',
  ],
  [
    'a format on delete',
    onDelete({ type: 'format', field: 'status', regex: 'a' }),
    'validations[4].type format has nothing to judge in a delete. Use a script for that event.',
  ],
  [
    'a returnType that the formula does not give',
    onInvoice({ a: formula('record.total * 2', { returnType: 'text' }) }),
    'fields.a.expression gives a value of type number, but its returnType is text.',
  ],
  [
    'a scale on text',
    onInvoice({ a: formula('record.status', { scale: 2 }) }),
    'fields.a.expression gives a value of type text, on which scale has no effect.',
  ],
  [
    'a fault in a summary, and not the summary that reads it',
    [
      { name: 'shop', fields: { n: summary('invoice', 'sum', 'n', { filter: { n: 1 } }) } },
      ...onInvoice({ shop: Field.lookup('shop'), n: summary('line', 'sum', 'note') }),
    ],
    'fields.n.summaryOperations.field must hold numbers, and note does not.',
  ],
  ['two objects of one name', [line(), invoice(), line()], 'name is the name of another object.'],
];

describe('Loading objects that read each other', () => {
  for (const [title, objects, fault] of FAULTS) {
    it(`refuses ${title}`, async () => {
      const { problems } = await failure(() => compileAll(objects));
      expect(problems.map(({ path, message }) => `${path} ${message}`)).to.eql([fault]);
    });
  }
});
