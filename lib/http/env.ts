import type { Call } from '../operations/call.js';

/** What the routes share. */
export interface Env {
  Variables: { call: Call };
}
