import type { Actor } from '../schema/actor.js';
import { Is, optionsChecker, type OptionType } from '../schema/options.js';
import type { State } from '../schema/rule.js';

/** What a caller may say of a write, besides its data. */
export interface HookContext {
  readonly actor?: Actor;
  /** Skips `state_machine` rules, nested ones included, and lets a lifecycle's field be set directly. */
  readonly skipStateMachine?: boolean;
  /** Keeps supplied audit and readonly values on an update. */
  readonly preserveAudit?: boolean;
  /** The instant of the write. The default is the present. */
  readonly now?: Date;
  /** For each state field that is now null, the state that it last held. */
  readonly lastState?: Readonly<Record<string, State | null | undefined>>;
  /** The record that the master-detail field points to, if the rules read `parent`. Null says that there is none. */
  readonly parent?: object | null;
  /** By lookup, the records that the rules read through `related`. */
  readonly related?: Readonly<Record<string, object | null | undefined>>;
  /** The parent that an update moves the record away from. */
  readonly previousParent?: object | null;
  /** The same, by lookup. */
  readonly previousRelated?: HookContext['related'];
}

/** A caller's context, with what only Writegate's own layers may add to it. */
export interface DraftContext extends HookContext {
  /** Fields that this write may set although they are readonly or system fields. */
  readonly trusted?: readonly string[];
  /** Set when this write is a lifecycle's transition, which may move that lifecycle's field. */
  readonly firing?: {
    readonly field: string;
    /** Whether the record starts to wait for its timers anew, even if its state stays the same. */
    readonly restartsWait?: boolean;
    /** For a transition that is only asked about, the other fields that it may set. */
    readonly unknown?: readonly string[];
  };
  /** Whether this write restores what an import overwrote. */
  readonly isUndo?: boolean;
  /** Set where the row has been stored already, so that it is too late to fill in a default. */
  readonly isStored?: boolean;
  /** Set where nothing could tell later which state a cleared field held, so that none may be cleared. */
  readonly hasNoHistory?: boolean;
}

const RECORD: OptionType = { ...Is.object, accepts: (value) => value === null || Is.object.accepts(value) };

export const checkHookContext = optionsChecker<HookContext>('ctx', {
  actor: Is.actor,
  skipStateMachine: Is.flag,
  preserveAudit: Is.flag,
  now: Is.date,
  lastState: Is.object,
  parent: RECORD,
  related: Is.object,
  previousParent: RECORD,
  previousRelated: Is.object,
});
