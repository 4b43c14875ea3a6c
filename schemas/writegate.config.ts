import { defineConfig } from 'writegate';
import { Invoice, InvoiceLine } from './invoice.js';
import { largeOrderReview, OpenTicket } from './large-order-review.js';
import { Lead } from './lead.js';
import { orders } from './payments/lifecycle.js';
import { Order } from './payments/order.js';
import { SandboxProvider } from './payments/sandbox-provider.js';
import { sandboxRoutes } from './payments/sandbox-routes.js';
import { PurchaseRequest } from './purchase-request.js';
import { SalesOrder } from './sales-order.js';
import { Ticket } from './ticket.js';

const payments = new SandboxProvider();

export default defineConfig({
  database: 'example.sqlite',
  objects: [Order, Ticket, PurchaseRequest, Lead, SalesOrder, Invoice, InvoiceLine],
  lifecycles: [orders],
  workflows: [largeOrderReview],
  instructions: [OpenTicket],
  services: { payments },
  seeds: ['../fixtures/seeds'],
  http: {
    // On a developer's own machine, the local actor may recover and manage runs too. Undo stays the system's.
    authorize: ({ actor, action }) => action !== 'undo' || actor.isSystem === true,
    routes: (engine, url) => sandboxRoutes(payments, engine, url),
    panels: [{ title: 'Sandbox payment provider', object: 'order', url: '/sandbox' }],
  },
});
