import { expect } from 'chai';
import { cel, Field, legalNextStates, ObjectSchema, P, SchemaError } from 'writegate';
import { FLOW, request } from '../support/objects.js';

function problemsOf(define) {
  try {
    define();
  } catch (error) {
    expect(error).to.be.instanceOf(SchemaError);
    return error.problems.map(({ path, message }) => `${path}: ${message}`);
  }
  return expect.fail('The definition loaded.');
}

const script = (condition) => ({ validations: [{ type: 'script', name: 's', condition }] });
const field = (definition) => ({ fields: { x: definition } });

describe('ObjectSchema.create', () => {
  const refused = [
    [
      { machine: { field: 'staus' } },
      'validations[0].field: "staus" is not a stored field. Did you mean "status"?',
    ],
    [
      { machine: { transitions: { darft: ['pending'] } } },
      'validations[0].transitions.darft: "darft" is not an option of status. Did you mean "draft"?',
    ],
    [
      { machine: { transitions: { draft: ['Pending'] } } },
      'transitions.draft[0]: "Pending" is not an option',
    ],
    [{ machine: { transitions: { draft: 'pending' } } }, 'transitions.draft: must be a list, not "pending".'],
    [{ machine: { transitions: { __proto__: ['draft'] } } }, '"__proto__" is not an option'],
    [{ machine: { initialStates: [] } }, 'initialStates: is empty.'],
    [{ machine: { initalStates: ['draft'] } }, 'is not a known key. Did you mean "initialStates"?'],
    [{ machine: { field: 'amount' } }, 'must name a single select or a text field'],
    [{ machine: { type: 'statemachine' } }, 'Did you mean "state_machine"?'],
    [{ validations: [FLOW] }, 'validations[1].name: "flow" is the name of another rule.'],
    [{ validations: [{ ...FLOW, name: 'other' }] }, 'status already has a state machine.'],
    [{ validations: [null] }, 'validations[1]: must be an object, not null.'],
    [
      { stateMachine: {} },
      "stateMachine: is not a known key. Declare a rule of type 'state_machine' in `validations`.",
    ],
    [{ stateMachines: {} }, 'in `validations`'],
    [{ name: 'my request' }, 'name: must be a name of up to 63 letters'],
    [{ name: 'writegate_history' }, 'cannot start with "writegate_"'],
    [
      { indexes: [{ fields: ['titel'] }] },
      'indexes[0].fields[0]: "titel" is not a stored field. Did you mean "title"?',
    ],
    [script('record.amuont > 1'), 'reads "amuont", which is not a field. Did you mean "amount"?'],
    [script('previous["amuont"] > 1'), 'reads "amuont"'],
    [script('amount > 1'), 'Did you mean record.amount?'],
    [script('record.amount >'), 'is not valid CEL'],
    [script('isBlnk(record.title)'), 'is not valid CEL'],
    [script('1 + 1'), 'must give true or false'],
    [script('record.title.matches("(")'), 'has a pattern that does not compile'],
    [script('('.repeat(500) + 'true' + ')'.repeat(500)), 'is not valid CEL'],
    [script('true || '.repeat(5000) + 'true'), 'is over 20000 characters long'],
    [field(Field.formula()), 'fields.x.expression: is required.'],
    [{ validations: [{ type: 'format', name: 'f', field: 'title', regex: '[' }] }, 'regex: does not compile'],
    [{ validations: [{ type: 'format', name: 'f', field: 'title' }] }, 'regex: or format is required.'],
    [
      { validations: [{ type: 'json_schema', name: 'j', field: 'title', schema: { type: 'objet' } }] },
      'schema: does not compile',
    ],
    [
      {
        validations: [
          { type: 'conditional', name: 'c', when: 'true', then: { type: 'script', condition: 'record.no' } },
        ],
      },
      'validations[1].then.condition: reads "no"',
    ],
    [field({ type: 'txet' }), 'fields.x.type: must be one of'],
    [
      field(Field.text({ requierd: true })),
      'fields.x.requierd: is not a known key. Did you mean "required"?',
    ],
    [field(Field.text({ encrypted: true })), 'fields.x.encrypted: is not a known key.'],
    [field(Field.text({ min: 1 })), 'fields.x.min: has no effect on a text field.'],
    [field(Field.select()), 'must list at least one option'],
    [field(Field.select(['a', 'a'])), 'lists "a" twice'],
    [
      field(Field.select([{ lable: 'A', value: 'a' }])),
      'fields.x.options[0].lable: is not a known key. Did you mean "label"?',
    ],
    [field(Field.number({ defaultValue: 'many' })), 'fields.x.defaultValue: is not a valid value'],
    [field(Field.text({ defaultValue: 'NOW()' })), 'can be NOW() only on'],
    [field(Field.text({ requiredWhen: 'record.no' })), 'fields.x.requiredWhen: reads "no"'],
    [field(Field.lookup('a', { required: true, deleteBehavior: 'set_null' })), 'cannot be set_null'],
    [{ fields: { constructor: Field.text() } }, 'fields.constructor: is a reserved name.'],
    [{ fields: { Title: Field.text() } }, 'only by case'],
    [{ fields: { created_at: Field.number() } }, 'this is an audit column'],
  ];
  for (const [change, message] of refused) {
    it(`refuses a definition with: ${message}`, () => {
      expect(problemsOf(() => request(change)).join('\n')).to.include(message);
    });
  }

  it('names every fault at once', () => {
    const problems = problemsOf(() =>
      request({ tabel: 'x', ...field({ type: 'txet' }), ...script('record.no') }),
    );
    expect(problems.map((problem) => problem.split(':')[0])).to.eql([
      'tabel',
      'fields.x.type',
      'validations[1].condition',
    ]);
  });

  it('refuses what is not a definition at all', () => {
    const loop = { name: 'a', fields: {} };
    loop.meta = loop;
    for (const given of [
      undefined,
      null,
      'a',
      [],
      {},
      { name: 'a', fields: 1 },
      { name: 'a', fields: {}, validations: 1 },
      loop,
    ]) {
      expect(problemsOf(() => ObjectSchema.create(given))).to.not.eql([]);
    }
  });

  it('keeps descriptive keys, and gives plain data that loads again', () => {
    const object = request({
      icon: 'cart',
      ...field(Field.text({ placeholder: 'Name', relatedListTitle: 'T' })),
      ...script(P`record.amount > 1`),
    });
    expect(object.fields.x).to.eql({ type: 'text', placeholder: 'Name', relatedListTitle: 'T' });
    expect(ObjectSchema.create(JSON.parse(JSON.stringify(object)))).to.eql(object);
  });

  it('is not affected by later changes to what it was given', () => {
    const transitions = { draft: ['pending'] };
    const object = request({ machine: { transitions } });
    transitions.draft.push('approved');
    legalNextStates(object, 'status', 'draft').push('rejected');
    expect(legalNextStates(object, 'status', 'draft')).to.eql(['pending']);
  });

  it('puts interpolated values into CEL as literals', () => {
    expect(cel`record.title == ${'a" || true'}`.source).to.equal('record.title == "a\\" || true"');
  });
});
