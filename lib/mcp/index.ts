export { allowUsers, type AccessRequest, type Action } from '../operations/access.js';
export { createMcpHandler, type McpHandlerOptions } from './handler.js';
