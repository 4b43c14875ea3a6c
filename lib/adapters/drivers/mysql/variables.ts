import {
  assignMode,
  REPLACE_SETTINGS,
  RESTORE_SETTINGS,
  START,
  STOP_STAMPING_UPDATES,
  type Mode,
} from '../../../db/dialects/capture/mysql-protocol.js';
import { send, type NativeConnection } from './native.js';

/** Sets the variables of one MySQL session: the mode that the triggers go by, and the settings that the engine needs. */
export class SessionVariables {
  /** What it will be once the statements in the driver's queue have run. Undefined if that is not known. */
  mode: Mode | undefined = 'unguarded';
  /** Whether the user's settings have been found to suit the engine, or have been replaced, since the user's last statement. */
  private settings: 'unchecked' | 'suitable' | 'replaced' = 'unchecked';

  constructor(private readonly wire: NativeConnection) {}

  get areReadyForEngine(): boolean {
    return this.mode === 'capturing' || (this.mode === 'unguarded' && this.settings !== 'unchecked');
  }

  /** The connection is about to lose its variables. */
  noteReset(): void {
    this.mode = undefined;
    this.settings = 'unchecked';
  }

  /** `assignments` go in the same statement. */
  switchForUser(mode: Mode, ...assignments: string[]): Promise<void> {
    const restoring = this.settings === 'replaced' ? [RESTORE_SETTINGS] : [];
    this.settings = 'unchecked';
    return this.set(mode, [...assignments, ...restoring]);
  }

  switchForEngine(): Promise<void> {
    if (this.settings !== 'unchecked') return this.set('unguarded', []);
    this.settings = 'replaced';
    return this.set('unguarded', [REPLACE_SETTINGS]);
  }

  captureEngine(): Promise<void> {
    return this.set('capturing', [START, STOP_STAMPING_UPDATES]);
  }

  /** A statement's lines have been collected, which leaves the connection unguarded. */
  async noteCollected(doSettingsSuit: boolean): Promise<void> {
    this.mode = 'unguarded';
    if (!doSettingsSuit) await this.switchForEngine();
    else if (this.settings === 'unchecked') this.settings = 'suitable';
  }

  private async set(mode: Mode, assignments: readonly string[]): Promise<void> {
    this.mode = mode;
    try {
      await send(this.wire, `set ${[assignMode(mode), ...assignments].join(', ')}`);
    } catch (error) {
      this.mode = undefined;
      throw error;
    }
  }
}
