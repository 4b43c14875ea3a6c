export * from './core.js';
export { createEngine, type Engine, type EngineOptions } from './engine.js';
export type { HistoryEntry } from './store/history.js';
export type { Context } from './write/context.js';
export type { CheckResult, NextState } from './write/dry-run.js';
export type { Logger } from './write/warnings.js';
export type { AuditReport } from './write/audit.js';
export { wrap, type DataLayer } from './write/wrap.js';
