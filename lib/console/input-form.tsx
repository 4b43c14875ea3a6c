import { useState, type ReactElement } from 'react';
import type { ApiError } from '../react/client.js';
import { toInputObject, type InputFields } from '../schema/input-object.js';
import type { CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import { buildPatch, RecordForm, type Edits } from './record-form.js';

interface Props {
  readonly transition: { title: string; description?: string; input?: InputFields };
  readonly error: ApiError | undefined;
  readonly submit: (input: Row) => unknown;
}

/** Asks for the input that a transition declares. */
export function InputForm({ transition, error, submit }: Props): ReactElement {
  const { title, description, input = {} } = transition;
  const [edits, setEdits] = useState<Edits>({});
  const object = toInputObject(input) as CheckedObject;
  return (
    <section aria-label={title} className="input">
      {description && <p className="quiet">{description}</p>}
      <RecordForm
        object={object}
        edits={edits}
        setEdits={setEdits}
        error={error}
        action={`Confirm: ${title}`}
        submit={() => submit(buildPatch(object, edits))}
      />
    </section>
  );
}
