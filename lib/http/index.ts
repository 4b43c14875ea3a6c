export { allowUsers, type AccessRequest, type Action } from '../operations/access.js';
export { createHandler, type HandlerOptions } from './handler.js';
export { toNodeListener } from './node.js';
