// What the running code is inside of: the transactions that its calls join, and their default contexts.
import { AsyncLocalStorage } from 'node:async_hooks';

/** One `transaction` or `withContext` around the running code. */
export interface Frame {
  /** The frame in which it was made. */
  readonly around: Frame | undefined;
}

const storage = new AsyncLocalStorage<Frame | undefined>();
let framesInUse = 0;

/** Tracking frames slows every promise in the process, so it is on only while some code may be inside one. */
function releaseFrame(): void {
  framesInUse--;
  if (framesInUse === 0) storage.disable();
}

const unreachableFrames = new FinalizationRegistry(releaseFrame);

export const currentFrame = (): Frame | undefined => storage.getStore();

/** Runs `work` inside a frame. The caller must follow it with `leaveFrame`. */
export function enterFrame<T>(frame: Frame, work: () => T | PromiseLike<T>): Promise<T> {
  // A query builder starts when it is awaited, which must happen inside the frame.
  return enterFrameSync(frame, async () => await work());
}

/** The same for `work` that must be done when this returns. */
export function enterFrameSync<T>(frame: Frame, work: () => T): T {
  framesInUse++;
  return storage.run(frame, work);
}

/** `stillMatters` keeps the frame in force for work that was started inside it, and that outlives it. */
export function leaveFrame(frame: Frame, stillMatters: boolean): void {
  if (stillMatters) unreachableFrames.register(frame, undefined);
  else releaseFrame();
}

/** Whether the running code is inside this frame, however deeply. */
export function isInside(frame: Frame): boolean {
  let around = currentFrame();
  while (around && around !== frame) around = around.around;
  return around !== undefined;
}

/** Runs synchronous `work` inside a frame that other code has entered. */
export function resumeFrame<T>(frame: Frame, work: () => T): T {
  return storage.run(frame, work);
}

/** Makes a callback run inside the present frame, whoever calls it. */
export function bindToFrame<A extends unknown[], T>(callback: (...args: A) => T): (...args: A) => T {
  const frame = currentFrame();
  return (...args) => (currentFrame() === frame ? callback(...args) : storage.run(frame, callback, ...args));
}

/** Runs `work` outside every transaction and default context. */
export function detached<T>(work: () => T): T {
  return currentFrame() ? storage.run(undefined, work) : work();
}
