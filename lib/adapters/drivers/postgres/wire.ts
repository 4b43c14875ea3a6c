import type { Connection } from '../../../db/drivers/driver.js';

/** The unguarded connection. */
export interface Wire {
  /** In the form that the engine's own driver takes. */
  readonly connection: Connection;
  /** Sends statements that have no parameters in one round trip, and gives the driver's result for each. */
  sendAll(statements: readonly string[]): Promise<unknown[]>;
  /** Calls `send` without waiting for the statement that was sent last, and fails with the first of their errors. */
  sendBehind?<T>(running: Promise<unknown>, send: () => Promise<T>): Promise<T>;
  /** Runs a SELECT of one value. */
  select(sql: string): Promise<unknown>;
  /** After an error that is the driver's own, the statement may have succeeded all the same. */
  isFromServer(error: unknown): boolean;
  /** Ends the connection if the error leaves a statement running, so that nothing which that writes can commit. */
  endIfTimedOut(error: unknown): void;
  /** Ends the connection, and with it any transaction. */
  end(): void;
}
