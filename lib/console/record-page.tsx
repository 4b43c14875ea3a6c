import { useMemo, useState, type ReactElement, type ReactNode } from 'react';
import type { LifecycleOutline, RecordBody, Run } from '../operations/wire.js';
import { route } from '../react/client.js';
import { LifecycleDiagram, type DiagramProps } from '../react/diagram.js';
import { createLifecycleHook } from '../react/lifecycle-hook.js';
import { findOverwritten } from '../react/seen-record.js';
import { useRecord, type RecordHook } from '../react/use-record.js';
import { useResource } from '../react/use-resource.js';
import { asState, activeMachines } from '../rules/machines.js';
import { lifecycleColumnsFor, type CheckedObject } from '../schema/object.js';
import type { Row } from '../schema/row.js';
import type { StateMachineRule } from '../schema/rule.js';
import { recordTitle } from '../schema/titles.js';
import { call, client, POLL_MS, useGet, type Meta } from './api.js';
import { InputForm } from './input-form.js';
import { Moves } from './moves.js';
import { fieldLabel, linkTo, stateTitle } from './names.js';
import { Notice, Warnings } from './notice.js';
import { buildPatch, RecordForm, type Edits } from './record-form.js';
import { RunList } from './run-list.js';
import { Timeline } from './timeline.js';

/** No record has this version, so a fire at it is a conflict. */
const UNSEEN_VERSION = -1;

interface Props {
  readonly meta: Meta;
  readonly object: CheckedObject;
  readonly id: string;
}

/** What a state field's card shares with the form: a move takes the unsaved edits with it. */
interface StateProps extends Props {
  readonly edits: Row;
  /** The form's copy of the record. */
  readonly shown: Row;
  /** What each edited field held when the user began to edit it. */
  readonly base: Row;
  readonly isSaving: boolean;
  /** After a conflict: loads the form's record again, and lets its edits replace what is there. */
  readonly reconsider: () => Promise<void>;
  readonly moved: (savedEdits: boolean) => Promise<void>;
}

function Card({
  title,
  wide,
  children,
}: {
  title: ReactNode;
  wide?: boolean;
  children: ReactNode;
}): ReactElement {
  return (
    <section className={wide ? 'card wide' : 'card'}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function StateCard({
  meta,
  object,
  field,
  children,
  ...diagram
}: Pick<Props, 'meta' | 'object'> & DiagramProps & { field: string; children: ReactNode }): ReactElement {
  const state = (
    <span className="chip current" role="status">
      {stateTitle(object, meta.lifecycles, field, diagram.state)}
    </span>
  );
  return (
    <Card
      wide
      title={
        <>
          {fieldLabel(object, field)} {state}
        </>
      }
    >
      {children}
      <div className="scrolls diagram" tabIndex={0}>
        <LifecycleDiagram {...diagram} />
      </div>
    </Card>
  );
}

function MachineCard({
  machine,
  id,
  edits,
  moved,
  shown,
  shownTag,
  reconsider,
  base,
  isSaving,
  ...rest
}: StateProps & { machine: StateMachineRule; shownTag: string | undefined }): ReactNode {
  const { field } = machine;
  const { record, moves, history, move, busy, error, warnings, refresh } = useRecord(rest.object.name, id, {
    ...client,
    field,
    pollMs: POLL_MS,
  });
  // Unsaved edits may be just what a blocked move needs, so then the server is left to judge.
  const hasEdits = Object.keys(edits).length > 0;
  // As with a lifecycle, the user approves the form's copy, unless that is in another state than the buttons are for.
  const etag = shown[field] === record?.[field] ? shownTag : undefined;
  const buttons = moves.map(({ to, allowed, blockers }) => ({
    title: stateTitle(rest.object, [], field, to),
    allowed: allowed || hasEdits,
    blockers,
    make: () => move(to, edits, { etag, base }).then(moved),
  }));
  return (
    record && (
      <StateCard {...rest} field={field} lifecycle={machine} state={asState(record[field])} history={history}>
        <Notice error={error} refresh={() => Promise.all([refresh(), reconsider()])} />
        <Warnings warnings={warnings} />
        <Moves moves={buttons} busy={busy || isSaving} />
      </StateCard>
    )
  );
}

function LifecycleCards({
  outline,
  id,
  edits,
  moved,
  shown,
  base,
  isSaving,
  reconsider,
  ...rest
}: StateProps & { outline: LifecycleOutline }): ReactNode {
  const useLifecycle = useMemo(
    () => createLifecycleHook(outline.name, { ...client, pollMs: POLL_MS }),
    [outline],
  );
  const { view, fire, recover, busy, error, warnings, refresh } = useLifecycle(id);
  const [asking, setAsking] = useState<string>();
  // The user approves the values in the form, their own saves among them. But the form and this card load by
  // turns, and while they disagree about the state, the buttons are for the card's.
  const isSameState = asState(shown[outline.field]) === view?.state;
  const version = isSameState ? Number(shown[lifecycleColumnsFor(outline.field).version] ?? 0) : undefined;
  const buttons = (view?.available ?? []).map((move) => {
    const input = Object.fromEntries(Object.entries(edits).filter(([name]) => move.accept.includes(name)));
    const takesAllEdits = Object.keys(input).length === Object.keys(edits).length;
    // An edit hides what a poll has brought to its field, so the user has not seen that version.
    const seen = { version: findOverwritten(input, base, shown).length > 0 ? UNSEEN_VERSION : version };
    const send = async (declared?: Row): Promise<void> => {
      const hasMoved = await fire(move.name, { ...input, ...declared }, seen);
      if (hasMoved) setAsking(undefined);
      await moved(hasMoved && takesAllEdits);
    };
    const asksForInput = Object.keys(move.input ?? {}).length > 0;
    const toggleForm = (): void => setAsking(asking === move.name ? undefined : move.name);
    return { ...move, send, make: asksForInput ? toggleForm : () => send() };
  });
  const asked = buttons.find(({ name }) => name === asking);
  return (
    view && (
      <>
        <StateCard
          {...rest}
          field={outline.field}
          lifecycle={outline}
          state={view.state}
          history={view.history.transitions}
        >
          <Notice error={error} refresh={() => Promise.all([refresh(), reconsider()])} />
          <Warnings warnings={warnings} />
          <Moves moves={buttons} busy={busy || isSaving} />
          {asked && (
            <InputForm
              key={asked.name}
              transition={asked}
              error={error}
              submit={(input) => busy || isSaving || asked.send(input)}
            />
          )}
          {view.history.hasEarlierTransitions && (
            <p className="quiet">The diagram shows the latest {view.history.transitions.length} moves.</p>
          )}
        </StateCard>
        <section className="card later">
          <h2>Runs</h2>
          <RunList runs={view.history.effectRuns.toReversed()} recover={recover} />
          {view.history.hasEarlierRuns && <p className="quiet">Earlier runs are not shown.</p>}
        </section>
      </>
    )
  );
}

/** The runs of a record that has no lifecycle, for those who may manage runs. */
function ManagedRuns({ object, id }: Props): ReactNode {
  const { data, act, error } = useGet<{ data: Run[] }>(
    route`/manage/runs?object=${object.name}&recordId=${id}`,
  );
  return (
    Boolean(data?.data.length) && (
      <Card title="Runs">
        <Notice error={error} />
        <RunList
          runs={data!.data}
          recover={(runId, how) =>
            act(async () => {
              await call('POST', route`/manage/runs/${runId}/${how}`);
            })
          }
        />
      </Card>
    )
  );
}

export function RecordPage(props: Props): ReactElement {
  const { meta, object, id } = props;
  const { record, etag, history, save, busy, error, warnings, refresh }: RecordHook = useRecord(
    object.name,
    id,
    {
      ...client,
      field: null,
      pollMs: POLL_MS,
    },
  );
  const [edits, setEdits] = useState<Edits>({});
  const [started, setStarted] = useState<Row>({});
  if (!record) return <Notice error={error} />;

  const outlines = meta.lifecycles.filter((outline) => outline.object === object.name);
  const moved = async (savedEdits: boolean): Promise<void> => {
    await refresh();
    if (savedEdits) setEdits({});
  };
  const findBase = (of: Edits): Row =>
    Object.fromEntries(
      Object.keys(of).map((name) => [name, name in edits && name in started ? started[name] : record[name]]),
    );
  const edit = (next: Edits): void => {
    setStarted(findBase(next));
    setEdits(next);
  };
  const reconsider = async (): Promise<void> => {
    setStarted({});
    await refresh();
  };
  const base = findBase(edits);
  const shared = {
    ...props,
    edits: buildPatch(object, edits),
    shown: record,
    base,
    isSaving: busy,
    moved,
    reconsider,
  };
  return (
    <>
      <p className="quiet">{object.label ?? object.name}</p>
      <h1>{recordTitle(object, record)}</h1>
      <div className="tiles">
        {activeMachines(object).map((machine) => {
          const outline = outlines.find(({ field }) => field === machine.field);
          return outline ? (
            <LifecycleCards key={machine.field} {...shared} outline={outline} />
          ) : (
            <MachineCard key={machine.field} {...shared} machine={machine} shownTag={etag} />
          );
        })}
        {meta.panels
          .filter((panel) => panel.object === object.name)
          .map(({ title, url }) => (
            <Card key={url} wide title={title}>
              <iframe title={title} src={url + route`?id=${id}`} />
            </Card>
          ))}
        <Card title="Fields">
          <Notice error={error} refresh={reconsider} />
          <Warnings warnings={warnings} />
          <RecordForm
            object={object}
            record={record}
            edits={edits}
            setEdits={edit}
            error={error}
            action="Save"
            submit={() => save(shared.edits, { base }).then((saved) => saved && setEdits({}))}
          />
        </Card>
        <Card title="Timeline">
          <Timeline meta={meta} object={object} history={history} />
        </Card>
        {outlines.length === 0 && <ManagedRuns {...props} />}
      </div>
    </>
  );
}

export function NewRecord({ object }: Omit<Props, 'id'>): ReactElement {
  const [edits, setEdits] = useState<Edits>({});
  const { act, error } = useResource(null, async () => undefined);
  const create = async (): Promise<undefined> => {
    const { id } = await call<RecordBody>('POST', route`/data/${object.name}`, buildPatch(object, edits));
    location.hash = linkTo(object.name, id);
  };
  return (
    <>
      <h1>New {(object.label ?? object.name).toLowerCase()}</h1>
      <div className="card">
        <Notice error={error} />
        <RecordForm
          object={object}
          edits={edits}
          setEdits={setEdits}
          error={error}
          action="Create"
          submit={() => act(create)}
        />
      </div>
    </>
  );
}
