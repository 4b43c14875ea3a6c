import { currentFrame, type Frame } from '../../db/ambient.js';
import { findWritegateError } from '../../schema/errors.js';

interface Operation {
  readonly operation: string;
  readonly args: unknown;
  query(args: unknown): PromiseLike<unknown>;
}

/** What `$extends` takes. It adds nothing to the client's types. */
export interface PrismaExtension {
  readonly name: string;
  readonly query: { $allOperations(operation: Operation): Promise<unknown> };
}

const READS = /^(find|count|aggregate|groupBy)/;

export function createPrismaExtension(): PrismaExtension {
  const waiting = new Map<Frame | undefined, Promise<void>>();
  /**
   * Prisma sends the transactions' requests of one tick together, all in the context of the first. So each context's
   * writes get a tick of their own.
   */
  const waitForOwnTick = (frame: Frame | undefined): Promise<void> =>
    waiting.getOrInsertComputed(frame, async () => {
      await new Promise((resolve) => setImmediate(resolve));
      waiting.delete(frame);
    });

  return {
    name: 'writegate',
    query: {
      async $allOperations(call) {
        if (!READS.test(call.operation)) await waitForOwnTick(currentFrame());
        try {
          return await call.query(call.args);
        } catch (error) {
          throw findWritegateError(error) ?? error;
        }
      },
    },
  };
}
