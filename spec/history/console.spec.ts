import { expect } from 'chai';
import { createElement } from 'react';
import { renderToStaticMarkup } from 'react-dom/server';
import { Field } from 'writegate';
import { LifecycleDiagram } from 'writegate/react';
import { Timeline } from '../../lib/console/timeline.js';
import { FLOW, request } from '../support/objects.js';

const rest = { actorId: null, at: '2030-01-15T12:00:00.000Z', source: 'write' };

describe('A history with tracked fields', () => {
  it("is shown in the console's timeline with each field's name, its values and the reason", () => {
    const tier = Field.select([{ value: 'a', label: 'Gold' }], { label: 'Tier' });
    const history = [
      { field: 'amount', from: 0, to: 5, reason: 'Agreed' },
      { field: 'status', from: 'draft', to: 'pending', reason: 'Ready' },
      { field: 'tier', from: null, to: 'a' },
      { field: 'title', from: '', to: 'x'.repeat(500) },
      { field: 'dropped', from: { a: [false] }, to: null },
      { field: 'title', from: null, to: null, erased: true },
    ].map((entry) => ({ ...entry, ...rest }));
    const props = { meta: { lifecycles: [] }, object: request({ fields: { tier } }), history };
    const items = renderToStaticMarkup(createElement(Timeline, props)).split('<li>').slice(1);
    const shown = items.map((item) => item.replace('<q>', ', since ').replaceAll(/<small.*|<.*?>/g, ''));
    expect(shown.toReversed()).to.eql([
      'amount: 0 → 5, since Agreed',
      'draft → pending, since Ready',
      'Tier: Gold',
      `title: empty → ${'x'.repeat(120)}…`,
      'dropped: {&quot;a&quot;:[false]} → none',
      'title: erased',
    ]);
  });

  it('shows in the timeline that an agent wrote', () => {
    const history = [{ field: 'status', from: 'draft', to: 'pending', ...rest, actorId: 'ann', via: 'mcp' }];
    const props = { meta: { lifecycles: [] }, object: request(), history };
    expect(renderToStaticMarkup(createElement(Timeline, props))).to.include('ann · via mcp');
  });

  it("gives a diagram only its own field's moves", () => {
    const history = [
      { field: 'status', from: null, to: 'draft' },
      { field: 'title', from: 'pending', to: 'approved' },
      { field: 'status', from: 'draft', to: 'pending' },
    ];
    const svg = renderToStaticMarkup(
      createElement(LifecycleDiagram, { lifecycle: FLOW, state: 'pending', history }),
    );
    expect(svg).to.include('Path: draft, pending.');
    expect(svg.match(/data-taken="true"/g)).to.have.length(1);
  });
});
