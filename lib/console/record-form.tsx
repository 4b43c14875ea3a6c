import { useId, type ChangeEvent, type ReactElement } from 'react';
import type { ApiError } from '../react/client.js';
import { listOptions } from '../schema/field.js';
import {
  findStateFields,
  holdsJson,
  storedFields,
  type CheckedObject,
  type StoredField,
} from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { formatValue } from '../schema/titles.js';
import { listFields, type ShownField } from './fields.js';
import { fieldLabel } from './names.js';

/** What has been typed, by field. */
export type Edits = Readonly<Record<string, string>>;

const PLACEHOLDERS: Record<string, string> = {
  datetime: '2025-03-04T10:30:00Z',
  options: '["a", "b"]',
  references: '["id"]',
};

/** Edits as a patch. The server judges them, so text that is not JSON goes as it is. */
export function buildPatch(object: CheckedObject, edits: Edits): Row {
  const parseEdit = (name: string, text: string): unknown => {
    try {
      return holdsJson(storedFields(object).get(name)!.kind) ? JSON.parse(text) : text;
    } catch {
      return text;
    }
  };
  return Object.fromEntries(
    Object.entries(edits).map(([name, text]) => [name, text === '' ? null : parseEdit(name, text)]),
  );
}

interface ControlProps {
  readonly object: CheckedObject;
  readonly field: StoredField;
  readonly value: string;
  /** What the record holds, which stays a choice even if it is retired. */
  readonly stored: unknown;
  readonly problem: string;
  readonly edit: (text: string) => void;
}

const MULTILINE_TYPES = ['textarea', 'markdown', 'html', 'richtext', 'code', 'json'];
const BOOLEAN_CHOICES = [
  { value: 'true', label: 'Yes' },
  { value: 'false', label: 'No' },
];

function Control({
  object,
  field: { name, kind, definition },
  value,
  stored,
  problem,
  edit,
}: ControlProps): ReactElement {
  const id = useId();
  const locked = definition.readonly === true || definition.system === true;
  const onChange = ({ target }: ChangeEvent<{ value: string } & Element>): void => edit(target.value);
  const shared = { id, value, onChange, 'aria-invalid': problem !== '', 'aria-describedby': `${id}-problem` };
  const options = listOptions(definition).filter((option) => !option.retired || option.value === stored);
  const choices = kind === 'boolean' ? BOOLEAN_CHOICES : options;
  let control = (
    <input
      {...shared}
      readOnly={locked}
      type={kind === 'date' ? 'date' : 'text'}
      placeholder={locked ? undefined : PLACEHOLDERS[kind]}
    />
  );
  if (!locked && MULTILINE_TYPES.includes(definition.type)) control = <textarea {...shared} rows={2} />;
  if (!locked && (kind === 'boolean' || kind === 'option')) {
    control = (
      <select {...shared}>
        <option value="" />
        {choices.map((choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.label}
          </option>
        ))}
      </select>
    );
  }
  return (
    <div>
      <label htmlFor={id}>{fieldLabel(object, name)}</label>
      {control}
      <small id={`${id}-problem`} className="problem">
        {problem}
      </small>
    </div>
  );
}

interface FormProps {
  readonly object: CheckedObject;
  /** Undefined for a new record. */
  readonly record?: Row;
  readonly edits: Edits;
  readonly setEdits: (edits: Edits) => void;
  readonly error: ApiError | undefined;
  /** What the button says. */
  readonly action: string;
  readonly submit: () => unknown;
}

/** A record's fields, but for its states, each with its own errors beside it. */
export function RecordForm({
  object,
  record,
  edits,
  setEdits,
  error,
  action,
  submit,
}: FormProps): ReactElement {
  const states = findStateFields(object);
  const isShown = ({ name, kind, audit, definition, isComputed }: ShownField): boolean => {
    if (audit || definition.hidden || (kind === 'key' && (record !== undefined || !definition.required)))
      return false;
    if (isComputed) return record !== undefined;
    if (states.includes(name)) return !record && definition.defaultValue === undefined;
    return !(definition.readonly ?? definition.system) || (record?.[name] ?? null) !== null;
  };
  return (
    <form
      className="fields"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      {listFields(object)
        .filter(isShown)
        .map((field) => (
          <Control
            key={field.name}
            object={object}
            field={field}
            value={edits[field.name] ?? formatValue(record?.[field.name])}
            stored={record?.[field.name]}
            problem={(error?.fields ?? [])
              .flatMap((problem) => (problem.field === field.name ? problem.message : []))
              .join(' ')}
            edit={(text) => setEdits({ ...edits, [field.name]: text })}
          />
        ))}
      <button className="primary" disabled={record && Object.keys(edits).length === 0}>
        {action}
      </button>
    </form>
  );
}
