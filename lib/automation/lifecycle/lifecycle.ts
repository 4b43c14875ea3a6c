import type { Knex } from 'knex';
import type { Transaction } from '../../db/drivers/knex-transactions.js';
import type { ObjectWrite } from '../../pipeline/object-write.js';
import type { Actor } from '../../schema/actor.js';
import type { Problem } from '../../schema/errors.js';
import type { Row } from '../../schema/row.js';
import { nameOf } from '../runs/definition.js';
import { effectsIn, type Project } from '../project.js';
import type { RunQueue } from '../runs/queue.js';
import type {
  CallbackContext,
  LifecycleDefinition,
  Objection,
  Objections,
  Transition,
} from './definition.js';
import { lifecycleColumns } from './governed-object.js';

declare module './definition.js' {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- an augmentation must repeat the type parameters
  interface CallbackContext<R, P> {
    /** The write's transaction, guarded. In `view`, which writes nothing, it may be the knex instance itself. */
    readonly trx: Knex;
  }
}

/** A lifecycle, bound to an engine. */
export class BoundLifecycle {
  readonly object: string;
  readonly columns: ReturnType<typeof lifecycleColumns>;
  readonly transitions: ReadonlyMap<string, Transition & { readonly manual: boolean }>;

  constructor(
    readonly queue: RunQueue,
    readonly definition: LifecycleDefinition,
    project: Project,
    readonly guardTransaction: (trx: Transaction) => Transaction,
  ) {
    this.object = nameOf(definition.object);
    this.columns = lifecycleColumns(definition);
    const own = effectsIn(definition).map(({ effect }) => nameOf(effect));
    const effects = [...project.effects.values()].filter(
      ({ definition: { name }, trigger }) => own.includes(name) || trigger?.object === this.object,
    );
    const automatic = [
      ...effects.flatMap(({ definition: { onSuccess, onFailure } }) => [onSuccess, onFailure]),
      ...Object.values(definition.triggers ?? {}).map(({ transition }) => transition),
    ];
    this.transitions = new Map(
      Object.entries(definition.transitions).map(([name, transition]) => [
        name,
        { ...transition, manual: transition.manual ?? !automatic.includes(name) },
      ]),
    );
  }

  /** A row that was there before its lifecycle has no version yet. */
  versionOf(record: Row): number {
    return (record[this.columns.version] as number | null) ?? 0;
  }

  /** Runs callbacks in a write's transaction, and gives them that transaction, guarded. */
  runCallbacks<T>({ core, unit }: ObjectWrite, work: (trx: Knex) => Promise<T>): Promise<T> {
    return core.runCallbacks(unit, (trx) => work(this.guardTransaction(trx)));
  }

  /** A callback gets its own copy of the record, so that it cannot change what the write is judged against. */
  callbackContext(record: Row, input: Row, actor: Actor | undefined, trx: Knex): CallbackContext {
    return {
      record: { ...record },
      input,
      actor,
      parameters: this.definition.parameters ?? {},
      services: this.queue.shared().services,
      trx,
    };
  }
}

/** What a guard or a validator gave, as problems. */
export function problemsFrom(given: Objections, code: string): Problem[] {
  const objections =
    given === false
      ? ['This is not allowed now.']
      : [given].flat().filter((one): one is Objection => Boolean(one) && one !== true);
  return objections.map((one) =>
    typeof one === 'string'
      ? { field: '_record', code, message: one }
      : { field: one.field ?? '_record', code: one.code ?? code, message: one.message },
  );
}
