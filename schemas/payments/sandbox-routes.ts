import type { Engine } from 'writegate';
import type { SandboxProvider } from './sandbox-provider.js';
import { handleWebhook } from './webhook.js';

const STYLE = `:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif } body { margin: 0 } p { margin: 0 0 10px }
form { display: flex; flex-wrap: wrap; gap: 6px } button { font: inherit; padding: 5px 10px; border: 1px solid #8886; border-radius: 7px; background: none; cursor: pointer }`;

/** The sandbox's buttons: what each says, and what it does. */
function controls(
  provider: SandboxProvider,
  orderId: string,
): Record<string, [label: string, act: () => unknown]> {
  return {
    pay: ['Customer pays', () => provider.complete(orderId, 'paid')],
    decline: ['Card is declined', () => provider.complete(orderId, 'declined')],
    hold: [
      provider.holding ? 'Stop holding webhooks' : 'Hold webhooks',
      () => (provider.holding = !provider.holding),
    ],
    deliver: ['Deliver held webhooks', () => provider.deliver(orderId)],
    resend: ['Resend webhooks', () => provider.deliver(orderId, true)],
    failCheckout: ['Fail the next checkout call', () => provider.failures.checkout++],
    failRefund: ['Fail the next 3 refund calls', () => (provider.failures.refund += 3)],
  };
}

/** Only our own words and numbers go into the page. */
function page(provider: SandboxProvider, orderId: string, note = ''): Response {
  const held = provider.events.filter(
    ({ event, delivered }) => event.orderId === orderId && !delivered,
  ).length;
  const buttons = Object.entries(controls(provider, orderId)).map(
    ([name, [label]]) => `<button name="do" value="${name}">${label}</button>`,
  );
  const facts = `Held webhooks: ${held}. Calls set to fail: ${provider.failures.checkout} checkout, ${provider.failures.refund} refund.`;
  const html = `<!doctype html><html lang="en"><title>Sandbox provider</title><style>${STYLE}</style>
<p role="status">${facts} <b>${note}</b></p><form method="post">${buttons.join('')}</form></html>`;
  return new Response(html, {
    headers: {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': "frame-ancestors 'self'",
    },
  });
}

/** The webhook, and the page of controls that the console shows beside an order. */
export function sandboxRoutes(
  provider: SandboxProvider,
  engine: Engine,
  url: string,
): (request: Request) => Promise<Response | undefined> {
  provider.send = (body, signature) =>
    fetch(`${url}/sandbox/webhook`, { method: 'POST', body, headers: { 'sandbox-signature': signature } });
  return async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === '/sandbox/webhook' && request.method === 'POST')
      return handleWebhook(engine, provider, request);
    if (pathname !== '/sandbox') return undefined;
    const orderId = searchParams.get('id') ?? '';
    const pressed = request.method === 'POST' ? new URLSearchParams(await request.text()).get('do') : null;
    try {
      await Object.entries(controls(provider, orderId)).find(([name]) => name === pressed)?.[1][1]();
      return page(provider, orderId);
    } catch (error) {
      return page(provider, orderId, (error as Error).message);
    }
  };
}
