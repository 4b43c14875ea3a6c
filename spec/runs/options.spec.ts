import { expect } from 'chai';
import knex from 'knex';
import { createEngine, defineLifecycle, defineWorkflow, Field } from 'writegate';
import { failure } from '../support/outcomes.js';

describe('The options of the engine and its automations', () => {
  const lifecycle = defineLifecycle({
    name: 'jobs',
    object: { name: 'job', fields: { status: Field.select(['on', 'off']) } },
    initial: 'on',
    states: ['on', 'off'],
    transitions: { stop: { from: 'on', to: 'off' } },
  });
  const workflows = [defineWorkflow({ key: 'w', nodes: [] })];
  const build = (more) =>
    createEngine({ knex: knex({ client: 'pg' }), objects: [], lifecycles: [lifecycle], workflows, ...more });
  const fire = (options) => build().lifecycles.fire('jobs', 1, 'stop', options);

  const REFUSALS = {
    'INVALID_CONFIG Expected an object for the options, not null.': () => createEngine(),
    'INVALID_CONFIG clock in the options must be a function, not 5.': () => build({ clock: 5 }),
    'INVALID_CONFIG "efects" is not a key of the options. Did you mean "effects"?': () =>
      build({ efects: [] }),
    'INVALID_CONFIG "leaseMS" is not a key of the worker\'s options. Did you mean "leaseMs"?': () =>
      build().worker({ leaseMS: 1 }),
    'INVALID_INPUT dryRun in the options must be true or false, not "no".': () =>
      build().sync({ dryRun: 'no' }),
    'INVALID_INPUT manual in the options must be true or false, not "yes".': () => fire({ manual: 'yes' }),
    'INVALID_INPUT "requestID" is not a key of the options. Did you mean "requestId"?': () =>
      fire({ requestID: 'r' }),
    'INVALID_INPUT version in expect must be a whole number, not "1".': () =>
      fire({ expect: { version: '1' } }),
    'INVALID_INPUT force in the options must be true or false, not 1.': () =>
      build().runs.retry('r', { force: 1 }),
    'INVALID_INPUT enabled in the settings must be true or false, not "no".': () =>
      build().workflows.configure('w', { enabled: 'no' }),
    'INVALID_INPUT eventKey in the options must be text of 1 to 255 characters, not "".': () =>
      build().workflows.trigger('w', {}, { eventKey: '' }),
  };
  for (const [refusal, attempt] of Object.entries(REFUSALS)) {
    it(`are refused before any connection is made: ${refusal}`, async () => {
      const { code, message } = await failure(attempt);
      expect(`${code} ${message}`).to.equal(refusal);
    });
  }
});
