import { expect } from 'chai';
import { compile, Field, legalNextStates, SYSTEM_ACTOR, toMermaid } from 'writegate';
import { EXEMPT, FLOW, Request, request } from '../support/objects.js';
import { failure, refusal } from '../support/outcomes.js';

const withRule = (rule, fields) => compile(request({ fields, validations: [{ name: 'r', ...rule }] }));

describe('a state machine', () => {
  const hooks = compile(Request);
  const strict = compile(request({ machine: { strict: true, transitions: { draft: ['pending'] } } }));
  const loose = compile(request({ machine: { transitions: { draft: ['pending'] } } }));

  it('names the move, and what is allowed', async () => {
    const error = await failure(() =>
      hooks.beforeUpdate({ id: 42, status: 'draft' }, { status: 'approved' }),
    );
    const message = 'status cannot move from "draft" to "approved". Allowed: pending.';
    expect([error.code, error.object, error.message]).to.eql([
      'VALIDATION_FAILED',
      'request',
      `request 42: ${message}`,
    ]);
    const constraint = { from: 'draft', to: 'approved', allowed: ['pending'] };
    expect(error.fields).to.eql([
      { field: 'status', code: 'invalid_transition', message, rule: 'flow', constraint },
    ]);
  });

  it('checks initialStates on insert, unless there are none or insert is not an event', async () => {
    expect(await refusal(() => hooks.beforeInsert({ status: 'pending' }))).to.eql([
      'status:invalid_initial_state',
    ]);
    for (const machine of [{ initialStates: undefined }, { events: ['update'] }]) {
      expect(compile(request({ machine })).beforeInsert({ status: 'approved' }).values.status).to.equal(
        'approved',
      );
    }
  });

  it('passes an unchanged state, a clearing and a state with no key, and strict refuses the last two', async () => {
    expect(strict.beforeUpdate({ status: 'approved' }, { status: 'approved' }).values.status).to.equal(
      'approved',
    );
    for (const [status, stored] of [
      [null, null],
      ['', null],
      ['draft', 'draft'],
    ]) {
      expect(loose.beforeUpdate({ status: 'approved' }, { status }).values.status).to.equal(stored);
      expect(await refusal(() => strict.beforeUpdate({ status: 'approved' }, { status }))).to.eql([
        'status:invalid_transition',
      ]);
    }
  });

  it('is skipped by skipStateMachine alone, which skips nothing else', async () => {
    const nested = compile(
      request({
        machine: { active: false },
        validations: [{ type: 'conditional', name: 'c', when: 'true', then: FLOW }],
      }),
    );
    for (const each of [hooks, nested]) {
      expect(await refusal(() => each.beforeInsert({ status: 'approved' }, { actor: SYSTEM_ACTOR }))).to.eql([
        'status:invalid_initial_state',
      ]);
      expect(each.beforeInsert({ status: 'approved' }, EXEMPT).values.status).to.equal('approved');
      expect(await refusal(() => each.beforeInsert({ status: 'aproved' }, EXEMPT))).to.eql([
        'status:invalid_option',
      ]);
    }
  });

  it('treats states named like members of Object as any others', async () => {
    const object = request({
      fields: { status: Field.select(['constructor', 'toString', '__proto__']) },
      machine: {
        initialStates: undefined,
        strict: true,
        transitions: { constructor: ['__proto__'], __proto__: ['toString'] },
      },
    });
    expect(
      ['constructor', '__proto__', 'toString', 'valueOf'].map((from) =>
        legalNextStates(object, 'status', from),
      ),
    ).to.eql([['__proto__'], ['toString'], [], []]);
    expect(
      await refusal(() => compile(object).beforeUpdate({ status: 'toString' }, { status: 'constructor' })),
    ).to.eql(['status:invalid_transition']);
  });

  it('answers legalNextStates with [] for a dead end and null for a field with no machine', () => {
    expect([legalNextStates(Request, 'status', 'approved'), legalNextStates(Request, 'title', 'a')]).to.eql([
      [],
      null,
    ]);
    expect(legalNextStates(request({ machine: { active: false } }), 'status', 'draft')).to.equal(null);
  });

  it('draws as Mermaid, with names kept as text', () => {
    expect(
      toMermaid({ initialStates: ['a'], transitions: { a: ['"b";'], '"b";': [] } }).split('\n  '),
    ).to.eql(['stateDiagram-v2', 'state "#34;b#34;#59;" as s1', '[*] --> a', 'a --> s1', 's1 --> [*]']);
  });
});

describe('rules', () => {
  it('report a script on the record and a cross_field on its first field', async () => {
    const condition = 'record.amount > 1';
    expect(await refusal(() => withRule({ type: 'script', condition }).beforeInsert({ amount: 2 }))).to.eql([
      '_record:rule_violation',
    ]);
    const cross = withRule({ type: 'cross_field', condition, fields: ['amount', 'title'] });
    expect(await refusal(() => cross.beforeInsert({ amount: 2 }))).to.eql(['amount:rule_violation']);
  });

  it('count a condition that throws or gives no boolean as violated', async () => {
    for (const condition of ['record.amount > 1', 'record.title']) {
      const { fields } = await failure(() =>
        withRule({ type: 'script', condition }).beforeInsert({ title: 'a' }),
      );
      expect(fields.map(({ constraint }) => constraint)).to.eql([{ reason: 'unevaluable' }]);
    }
  });

  it('check the format of supplied values only, in linear time', async () => {
    const hooks = withRule({ type: 'format', field: 'title', regex: '^(a+)+$' });
    expect(await refusal(() => hooks.beforeInsert({ title: `${'a'.repeat(5000)}!` }))).to.eql([
      'title:invalid_format',
    ]);
    expect(hooks.beforeUpdate({ title: 'b' }, { amount: 1 }).warnings).to.eql([]);
    expect(hooks.beforeInsert({ title: '' }).warnings).to.eql([]);
    expect(
      await refusal(() =>
        withRule({ type: 'format', field: 'title', format: 'json' }).beforeInsert({ title: '{' }),
      ),
    ).to.eql(['title:invalid_format']);
  });

  it('check JSON, or JSON text, against a schema', async () => {
    const schema = {
      type: 'object',
      required: ['a'],
      properties: { a: { type: 'string', format: 'email' } },
    };
    const text = withRule({ type: 'json_schema', field: 'title', schema });
    expect(await refusal(() => text.beforeInsert({ title: '{' }))).to.eql(['title:invalid_json']);
    expect(text.beforeInsert({ title: '{"a":"a@example.com"}' }).warnings).to.eql([]);
    const json = withRule({ type: 'json_schema', field: 'x', schema }, { x: Field.json() });
    expect(await refusal(() => json.beforeInsert({ x: { a: 'no' } }))).to.eql(['x:json_schema_violation']);
  });

  it("take a conditional's branch, with the outer severity and events", () => {
    const branch = (message) => ({
      type: 'script',
      condition: 'true',
      message,
      severity: 'error',
      events: ['update'],
    });
    const hooks = withRule({
      type: 'conditional',
      severity: 'info',
      events: ['insert'],
      when: 'record.amount > 1',
      then: branch('big'),
      otherwise: branch('small'),
    });
    expect([2, 1].map((amount) => hooks.beforeInsert({ amount }).warnings[0].message)).to.eql([
      'big',
      'small',
    ]);
    expect(hooks.beforeUpdate({}, { amount: 2 }).warnings).to.eql([]);
  });

  it('report all problems in order of priority, skipping a rule that reads an invalid field', async () => {
    const rule = (name, condition, rest) => ({ type: 'script', name, condition, ...rest });
    const validations = [
      rule('late', 'true'),
      rule('early', 'true', { priority: 1 }),
      rule('off', 'true', { active: false }),
      rule('reads', 'record.amount > 1'),
    ];
    const { fields } = await failure(() =>
      compile(request({ validations })).beforeInsert({ amount: 'x', status: 'approved' }),
    );
    expect(fields.map((problem) => problem.rule ?? problem.code)).to.eql([
      'invalid_number',
      'early',
      'flow',
      'late',
    ]);
  });

  it('do not warn on an update that touches only system columns', () => {
    const hooks = withRule(
      { type: 'script', severity: 'warning', condition: 'true' },
      { tenant: Field.text({ system: true }) },
    );
    const count = (patch) => hooks.beforeUpdate({}, patch, { actor: SYSTEM_ACTOR }).warnings.length;
    expect([count({ tenant: 'a' }), count({ tenant: 'a', title: 'b' })]).to.eql([0, 1]);
  });
});

describe('CEL', () => {
  const fields = {
    day: Field.date(),
    at: Field.datetime(),
    price: Field.currency({ exact: true }),
    data: Field.json(),
    unset: Field.text(),
  };
  const data = {
    title: ' Ab ',
    amount: 2.5,
    day: '2030-01-31',
    at: '2030-01-15T13:00:00Z',
    price: '10.50',
    data: { constructor: 1, list: [1, 2] },
  };
  class User {
    id = 'u1';
    roles = ['admin'];
    missing = undefined;
  }
  const ctx = { now: new Date('2030-01-15T12:00:00Z'), actor: new User() };
  for (const condition of [
    'record.amount * 2 == 5 && 1 + record.amount == 3.5 && 5 / record.amount == 2 && record.price > 10',
    'record.unset == null && previous.title == null && event == "insert"',
    'actor.id == "u1" && "admin" in actor.roles && !actor.isSystem',
    'record.day > today() && record.at > now() && record.day == "2030-01-31" && record.at < "2031-01-01"',
    'daysBetween(today(), record.day) == 16 && daysAgo(1) == date("2030-01-14") && daysFromNow(16) == record.day',
    'addMonths(record.day, 1) == date("2030-02-28") && addDays(record.at, 1) == datetime("2030-01-16T13:00:00Z")',
    'isBlank(" ") && !isEmpty(" ") && isEmpty([]) && isEmpty(null) && !isEmpty(0) && coalesce(record.unset, "x") == "x"',
    'len(trim(record.title)) == 2 && upper(record.title) == " AB " && lower(record.title) == " ab "',
    'abs(-2) == 2 && round(record.amount) == 3 && floor(record.amount) == 2 && ceil(2.1) == 3',
    'min(record.amount, 2) == 2 && max(record.day, today()) == record.day',
    'record.data.constructor == 1 && record.data.list.exists(record, record == 2)',
    `(record.title).matches("^ A") && !matches("${'a'.repeat(60)}!", "^(a+)+$")`,
  ]) {
    it(`finds true: ${condition}`, () => {
      const { warnings } = withRule(
        { type: 'script', severity: 'info', condition, message: 'held' },
        fields,
      ).beforeInsert(data, ctx);
      expect(warnings.map(({ message }) => message)).to.eql(['held']);
    });
  }
});
