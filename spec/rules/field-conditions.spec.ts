import { expect } from 'chai';
import { compile, Field, ObjectSchema, SYSTEM_ACTOR } from 'writegate';
import { failure, refusal } from '../support/outcomes.js';

const hooksFor = (fields) => compile({ name: 'thing', systemFields: false, fields });

describe("an option's visibleWhen", () => {
  const options = [
    'normal',
    { value: 'urgent', visibleWhen: '"lead" in current_user.roles' },
    { value: 'export', visibleWhen: 'record.country != "NL"' },
  ];
  const hooks = hooksFor({
    country: Field.text(),
    kind: Field.select(options),
    kinds: Field.multiselect(options),
  });
  const clerk = { actor: { id: 1, roles: ['clerk'] } };

  it('refuses a write that chooses the option while it is hidden', async () => {
    expect((await failure(() => hooks.beforeInsert({ kind: 'urgent' }, clerk))).fields).to.eql([
      {
        field: 'kind',
        code: 'invalid_option',
        message: '"urgent" cannot be chosen for kind here.',
        constraint: { option: 'urgent' },
      },
    ]);
    const lead = { actor: { id: 2, roles: ['lead'] } };
    expect(hooks.beforeInsert({ kind: 'urgent' }, lead).values).to.eql({ kind: 'urgent' });
  });

  it('is put to the record as the write leaves it', async () => {
    const patch = { country: 'NL', kind: 'export' };
    expect(await refusal(() => hooks.beforeUpdate({ country: 'DE' }, patch))).to.eql(['kind:invalid_option']);
    expect(hooks.beforeUpdate({ country: 'NL' }, { ...patch, country: 'DE' }).values.kind).to.equal('export');
  });

  it('lets a record keep the option, and judges only what a list gains', async () => {
    const stored = { country: 'NL', kind: 'urgent', kinds: ['urgent'] };
    const patch = { kind: 'urgent', kinds: ['urgent', 'normal'] };
    expect(hooks.beforeUpdate(stored, patch, clerk).values).to.eql(patch);
    expect(await refusal(() => hooks.beforeUpdate(stored, { kinds: ['urgent', 'export'] }, clerk))).to.eql([
      'kinds:invalid_option',
    ]);
  });

  it('holds the system to conditions on the record, but not to those on the actor', async () => {
    const system = { actor: SYSTEM_ACTOR };
    expect(hooks.beforeInsert({ kind: 'urgent' }, system).values).to.eql({ kind: 'urgent' });
    expect(await refusal(() => hooks.beforeInsert({ kind: 'export', country: 'NL' }, system))).to.eql([
      'kind:invalid_option',
    ]);
    expect(await refusal(() => hooks.beforeInsert({ kind: 'urgent' }))).to.eql(['kind:rule_violation']);
  });

  it('is checked at load', async () => {
    const field = Field.select([{ value: 'a', visibleWhen: 'record.nope' }]);
    const { problems } = await failure(() => hooksFor({ kind: field }));
    expect(problems.map(({ path }) => path)).to.eql(['fields.kind.options[0].visibleWhen']);
  });
});

describe('the messages of requiredWhen and readonlyWhen', () => {
  const messagesFor = async (wrap) => {
    const hooks = hooksFor({
      isSent: Field.boolean(),
      address: Field.text({ requiredWhen: wrap('record.isSent', 'Say where it goes.') }),
      price: Field.number({ readonlyWhen: wrap('record.isSent', 'It has been sent.') }),
    });
    const error = await failure(() => hooks.beforeUpdate({ isSent: true }, { price: 1 }));
    return error.fields.map(({ code, message }) => `${code}: ${message}`);
  };

  it("are the author's", async () => {
    expect(await messagesFor((condition, message) => ({ condition, message }))).to.eql([
      'required: Say where it goes.',
      'field_locked: It has been sent.',
    ]);
  });

  it('show no CEL by default', async () => {
    expect(await messagesFor((condition) => condition)).to.eql([
      'required: address is required.',
      'field_locked: price is locked, so it cannot be changed.',
    ]);
  });
});

describe('keys that only describe a UI', () => {
  it('are kept, and have no effect on a write', () => {
    const described = { allowCreate: true, dependsOn: ['a'], descriptionField: 'b', visibleWhen: 'false' };
    const definition = {
      name: 'thing',
      systemFields: false,
      userActions: { create: false },
      activityMilestones: [],
      publicSharing: { enabled: true },
      fields: { note: Field.text(described) },
    };
    expect(ObjectSchema.create(definition)).to.eql(definition);
    expect(compile(definition).beforeInsert({ note: 'x' }).values).to.eql({ note: 'x' });
  });
});
