import type { ReactElement } from 'react';
import type { CountsBody } from '../operations/wire.js';
import { route } from '../react/client.js';
import type { CheckedObject } from '../schema/object.js';
import { useGet, type Meta } from './api.js';
import { fieldLabel, pluralLabel, stateTitle } from './names.js';
import { Notice } from './notice.js';

/** An object's counts by state, each a link to those records. */
export function Counts({ meta, object }: { meta: Meta; object: CheckedObject }): ReactElement {
  const { data, error } = useGet<CountsBody>(route`/counts/${object.name}`);
  return (
    <>
      <Notice error={error} />
      {data && (
        <p className="quiet">
          {data.complete ? `${data.total} in all` : `Among the latest ${data.total.toLocaleString()}`}
        </p>
      )}
      {Object.entries(data?.states ?? {}).map(([field, counts]) => (
        <p key={field} className="chips">
          <span className="quiet">{fieldLabel(object, field)}</span>
          {counts.map(({ state, count }) => (
            <a
              key={state}
              className="chip"
              href={route`#/data/${object.name}?filter.${field}=${state ?? ''}`}
            >
              {stateTitle(object, meta.lifecycles, field, state)} <b>{count}</b>
            </a>
          ))}
        </p>
      ))}
    </>
  );
}

export function Overview({ meta }: { meta: Meta }): ReactElement {
  return (
    <>
      <h1>Objects</h1>
      <div className="tiles">
        {meta.objects.map((object) => (
          <section key={object.name} className="card">
            <h2>
              <a href={route`#/data/${object.name}`}>{pluralLabel(object)}</a>
            </h2>
            <Counts meta={meta} object={object} />
          </section>
        ))}
      </div>
    </>
  );
}
