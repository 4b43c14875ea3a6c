import type { ReactElement } from 'react';
import type { PageBody } from '../operations/wire.js';
import { route } from '../react/client.js';
import { findStateFields, keyOf, type CheckedObject } from '../schema/object.js';
import type { Key } from '../schema/row.js';
import { formatValue, titleField, recordTitle } from '../schema/titles.js';
import { POLL_MS, useGet, type Meta } from './api.js';
import { listFields } from './fields.js';
import { fieldLabel, linkTo, pluralLabel, stateTitle } from './names.js';
import { Notice } from './notice.js';
import { Counts } from './overview.js';

const MOST_COLUMNS = 4;

export function RecordList({
  meta,
  object,
  query,
}: {
  meta: Meta;
  object: CheckedObject;
  query: URLSearchParams;
}): ReactElement {
  const withQuery = (more: Record<string, string>): string =>
    `${route`/data/${object.name}`}?${new URLSearchParams({ ...Object.fromEntries(query), ...more })}`;
  const { data, error } = useGet<PageBody>(withQuery({ order: 'desc' }), 2 * POLL_MS);
  const states = findStateFields(object);
  const brief = listFields(object).filter(
    ({ kind, audit, definition }) =>
      !['key', 'reference', 'json'].includes(kind) && !audit && !definition.hidden,
  );
  const columns = [...new Set([...states, ...brief.map(({ name }) => name)])]
    .filter((name) => name !== titleField(object))
    .slice(0, MOST_COLUMNS);
  return (
    <>
      <header>
        <h1>{pluralLabel(object)}</h1>
        <a className="button primary" href={route`#/new/${object.name}`}>
          New
        </a>
      </header>
      <Counts meta={meta} object={object} />
      <Notice error={error} />
      <div className="card scrolls">
        <table>
          <thead>
            <tr>
              {[titleField(object), ...columns].map((name) => (
                <th key={name}>{fieldLabel(object, name)}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {data?.records.map((record) => (
              <tr key={formatValue(record[keyOf(object)])}>
                <td>
                  <a href={linkTo(object.name, record[keyOf(object)] as Key)}>
                    {recordTitle(object, record)}
                  </a>
                </td>
                {columns.map((name) => (
                  <td key={name}>
                    {states.includes(name) ? (
                      <span className="chip">{stateTitle(object, meta.lifecycles, name, record[name])}</span>
                    ) : (
                      formatValue(record[name])
                    )}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {data?.records.length === 0 && <p className="quiet">There are no records here.</p>}
      </div>
      {data?.nextCursor && <a href={`#${withQuery({ cursor: data.nextCursor })}`}>Older records</a>}
    </>
  );
}
