import type { ReactElement } from 'react';
import type { HistoryEntry } from '../operations/wire.js';
import { listOptions } from '../schema/field.js';
import { findStateFields, type CheckedObject } from '../schema/object.js';
import { formatValue } from '../schema/titles.js';
import type { Meta } from './api.js';
import { fieldLabel, formatTime, stateTitle } from './names.js';

interface Props {
  readonly meta: Meta;
  readonly object: CheckedObject;
}

type EntryProps = Props & { readonly entry: HistoryEntry<unknown> };

const LONGEST_SHOWN = 120;

/** What to call a tracked field's value. The field may have left the object since. */
function valueTitle(object: CheckedObject, field: string, value: unknown): string {
  if (value === null) return 'none';
  if (value === '') return 'empty';
  const definition = object.fields[field];
  const option = definition && listOptions(definition).find((each) => each.value === value);
  const text = option?.label ?? formatValue(value);
  return text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text;
}

function Change({ meta, object, entry }: EntryProps): ReactElement {
  const { field, from, to, erased } = entry;
  const label = fieldLabel(object, field);
  if (erased)
    return (
      <span>
        {label}: <i>erased</i>
      </span>
    );

  const stateFields = findStateFields(object);
  const isState = stateFields.includes(field);
  const title = (value: unknown): string =>
    isState ? stateTitle(object, meta.lifecycles, field, value) : valueTitle(object, field, value);
  const isOnlyState = isState && stateFields.length === 1;
  return (
    <span>
      {!isOnlyState && `${label}: `}
      {from !== null && `${title(from)} → `}
      <b>{title(to)}</b>
    </span>
  );
}

function Entry(props: EntryProps): ReactElement {
  const { actorId, at, source, transition, reason, via } = props.entry;
  const origin = [
    formatTime(at),
    transition && source === 'transition' ? transition : source,
    actorId,
    via && `via ${via}`,
  ];
  return (
    <li>
      <Change {...props} />
      {reason !== undefined && <q>{reason}</q>}
      <small className="quiet">{origin.filter(Boolean).join(' · ')}</small>
    </li>
  );
}

/** A record's history, newest first. */
export function Timeline({
  history,
  ...rest
}: Props & { history: readonly HistoryEntry<unknown>[] }): ReactElement {
  return (
    <ol className="events">
      {history.toReversed().map((entry, i) => (
        <Entry key={i} {...rest} entry={entry} />
      ))}
    </ol>
  );
}
