import type { ReactElement } from 'react';
import type { Run, WorkflowState } from '../operations/wire.js';
import { route } from '../react/client.js';
import { formatValue } from '../schema/titles.js';
import { call, POLL_MS, useGet } from './api.js';
import { Notice } from './notice.js';
import { RunList } from './run-list.js';

function Workflow({
  workflow: { key, title, enabled, parameters, graph },
  toggle,
}: {
  workflow: WorkflowState;
  toggle: () => unknown;
}): ReactElement {
  const { data, error, act } = useGet<{ data: Run[] }>(
    route`/manage/runs?kind=workflow&name=${key}&limit=20`,
    POLL_MS,
  );
  return (
    <section className="card">
      <header>
        <h2>{title}</h2>
        <button
          role="switch"
          aria-checked={enabled}
          aria-label={`${title} is enabled`}
          className={enabled ? 'primary' : ''}
          onClick={toggle}
        >
          {enabled ? 'On' : 'Off'}
        </button>
      </header>
      <p className="chips">
        {graph.nodes.map((node) => (
          <span key={node.key} className="chip">
            {node.title ?? node.key}
          </span>
        ))}
      </p>
      <p className="quiet">
        {Object.entries(parameters)
          .map(([name, value]) => `${name}: ${formatValue(value)}`)
          .join(' · ')}
      </p>
      <Notice error={error} />
      <RunList
        runs={data?.data ?? []}
        recover={(id, how) =>
          act(async () => {
            await call('POST', route`/manage/runs/${id}/${how}`);
          })
        }
      />
    </section>
  );
}

export function Workflows(): ReactElement {
  const { data, error, act } = useGet<{ data: WorkflowState[] }>('/manage/workflows');
  const toggle = ({ key, enabled }: WorkflowState): unknown =>
    act(async () => {
      await call('PATCH', route`/manage/workflows/${key}`, { enabled: !enabled });
    });
  return (
    <>
      <h1>Workflows</h1>
      <Notice error={error} />
      {data?.data.length === 0 && <p className="quiet">No workflow is declared.</p>}
      {data?.data.map((workflow) => (
        <Workflow key={workflow.key} workflow={workflow} toggle={() => toggle(workflow)} />
      ))}
    </>
  );
}
