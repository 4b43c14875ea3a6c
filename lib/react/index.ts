export { ApiError, type ClientOptions, type WriteOptions } from './client.js';
export { LifecycleDiagram } from './diagram.js';
export { createLifecycleHook } from './lifecycle-hook.js';
export type { SaveOptions } from './record-writer.js';
export { useLegalNextStates } from './use-legal-next-states.js';
export { useRecord } from './use-record.js';
