import type { Dispatcher } from './announcer.js';

/** What is used of a BullMQ `Queue`. */
export interface BullQueue {
  addBulk(
    jobs: {
      name: string;
      data: { runId: string };
      opts: { jobId: string; delay: number; removeOnComplete: true; removeOnFail: true };
    }[],
  ): Promise<unknown>;
}

/** Hands each committed run to a BullMQ queue, as a job that holds only its id. */
export function dispatcher(queue: BullQueue): Dispatcher {
  return {
    dispatch: (runs) =>
      queue.addBulk(
        runs.map(({ id, attempt, delayMs }) => ({
          name: 'writegate',
          data: { runId: id },
          // The job's id keeps a sweep from adding what is still waiting in Redis.
          opts: {
            jobId: `${id}-${attempt}`,
            delay: Math.ceil(delayMs),
            removeOnComplete: true,
            removeOnFail: true,
          },
        })),
      ),
  };
}

/** The function for a BullMQ `Worker` on that queue. Retries are Writegate's, so the job itself succeeds. */
export function processor(worker: {
  process(runId: string): Promise<void>;
}): (job: { data: { runId: string } }) => Promise<void> {
  return ({ data }) => worker.process(data.runId);
}
